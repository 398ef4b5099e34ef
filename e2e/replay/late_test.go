//go:build e2e

package replay_test

import (
	"slices"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

func TestALateBoundJobTakesTheNodeThatIsFreeFirst(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "a", Count: 4}}},
		Policy: "[group.a]\nmax = 4\nbinding = 'late'\nidle_after = '5m'",
	})
	d := r.Start()
	r.AwaitFences("scalerd-a-late") // once the trial's node, a-4, is up
	first := r.SubmitBatch(1)
	first.Await(1, "RUNNING")

	r.SetBoot("a", lab.Boot{Delay: 20 * time.Second})
	second := r.SubmitBatch(1)
	d.AwaitGroup("a", "a node to be woken", func(g policy.GroupPlan) bool { return g.Booting == 1 })
	second.Await(1, "PENDING")
	first.Finish()
	second.Await(1, "RUNNING")
	if got, want := second.Jobs()[0].Nodes, first.Jobs()[0].Nodes; got != want {
		t.Errorf("the second job runs on %s, and not on %s, which came free", got, want)
	}

	wide := r.SubmitBatch(1, "--nodes=3")
	wide.Await(1, "RUNNING")
	wide.Finish()
	second.Finish()
	if log := r.PowerLog(); len(log) != 4 || slices.ContainsFunc(log, func(e lab.PowerEvent) bool { return !e.Resume }) {
		t.Errorf("each node should have been woken once, and none stopped: %+v", log)
	}
}

func TestWherePowerUpLaunchesNothingBindingStaysEarly(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{
		Lab:      lab.Options{Groups: []lab.Group{{Name: "a", Count: 2}}, QuickStart: true},
		Policy:   "[group.a]\nmax = 2\nbinding = 'late'",
		Unknowns: rig.Unknowns{IgnorePowerUp: true},
	})
	r.Start().AwaitNotice(policy.TopicLateBinding)
	job := r.SubmitBatch(1)
	job.Await(1, "RUNNING")
	job.Finish()
	if slices.Contains(r.Fences(), "scalerd-a-late") {
		t.Error("binding is late")
	}
}
