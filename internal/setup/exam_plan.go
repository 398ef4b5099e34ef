package setup

import (
	"context"
	"errors"
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/hostlist"
	"scalerd/internal/policy"
)

// alreadyRead spares the controller a second read.
type alreadyRead struct {
	control.Slurm
	snapshot *cluster.Snapshot
}

func (s alreadyRead) Read(context.Context) (*cluster.Snapshot, error) { return s.snapshot, nil }

// examinePlan turns the notices of one cycle into findings, and passes the checks that have none.
func (e *exam) examinePlan(ctx context.Context, world control.World) {
	world.Slurm = alreadyRead{world.Slurm, e.slurm}
	plan, err := e.Plan(ctx, world)
	if _, unfit := errors.AsType[*control.UnfitError](err); unfit {
		e.replace(Fail, checkNodeLimit, "", err.Error())
		e.add(Skipped, checkPlan, "", "rights and nodes are checked once the policy fits")
		return
	} else if err != nil {
		e.add(Fail, checkPlan, "", "%v", err)
		return
	}
	for _, n := range plan.Notices {
		e.addNotice(n)
	}
	e.pass(checkRights, "", "this user may fence nodes and power them up and down")
	for i, nodes := range policy.Members(e.Policy.Groups, e.slurm.Nodes) {
		switch g := &e.Policy.Groups[i]; {
		case nodes.Empty():
		case g.Provider == config.ProviderSlurm && nodes.Len() < g.Max:
			e.add(Warn, checkNodes, g.Name, "max is %d, but it can't grow past the %d that Slurm has; add nodes to slurm.conf and to its nodes key, or lower max", g.Max, nodes.Len())
		default:
			e.pass(checkNodes, g.Name, "%.200s", hostlist.Compress(e.slurm.Names(nodes)))
		}
	}
	if !slices.ContainsFunc(plan.Notices, func(n policy.Notice) bool { return n.Topic == policy.TopicSuspendTime }) {
		e.add(OK, checkSuspendTime, "", "Slurm powers down no node that the policy keeps")
	}
}

func (e *exam) addNotice(n policy.Notice) {
	switch n.Topic {
	case policy.TopicCloud, policy.TopicCloudSetting, policy.TopicAdvice: // found by examineClouds, even without Slurm
	case policy.TopicRights:
		e.replace(Fail, checkRights, n.Group, n.Text)
	case policy.TopicNoNodes:
		e.replace(Fail, checkNodes, n.Group, n.Text)
	case policy.TopicNoPrice:
		e.replace(Fail, checkPrices, n.Group, n.Text)
	case policy.TopicClusterLimit:
		e.replace(Warn, checkNodeLimit, n.Group, n.Text)
	default:
		e.replace(Warn, Check(n.Topic), n.Group, n.Text)
	}
}

// replace adds a finding in place of the same check's success.
func (e *exam) replace(status Status, check Check, group, text string) {
	e.findings = slices.DeleteFunc(e.findings, func(f Finding) bool { return f.Check == check && f.Group == group && f.Status == OK })
	e.add(status, check, group, "%s", text)
}
