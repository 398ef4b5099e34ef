package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

// updateStuckAfter is several times what an update usually takes.
const updateStuckAfter = 30 * time.Minute

// Vet returns the reason why a policy can't be carried out on this cluster, if
// there is one.
func Vet(in Input) error {
	d := newDecision(in, &Memory{})
	var problems []error
	for service, groups := range d.byService {
		problems = append(problems, baseMaxFits(service, groups))
	}
	return errors.Join(problems...)
}

// VetRights refuses a policy that can't be kept without fences, if scalerd can't make them.
func VetRights(in Input) error {
	p, settings := in.Policy, in.Slurm.Settings
	acts := slices.ContainsFunc(p.Groups, func(g config.Group) bool { return managed(g.Mode) })
	if settings.Admin || !acts || p.Budget == (config.Budget{}) && len(p.Pools) == 0 {
		return nil
	}
	return fmt.Errorf("a budget or a pool needs Slurm administrator rights: run scalerd as the SlurmUser, %s (User=%[1]s in the unit)", settings.SlurmUser)
}

func baseMaxFits(service *Service, groups []*group) error {
	base, others := 0, service.Unnamed
	if slices.ContainsFunc(groups, func(g *group) bool { return errors.Is(g.cloud.Err, ErrNotRead) }) {
		others = 0 // the last read counted a group that is new to the policy among them
	}
	for _, g := range groups {
		if g.Mode == config.ModeOff {
			others += g.limits.Ceiling
		} else {
			base += g.BaseMax
		}
	}
	if service.NodeLimit == 0 || base == 0 || base+others <= service.NodeLimit {
		return nil
	}
	return fmt.Errorf("the groups' base_max add up to %d, but the cluster allows %s and groups outside the policy take %d: "+
		"set base_max (it defaults to max) so that they add up to %d or less",
		base, count(service.NodeLimit, "node"), others, service.NodeLimit-others)
}

func (d *decision) note(group string, topic Topic, format string, args ...any) {
	d.plan.Notices = append(d.plan.Notices, Notice{group, topic, fmt.Sprintf(format, args...)})
}

func (d *decision) noteRights() {
	if settings := d.Slurm.Settings; !settings.Admin {
		d.note("", TopicRights, "without Slurm administrator rights scalerd only raises limits; run it as the SlurmUser, %s", settings.SlurmUser)
	}
	if d.Slurm.Settings.NoPowerSaving && slices.ContainsFunc(d.groups, func(g *group) bool { return g.roll == nil }) {
		d.note("", TopicPowerSaving, "Slurm's power saving is off, so no node is powered up or down; set SuspendProgram and ResumeProgram in slurm.conf")
	}
}

func (d *decision) noteClusterLimits() {
	for service, groups := range d.byService {
		if err := baseMaxFits(service, groups); err != nil {
			d.note("", TopicClusterLimit, "%v", err)
		} else if service.Uncounted != nil {
			d.note("", TopicClusterLimit, "the cluster may have less room than scalerd counts: %v", service.Uncounted)
		}
	}
}

