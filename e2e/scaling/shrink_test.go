//go:build e2e

package scaling

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

// submitDuringShrink submits jobs while PCS lowers the ceiling from 4 to 2, and
// lets the update end once they have had the time to take nodes.
func submitDuringShrink(r *rig.Rig) *rig.Batch {
	release := r.PCS.HoldUpdates()
	d := r.Start()
	awaitUpdateCall(r)
	jobs := r.SubmitBatch(2)
	d.AwaitCycles(5)
	release()
	r.AwaitLimits("od", 0, 2)
	return jobs
}

func TestJobsThatArriveDuringAShrinkSurviveIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	submitDuringShrink(r).Finish()
	wantUpdates(t, r, 1)
}

// This is the proof that the other scenarios can fail.
func TestWithoutTheFenceAShrinkKillsJobs(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	// A magnetic reservation of the jobs' own user draws them in.
	r.Intercept("scontrol", `case "$*" in *create*`+shrinkFence+`*)
		"$real" "$@" && exec "$real" update reservationname=`+shrinkFence+` users=nobody flags=magnetic ;; esac`)
	jobs := submitDuringShrink(r)
	r.Await("both jobs to be killed", func() bool { return len(jobs.Harmed()) == 2 })
}

func TestJobThatLandsJustBeforeTheFenceStopsTheShrink(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	proceed := filepath.Join(r.Dir, "proceed")
	r.Intercept("scontrol", `case "$*" in *create*`+shrinkFence+`*) until [ -e `+proceed+` ] || ! kill -0 $PPID; do sleep 0.1; done ;; esac`)
	d := r.Start()
	r.Await("scalerd to ask for the fence", func() bool { return len(r.SlurmWrites()) > 0 })
	jobs := r.SubmitBatch(1)
	jobs.Await(1, "CONFIGURING", "RUNNING")
	if err := os.WriteFile(proceed, nil, 0o600); err != nil {
		t.Fatal(err)
	}

	d.AwaitCycles(4)
	r.AwaitFences()
	wantUpdates(t, r, 0)
	jobs.Finish()
	r.AwaitLimits("od", 0, 2)
}

func TestKillAfterTheFenceLosesNoJob(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	r.Intercept("scontrol", `case "$*" in *create*`+shrinkFence+`*) "$real" "$@"; while kill -0 $PPID; do sleep 0.1; done; exit ;; esac`)
	d := r.Start()
	r.AwaitFences(shrinkFence)
	d.Kill()
	r.Intercept("scontrol", "")
	wantUpdates(t, r, 0)

	jobs := r.SubmitBatch(2)
	r.Start()
	jobs.Await(2, "RUNNING")
	jobs.Finish()
	r.AwaitLimits("od", 0, 2)
	r.AwaitFences()
}

func TestKillDuringTheUpdateLosesNoJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault     *pcstest.Fault
		loseState bool
	}{
		"request lost":            {fault: &pcstest.Fault{Operation: pcstest.UpdateGroup, Times: 1, Hang: true}},
		"reply lost":              {fault: &pcstest.Fault{Operation: pcstest.UpdateGroup, Times: 1, Hang: true, CarryOut: true}},
		"updating":                {},
		"updating and state lost": {loseState: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, group(4, elastic))
			release := r.PCS.HoldUpdates()
			if c.fault != nil {
				r.PCS.Inject(*c.fault)
			}
			d := r.Start()
			awaitUpdateCall(r)
			if c.fault == nil {
				d.AwaitGroup("od", "to be updating", func(g policy.GroupPlan) bool { return g.Update != nil && g.Update.Started })
			}
			d.Kill()
			if c.loseState {
				if err := os.Remove(filepath.Join(r.StateDir, "state.json")); err != nil {
					t.Fatal(err)
				}
			}

			jobs := r.SubmitBatch(2)
			d = r.Start()
			awaitRead(d)
			d.AwaitCycles(5)
			wantFences(t, r, shrinkFence)
			release()
			r.AwaitLimits("od", 0, 2)
			if c.loseState {
				// The fence stays for the five minutes in which a forgotten request could arrive.
				d.AwaitCycles(5)
				wantFences(t, r, shrinkFence)
				r.Run("scontrol", "delete", "reservationname="+shrinkFence)
			}
			jobs.Finish()

			wantUpdates(t, r, 1)
			calls := r.PCS.Calls(pcstest.UpdateGroup)
			if slices.ContainsFunc(calls, func(c pcstest.Call) bool { return c.Token != calls[0].Token }) {
				t.Error("the update was repeated under another token")
			}
		})
	}
}

