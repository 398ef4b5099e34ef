//go:build e2e

package scaling

import (
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// slowBoot outlasts a reload and an update.
const slowBoot = 25 * time.Second

// inUse runs a scenario on jobs that run, and again on jobs whose nodes boot.
func inUse(t *testing.T, scenario func(t *testing.T, state string, boot lab.Boot)) {
	t.Helper()
	for state, boot := range map[string]lab.Boot{"RUNNING": {}, "CONFIGURING": {Delay: slowBoot}} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			scenario(t, state, boot)
		})
	}
}

func TestLoweringMaxUnderJobsEndsNone(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"pcs", "slurm"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			inUse(t, func(t *testing.T, state string, boot lab.Boot) {
				table := "[group.od]\nprovider = '" + provider + "'\nidle_after = '2s'\n"
				o := group(4, table+"max = 4")
				o.Lab.Groups[0].Boot = boot
				r := rig.New(t, o)
				d := r.Start()
				awaitRead(d)
				jobs := r.SubmitBatch(3)
				jobs.Await(3, state)

				r.SetPolicy(table + "max = 1")
				r.AwaitFences(maxFence)
				wantState(t, jobs, state)
				r.SetBoot("od", lab.Boot{})
				later := r.SubmitBatch(2)
				d.AwaitCycles(3)
				wantState(t, later, "PENDING")
				jobs.Finish()

				later.Await(1, "RUNNING")
				d.AwaitGroup("od", "to be held by max", func(g policy.GroupPlan) bool { return g.Busy == 1 && g.LimitedBy == policy.LimitMax })
				wantUpdates(t, r, 0)
				later.Finish()
				if provider == "pcs" {
					r.AwaitLimits("od", 0, 1)
				}
				awaitAllOff(d, 1)
			})
		})
	}
}

func TestLoweringMinUnderJobsEndsNone(t *testing.T) {
	t.Parallel()
	inUse(t, func(t *testing.T, state string, boot lab.Boot) {
		o := slowStart(group(4, "[group.od]\nmin = 3\nmax = 4"))
		o.Floors, o.Lab.Groups[0].Boot = map[string]int{"od": 3}, boot
		r := rig.New(t, o)
		d := r.Start()
		awaitRead(d)
		if state == "RUNNING" {
			awaitUp(r, "od-1", "od-2", "od-3")
		}
		jobs := r.SubmitBatch(1, "--nodelist=od-2")
		jobs.Await(1, state)

		r.SetPolicy("[group.od]\nmin = 0\nmax = 4")
		r.AwaitLimits("od", 2, 4) // od-3 is empty
		wantState(t, jobs, state)
		d.AwaitCycles(4)
		wantUpdates(t, r, 1)
		jobs.Finish()
		r.AwaitLimits("od", 0, 4)
		r.AwaitFences()
	})
}

// This is the proof that the scenario above can fail.
func TestWithoutScalerdALoweredFloorKillsJobs(t *testing.T) {
	t.Parallel()
	o := group(4, "")
	o.Floors = map[string]int{"od": 2}
	r := rig.New(t, o)
	jobs := r.SubmitBatch(1, "--nodelist=od-2")
	jobs.Await(1, "RUNNING")
	r.PCS.ChangeFromOutside("od", fleet.Limits{Ceiling: 4})
	r.Await("the job to be killed", func() bool { return len(jobs.Harmed()) == 1 })
}

func wantState(t *testing.T, jobs *rig.Batch, state string) {
	t.Helper()
	for _, job := range jobs.Jobs() {
		if job.State != state {
			t.Fatalf("got %+v, want it %s", job, state)
		}
	}
}
