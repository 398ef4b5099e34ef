package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK      Status = "ok"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Skipped Status = "skipped"
)

// Check names what was examined. A notice of the plan that belongs to none of
// the constants is reported under its topic.
type Check string

const (
	checkSlurm        Check = "slurm"
	checkVisible      Check = "hidden_nodes"
	checkRights       Check = "rights"
	checkService      Check = "service"
	checkState        Check = "state"
	checkCredentials  Check = "credentials"
	checkCloud        Check = "cloud"
	checkPrices       Check = "prices"
	checkUpdates      Check = "updates"
	checkNodes        Check = "nodes"
	checkPlaceholders Check = "placeholders"
	checkNodeLimit    Check = "node_limit"
	checkSuspendTime  Check = "suspend_time"
	checkWidth        Check = "job_width"
	checkPlan         Check = "plan"
)

// Finding is one outcome. The text of a warning or a failure ends with the fix.
type Finding struct {
	Check  Check  `json:"check"`
	Group  string `json:"group,omitempty"`
	Status Status `json:"status"`
	Text   string `json:"text"`
}

// Host is what is examined.
type Host struct {
	Policy *config.Policy
	UID    int
	Unit   *Unit // nil unless the service runs on this policy
	// Connect and Plan are those of the plan command.
	Connect Connect
	Plan    func(context.Context, control.World) (*policy.Plan, error)
}

type exam struct {
	Host
	slurm    *cluster.Snapshot // nil if it can't be read
	findings []Finding
}

// Examine makes every check that the failures of others leave possible.
func Examine(ctx context.Context, h Host) []Finding {
	e := &exam{Host: h}
	noClouds := *h.Policy
	noClouds.Groups = nil
	world, err := h.Connect(ctx, &noClouds)
	if err != nil {
		e.add(Fail, checkSlurm, "", "%v", err)
		return e.findings
	}
	e.examineSlurm(ctx, world.Slurm)
	world.Providers = e.examineClouds(ctx)
	e.examineState()
	if e.slurm == nil {
		e.add(Skipped, checkPlan, "", "rights, nodes and limits are checked once Slurm can be read")
	} else {
		e.examineService()
		e.examinePlan(ctx, world)
		e.examinePlaceholders()
		e.examineWidths()
	}
	order := []Check{
		checkSlurm, checkVisible, checkRights, checkService, checkState, checkCredentials, checkCloud, checkPrices,
		checkUpdates, checkNodes, checkPlaceholders, checkNodeLimit, checkSuspendTime, checkWidth,
	}
	slices.Reverse(order) // so that a check that isn't listed comes last
	slices.SortStableFunc(e.findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, b.Check), slices.Index(order, a.Check))
	})
	return e.findings
}

func (e *exam) add(status Status, check Check, group, format string, args ...any) {
	if f := (Finding{check, group, status, oneLine(fmt.Sprintf(format, args...))}); !slices.Contains(e.findings, f) {
		e.findings = append(e.findings, f)
	}
}

// pass adds a success, unless the check has already found something.
func (e *exam) pass(check Check, group, format string, args ...any) {
	if !slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Check == check && f.Group == group }) {
		e.add(OK, check, group, format, args...)
	}
}
