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

func TestTheLearnerDropsAnIdleNodeAndKeepsItsAccountThroughACrash(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "a", Count: 2, Boot: lab.Boot{Delay: 2 * time.Second}}}, QuickStart: true},
		Policy: "[group.a]\nprovider = 'slurm'\nmax = 2\nlearn = true\nidle_after = '10m'\noverhead = 0.1",
	})
	d := r.Start()
	d.AwaitCycles(1)
	job := r.SubmitBatch(1)
	job.Await(1, "RUNNING")
	d.AwaitGroup("a", "the boot to be charged", func(g policy.GroupPlan) bool { return g.Overhead > 0 })
	job.Finish()
	r.Await("a node to go, long before idle_after", func() bool {
		return slices.ContainsFunc(r.PowerLog(), func(e lab.PowerEvent) bool { return !e.Resume })
	})

	d.Kill()
	d = r.Start()
	d.AwaitCycles(1)
	// A new learner would know no overhead until it had seen a job.
	if g := d.Status().Groups[0]; g.Overhead == 0 {
		t.Errorf("the account is lost: %+v", g)
	}
	job = r.SubmitBatch(1)
	job.Await(1, "RUNNING")
	job.Finish()
}
