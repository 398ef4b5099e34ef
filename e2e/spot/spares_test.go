//go:build e2e

package spot

import (
	"slices"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

// notice is how far ahead a begin time or a reservation is set.
const notice = 40 * time.Second

// startOnASpare runs a job, and fails the test unless its node was up before it came.
func startOnASpare(t *testing.T, r *rig.Rig) *rig.Batch {
	t.Helper()
	up := upNodes(r)
	batch := r.SubmitBatch(1)
	batch.Await(1, "RUNNING")
	if job := batch.Jobs()[0]; !slices.Contains(up, job.Nodes) {
		t.Errorf("the job waited for %s to boot, with %v up", job.Nodes, up)
	}
	return batch
}

func TestWarmKeepsTwoSparesAndAJobTakesOneWithNoBoot(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		r := rig.New(t, oneGroup(defaults, "warm = 2\nidle_after = '2s'"))
		d := r.Start()
		awaitIdle(d, 2)
		d.AwaitCycles(3)
		job := startOnASpare(t, r)
		d.AwaitGroup("od", "to be refilled", func(g policy.GroupPlan) bool { return g.Busy == 1 && g.Idle == 2 })
		job.Finish()
		d.AwaitGroup("od", "to be back at two", func(g policy.GroupPlan) bool { return g.Idle == 2 && g.Off == 2 })
		if len(resumes(r, "od")) != 3 || len(r.Updates()) > 0 {
			t.Errorf("Slurm woke %+v, and PCS got %+v", r.PowerLog(), r.Updates())
		}
	})
}

func TestWarmIsServedByTheFloorWhenAPoweredUpNodeNeverComes(t *testing.T) {
	t.Parallel()
	o := oneGroup("", "warm = 2")
	o.Lab.Groups[0].Boot, o.Lab.ResumeTimeout = endless, 15*time.Second
	r := rig.New(t, o)
	d := r.Start()
	awaitFence(r, "scalerd-od-trial")
	awaitResume(r, "od")
	d.AwaitCycles(2)
	r.SetBoot("od", lab.Boot{})
	wantSparesByTheFloor(t, r, d)
}

func TestWarmIsServedByTheFloorWhenPowerUpDoesNothing(t *testing.T) {
	t.Parallel()
	o := oneGroup("", "")
	o.IgnorePowerUp = true
	r := rig.New(t, o)
	d := r.Start()
	d.AwaitCycles(2)
	r.SubmitBatch(1).Finish() // a timed boot shortens the trial
	r.SetPolicy(o.Policy + "warm = 2")
	wantSparesByTheFloor(t, r, d)
}

func wantSparesByTheFloor(t *testing.T, r *rig.Rig, d *rig.Daemon) {
	r.AwaitLimits("od", 2, 4)
	awaitIdle(d, 2)
	job := startOnASpare(t, r)
	r.AwaitLimits("od", 3, 4)
	job.Finish()
	if tries := writes(r, "power_up"); len(tries) != 1 {
		t.Errorf("want one trial of power_up, got %q", tries)
	}
}

// awaitUpBefore fails the test unless Slurm has the condition's nodes up ahead of a time.
func awaitUpBefore(r *rig.Rig, at time.Time, enough func(up []string) bool) {
	r.WaitFor("nodes to be up ahead of time", time.Until(at), func() bool { return enough(upNodes(r)) })
}

// wantNoBootSince fails the test if a node was woken late enough for a job to have waited.
func wantNoBootSince(t *testing.T, r *rig.Rig, at time.Time) {
	t.Helper()
	if slices.ContainsFunc(resumes(r, "od"), at.Add(-notice/4).Before) {
		t.Errorf("for %s Slurm woke %+v", at.Format(time.TimeOnly), r.PowerLog())
	}
}

func TestANodeIsReadyForAJobsBeginTime(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		r := rig.New(t, oneGroup(defaults, "idle_after = '2s'"))
		r.Start()
		begin := time.Now().Add(notice)
		job := r.SubmitBatch(1, "--begin="+begin.Format(slurmTime))
		awaitUpBefore(r, begin, func(up []string) bool { return len(up) > 0 })
		job.Finish()
		wantNoBootSince(t, r, begin)
	})
}

const slurmTime = "2006-01-02T15:04:05"

func TestNodesAreReadyForAReservation(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		r := rig.New(t, oneGroup(defaults, "idle_after = '2s'"))
		r.Start()
		start := time.Now().Add(notice)
		r.Run("scontrol", "create", "reservation", "reservationname=course", "starttime="+start.Format(slurmTime),
			"duration=30", "users="+lab.Ordinary.Name, "nodes=od-[2-3]")
		job := r.SubmitBatch(1, "--reservation=course", "--nodes=2", "--time=5")
		awaitUpBefore(r, start, func(up []string) bool { return slices.Contains(up, "od-2") && slices.Contains(up, "od-3") })
		job.Finish()
		wantNoBootSince(t, r, start)
	})
}
