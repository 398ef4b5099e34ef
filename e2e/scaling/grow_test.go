//go:build e2e

package scaling

import (
	"strings"
	"testing"
	"time"

	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

func wantPrompt(t *testing.T, submitted, raised time.Time) {
	t.Helper()
	took := raised.Sub(submitted)
	t.Logf("the ceiling was raised %v after the submit", took)
	if took > rig.Interval+time.Second {
		t.Error("that is more than interval + 1s")
	}
}

func TestBurstRaisesTheCeilingWhichThenReturns(t *testing.T) {
	r := rig.New(t, slowStart(group(2, elastic)))
	d := r.Start()
	awaitRead(d)
	base := r.SubmitBatch(2)
	base.Await(2, "CONFIGURING", "RUNNING")
	d.AwaitCycles(2)
	wantUpdates(t, r, 0)

	submitted := time.Now()
	burst := r.SubmitBatch(3)
	awaitUpdateCall(r)
	wantPrompt(t, submitted, r.Updates()[0].At)
	t.Parallel() // only now, so that no other scenario slows the timed part

	r.AwaitLimits("od", 0, 4)
	burst.Await(2, "RUNNING")
	d.AwaitGroup("od", "to be held by max", func(g policy.GroupPlan) bool { return g.LimitedBy == policy.LimitMax && g.Busy == 4 })
	if ceiling := d.Metric(`scalerd_group_ceiling_nodes{group="od"}`); ceiling != 4 {
		t.Errorf("/metrics has a ceiling of %v", ceiling)
	}
	base.Finish()
	burst.Finish()

	r.AwaitLimits("od", 0, 2)
	awaitAllOff(d, 2)
	r.AwaitFences()
}

func TestBurstOpensTheFenceOfASlurmGroupWhichThenReturns(t *testing.T) {
	o := group(4, elastic+"provider = 'slurm'")
	o.Unknowns = rig.Unknowns{}
	r := rig.New(t, o)
	d := r.Start()
	r.AwaitFences(maxFence)
	base := r.SubmitBatch(2)
	base.Await(2, "CONFIGURING", "RUNNING")

	submitted := time.Now()
	burst := r.SubmitBatch(3)
	var raised time.Time
	r.Await("the fence to open", func() bool {
		for _, decision := range d.Status().Decisions {
			if decision.Kind == policy.Unfence && decision.At.After(submitted) {
				raised = decision.At
			}
		}
		return !raised.IsZero()
	})
	wantPrompt(t, submitted, raised)
	t.Parallel()

	burst.Await(2, "RUNNING")
	base.Finish()
	burst.Finish()
	awaitAllOff(d, 2)
	r.AwaitFences(maxFence)

	wide := r.SubmitBatch(1, "--nodes=3")
	wide.Finish()
	if calls := r.PCS.Calls(pcstest.GetCluster); len(calls) > 0 {
		t.Errorf("scalerd called PCS %d times", len(calls))
	}
}

func TestMinKeepsNodesUpWhileTheRestGo(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"pcs", "slurm"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			o := group(3, "[group.od]\nmin = 1\nmax = 3\nidle_after = '2s'\nprovider = '"+provider+"'")
			o.IgnorePowerUp = provider == "pcs"
			r := rig.New(t, o)
			d := r.Start()
			onlyOneUp := func(g policy.GroupPlan) bool { return g.Floor == 1 && g.Idle == 1 && g.Off == 2 }
			d.AwaitGroup("od", "to have one node up", onlyOneUp)

			jobs := r.SubmitBatch(3)
			jobs.Await(3, "RUNNING")
			jobs.Finish()
			d.AwaitGroup("od", "to be back at one node", onlyOneUp)
			d.AwaitCycles(4)
			suspends := 0
			for _, event := range r.PowerLog() {
				if !event.Resume {
					suspends++
				}
			}
			if suspends != 2 {
				t.Errorf("%d nodes were powered down, want 2", suspends)
			}
		})
	}
}

func TestRaiseOutlastsThrottlingAndAFailedUpdate(t *testing.T) {
	t.Parallel()
	const wait = 4
	r := rig.New(t, group(1, elastic))
	r.PCS.Inject(pcstest.Fault{
		Operation: pcstest.UpdateGroup, Times: 1, Reply: &pcstest.Exception{Type: pcstest.Throttling, RetryAfterSeconds: wait},
	})
	r.PCS.FailNextUpdate("InternalError", "the subnet is gone")
	d := r.Start()
	r.AwaitLimits("od", 0, 2)

	calls := r.PCS.Calls(pcstest.UpdateGroup)
	if len(calls) != 3 || calls[1].At.Sub(calls[0].At) < wait*time.Second {
		t.Errorf("want three calls, the second %d s after the first", wait)
	}
	if !strings.Contains(d.Log(), "the subnet is gone") {
		t.Error("the log lacks PCS's reason")
	}
}

func TestJobThatStartsDuringAReadIsNotCountedTwice(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(2, elastic))
	// scalerd counts jobs as if this were lifted, but leaves it, as it is of no group.
	const gate = "reservationname=scalerd-other-gate"
	r.Run("scontrol", "create", "reservation", gate, "starttime=now", "duration=60", "users=root", "nodes=od-[1-2]")
	jobs := r.SubmitBatch(2)
	d := r.Start()
	d.AwaitGroup("od", "to need its two nodes", func(g policy.GroupPlan) bool { return g.Needed == 2 })

	r.Intercept("scontrol", `case "$*" in *"show nodes"*) sleep 0.5; "$real" delete `+gate+` 2>/dev/null && sleep 3 ;; esac`)
	jobs.Await(2, "CONFIGURING", "RUNNING")
	r.Intercept("scontrol", "")
	d.AwaitCycles(3)
	wantUpdates(t, r, 0)
}
