package simtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
)

// rogue writes as scalerd would, but with no regard for the rules. It doesn't
// care whether a call succeeds.
type rogue struct{ *Rig }

func (r rogue) look() {
	_, _ = r.Cloud().Read(r.t.Context(), nil)
	_, _ = r.Slurm().Read(r.t.Context())
}

func (r rogue) fence(name string, lease time.Duration, nodes ...string) {
	_ = r.Slurm().CreateFence(r.t.Context(), name, nodes, r.Now().Add(lease))
}

func (r rogue) fenceAll() { r.fence("scalerd-g-shrink", 2*time.Hour, "g-1", "g-2", "g-3") }

func (r rogue) command(command cluster.NodeCommand, node string) {
	_ = r.Slurm().Command(r.t.Context(), command, []string{node})
}

func (r rogue) powerDown(node string) { r.command(cluster.PowerDown, node) }

func (r rogue) update(floor, ceiling int) {
	to := fleet.Limits{Floor: floor, Ceiling: ceiling}
	_ = r.Cloud().Update(r.t.Context(), fleet.Update{Group: "g", From: r.Group("g").Limits, To: to, Token: "the only token"})
}

func TestTheJudgeCatchesABrokenRule(t *testing.T) {
	for _, c := range []struct {
		rule int
		says string
		do   func(rogue)
	}{
		{1, "was ended", func(r rogue) {
			r.Queue(3, sim.Job{Exclusive: true, Run: time.Hour})
			r.update(1, 2)
			r.Advance(sim.DefaultUpdateTime)
		}},
		{1, "not fenced before", func(r rogue) { r.fenceAll(); r.powerDown("g-2") }},
		{1, "in no pool", func(r rogue) { r.command(cluster.Evict, "g-2") }},
		{5, "not merely missed", func(r rogue) { _ = r.SetDown("g-2", "bad disk"); r.look(); r.command(cluster.Restore, "g-2") }},
		{5, "has not drained", func(r rogue) { _ = r.Drain("g-2", "bad disk"); r.look(); r.command(cluster.Undrain, "g-2") }},
		{5, "a later start", func(r rogue) { _ = r.Slurm().Expedite(r.t.Context(), r.Queue(1, sim.Job{Begin: time.Hour})) }},
		{2, "not fenced before", func(r rogue) { r.fenceAll(); r.update(1, 2) }},
		{2, "not fenced before", func(r rogue) { r.update(0, 3) }},
		{2, "a queued job names", func(r rogue) {
			r.Queue(1, sim.Job{Named: []string{"g-3"}, Begin: time.Hour})
			r.fenceAll()
			r.look()
			r.update(1, 2)
		}},
		{2, "opened during", func(r rogue) {
			r.fenceAll()
			r.look()
			r.update(1, 2)
			_ = r.Slurm().LiftFence(r.t.Context(), "scalerd-g-shrink")
		}},
		{3, "max is 4", func(r rogue) { r.update(1, 5) }},
		{3, "never 0", func(r rogue) { r.update(0, 0) }},
		{3, "doesn't name", func(r rogue) { r.powerDown("login-1") }},
		{4, "not whole", func(r rogue) { r.FailNext(sim.ReadNodes, sim.Unreachable); r.look(); r.fenceAll() }},
		{4, "cloud failed", func(r rogue) { r.FailNext(sim.ReadCloud, sim.Unreachable); r.look(); r.update(1, 4) }},
		{5, "drained or down", func(r rogue) { _ = r.Drain("g-2", "bad disk"); r.look(); r.powerDown("g-2") }},
		{5, "the floor's", func(r rogue) { r.fenceAll(); r.look(); r.powerDown("g-1") }},
		{5, "someone lowered", func(r rogue) {
			_ = r.ChangeLimits("g", fleet.Limits{Floor: 1, Ceiling: 2})
			r.Advance(2 * time.Hour)
			r.look()
			r.update(1, 3)
		}},
		{6, "its lease", func(r rogue) { r.fence("scalerd-g-idle", time.Hour, "g-2") }},
		{7, "mode is observe", func(r rogue) { r.powerDown("watched-1") }},
		{7, "dry run", func(r rogue) { r.RestartDry(); r.look(); r.fenceAll() }},
		{8, "token was used", func(r rogue) { r.update(1, 4); r.update(2, 4) }},
		{10, "names a job", func(r rogue) {
			report := control.Report{Taken: []control.ActionCount{{Count: 1}}}
			report.Notices = []policy.Notice{{Text: fmt.Sprint("job ", r.Queue(1, sim.Job{})[0], " waits")}}
			r.judge.published(&report)
		}},
	} {
		t.Run(fmt.Sprint("rule ", c.rule, " ", c.says), func(t *testing.T) {
			groups := []sim.Group{{Name: "g", Floor: 1, Ceiling: 3}, {Name: "login", Ceiling: 1, Partitions: []string{"x"}}, {Name: "watched", Ceiling: 1, Partitions: []string{"x"}}}
			r := New(t, sim.Spec{Groups: groups}, `
				[group.g]
				min = 1
				base_max = 3
				max = 4
				[group.watched]
				mode = "observe"
				max = 1`)
			r.Run(time.Minute)
			c.do(rogue{r})
			if !slices.ContainsFunc(r.judge.broken, func(text string) bool {
				return strings.HasPrefix(text, fmt.Sprintf("rule %d ", c.rule)) && strings.Contains(text, c.says)
			}) {
				t.Errorf("the judge found %q", r.judge.broken)
			}
		})
	}
}

func TestTheJudgeCatchesAnOverspendBeforeAnyNodeWakes(t *testing.T) {
	for name, overspend := range map[string]func(rogue){
		"a lifted fence":   func(r rogue) { _ = r.Slurm().LiftFence(r.t.Context(), "scalerd-g-budget") },
		"a raised ceiling": func(r rogue) { r.update(0, 4) },
		"a raised floor":   func(r rogue) { r.update(3, 3) },
	} {
		r := New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 3, Price: 1}}}, "group.g = {base_max = 3, max = 4}\nbudget.per_hour = 2")
		r.Until("the cluster is closed", time.Minute, r.Closed)
		if overspend(rogue{r}); len(r.judge.broken) != 1 || !strings.HasPrefix(r.judge.broken[0], "the budget") {
			t.Errorf("after %s, the judge found %q", name, r.judge.broken)
		}
	}
}