func (d *decision) noteCloud(g *group) {
	switch {
	case g.cloud == nil || g.Mode == config.ModeOff:
		return
	case !g.known():
		if !errors.Is(g.cloud.Err, ErrNotRead) {
			d.note(g.Name, TopicCloud, "its limits stay as they are, because it can't be read: %v", g.cloud.Err)
		}
	case g.inMaintenance():
		d.note(g.Name, TopicMaintenance, "it is at 0/0, which is taken for maintenance; raise its ceiling to hand it back")
	case d.respectsManual(g):
		d.note(g.Name, TopicOutsideChange, "someone else set floor %d and ceiling %d, which scalerd leaves alone until %s",
			g.limits.Floor, g.limits.Ceiling, clock(g.mem.OutsideAt.Add(g.RespectManual)))
	case g.mem.PinnedAtMax > 0:
		d.note(g.Name, TopicOutsideChange, "someone else lowered the ceiling to %d, which stands until someone raises it or edits max", g.limits.Ceiling)
	}
	for _, warning := range g.cloud.Warnings {
		d.note(g.Name, TopicCloudSetting, "%s", warning)
	}
	if flight := g.mem.Update; flight != nil && d.Now.Sub(flight.Began) > updateStuckAfter {
		d.note(g.Name, TopicUpdateStuck, "the update begun at %s has not ended; look at the group in the cloud's console", clock(flight.Began))
	}
	if g.mem.Failure != "" && (g.want != g.limits || !g.mirrored() && d.Now.Sub(g.mem.RetryAt) < lastRetry) {
		d.note(g.Name, TopicUpdateFailed, "the last update failed: %s", g.mem.Failure)
	} else if g.known() && g.cloud.Status == fleet.Failed {
		d.note(g.Name, TopicUpdateFailed, "the last update failed: %s", g.cloud.Detail)
	}
}

// ErrNotRead is a Cloud's error until the first read has returned.
var ErrNotRead = errors.New("the first read of the cloud has not returned yet")

func (d *decision) noteNodes(g *group) {
	switch {
	case g.Mode == config.ModeOff || g.inMaintenance():
	case g.roll != nil:
		d.noteRoll(g)
	case g.members.Empty() && g.Nodes == "":
		d.note(g.Name, TopicNoNodes, "Slurm has no node named %s-<n>; add the group to a queue, or set nodes to its hostlist", g.Name)
	case g.members.Empty():
		d.note(g.Name, TopicNoNodes, "Slurm has none of the nodes %s; correct the group's nodes key", g.Nodes)
	case g.mirrored() && g.known() && g.nodes.Len() < g.limits.Ceiling && g.mem.Update == nil:
		d.note(g.Name, TopicNoNodes, "Slurm shows %d of its %s, so its limits can't be lowered; check the group's nodes key",
			g.nodes.Len(), count(g.limits.Ceiling, "node"))
	}
}

// noteSuspendTime says where Slurm would power down what the policy keeps.
func (d *decision) noteSuspendTime(g *group) {
	suspend := d.suspendTime(g.nodes)
	if suspend == 0 || g.Mode == config.ModeOff {
		return
	}
	if g.IdleAfter > suspend {
		d.note(g.Name, TopicSuspendTime, "Slurm powers idle nodes down after %s, before idle_after (%s); %s",
			span(suspend), span(g.IdleAfter), d.suspendTimeFix(g))
	}
	if g.Warm > 0 && suspend < time.Hour && g.mem.Trial.Verdict != Ignored {
		d.note(g.Name, TopicSuspendTime, "Slurm powers a spare down after %s, and scalerd must boot another each time; %s",
			span(suspend), d.suspendTimeFix(g))
	}
	if !g.mirrored() && g.Min > 0 && g.nodes.Intersect(d.Slurm.States.Exempt).Len() < g.Min {
		d.note(g.Name, TopicSuspendTime, "Slurm powers idle nodes down after %s, so scalerd must keep waking them to hold min; "+
			"list %d of them in SuspendExcNodes", span(suspend), g.Min)
	}
}

// suspendTimeFix names one time that meets all of the group's needs, so that its notices agree.
func (d *decision) suspendTimeFix(g *group) string {
	least := g.IdleAfter + time.Minute
	if g.Warm > 0 || g.Learn {
		least = max(least, 2*time.Hour)
	}
	seconds := int(least.Seconds())
	if !g.mirrored() || d.Policy.PCS.Cluster == "" {
		return fmt.Sprintf("set SuspendTime=%d in slurm.conf and run: scontrol reconfigure", seconds)
	}
	return fmt.Sprintf("run: aws pcs update-cluster --cluster-identifier %s --slurm-configuration scaleDownIdleTimeInSeconds=%d",
		d.Policy.PCS.Cluster, seconds)
}