func TestKillBeforeTheLiftLosesNoJob(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	r.Intercept("scontrol", `case "$*" in *delete*`+shrinkFence+`*) while kill -0 $PPID; do sleep 0.1; done; exit ;; esac`)
	d := r.Start()
	r.AwaitLimits("od", 0, 2)
	r.Await("scalerd to ask for the lift", func() bool { return len(r.SlurmWrites()) > 1 })
	d.Kill()
	r.Intercept("scontrol", "")
	wantFences(t, r, shrinkFence)

	jobs := r.SubmitBatch(2)
	d = r.Start()
	jobs.Finish()
	wantUpdates(t, r, 1)
	if notices := d.Status().Notices; len(notices) > 0 {
		t.Errorf("scalerd didn't know its own update: %+v", notices)
	}
}

func TestWithoutReservationsTheCeilingIsNeverLowered(t *testing.T) {
	t.Parallel()
	o := group(4, elastic)
	o.NoReservations = true
	r := rig.New(t, o)
	d := r.Start()
	r.Await("a fence to be refused", func() bool { return d.Status().Errors.SlurmWrite > 0 })
	d.AwaitCycles(5)
	r.SubmitBatch(4).Finish()
	d.AwaitCycles(5)
	wantUpdates(t, r, 0)
}

func TestHungSqueueShrinksNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, "[group.od]\nmax = 4"))
	r.Run("scontrol", "update", "nodename=od-1", "state=power_up")
	awaitUp(r, "od-1")
	d := r.Start()
	awaitRead(d)

	r.Intercept("squeue", "exec sleep 60")
	d.AwaitCycles(1)
	r.SetPolicy(elastic)
	d.AwaitCycles(2)
	if status := d.Status(); status.Errors.SlurmRead == 0 || status.Cycle.Error == "" {
		t.Errorf("the failed reads aren't reported: %+v", status.Cycle)
	}
	wantUpdates(t, r, 0)
	wantNoSlurmWrite(t, r)

	r.Intercept("squeue", "")
	r.AwaitLimits("od", 0, 2)
}

func TestQueuedJobThatNamesANodeStopsTheShrink(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	jobs := r.SubmitBatch(1, "--hold", "--nodelist=od-1")
	d := r.Start()
	awaitRead(d)
	d.AwaitCycles(6) // past shrink_after
	wantUpdates(t, r, 0)

	r.Run("scontrol", "release", fmt.Sprint(jobs.Jobs()[0].ID))
	jobs.Finish()
	r.AwaitLimits("od", 0, 2)
}

func TestCeilingMovesFromAnEmptyGroupToOneUnderPressure(t *testing.T) {
	t.Parallel()
	o := slowStart(group(2, elastic+"[group.gpu]\nbase_max = 1\nmax = 4"))
	o.Lab.Groups = append(o.Lab.Groups,
		lab.Group{Name: "gpu", Count: 4, Partitions: []string{"gpu"}},
		lab.Group{Name: "login", Count: 26, Partitions: []string{"login"}}) // the cluster's 32 are all taken
	r := rig.New(t, o)
	jobs := r.SubmitBatch(4)
	r.Start()
	r.AwaitLimits("od", 0, 4)
	jobs.Await(4, "RUNNING")
	jobs.Finish()
	for _, call := range r.PCS.Calls(pcstest.UpdateGroup) {
		if !call.Started || call.Group == "login" {
			t.Errorf("this update was refused, or isn't scalerd's to make: %+v", call)
		}
	}
}
