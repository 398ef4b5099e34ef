//go:build e2e

package spot

import (
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

const (
	// notice is how far ahead a begin time or a reservation is set.
	notice    = 40 * time.Second
	slurmTime = "2006-01-02T15:04:05"
)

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

// wantReadyAt fails the test unless the job runs on nodes that were up ahead of its time.
func wantReadyAt(t *testing.T, r *rig.Rig, job *rig.Batch, at time.Time) {
	t.Helper()
	r.Await("the time to be near", func() bool { return time.Until(at) < 2*time.Second })
	up := upNodes(r)
	job.Finish()
	for node := range strings.FieldsSeq(r.Run("scontrol", "show", "hostnames", job.Jobs()[0].Nodes)) {
		if !slices.Contains(up, node) {
			t.Errorf("the job waited for %s to boot, with %v up", node, up)
		}
	}
}

func TestANodeIsReadyForAJobsBeginTime(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		r := rig.New(t, oneGroup(defaults, "idle_after = '2s'"))
		r.Start()
		begin := time.Now().Add(notice)
		job := r.SubmitBatch(1, "--begin="+begin.Format(slurmTime))
		wantReadyAt(t, r, job, begin)
	})
}

func TestNodesAreReadyForAReservation(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		r := rig.New(t, oneGroup(defaults, "idle_after = '2s'"))
		r.Start()
		start := time.Now().Add(notice)
		r.Run("scontrol", "create", "reservation", "reservationname=course", "starttime="+start.Format(slurmTime),
			"duration=30", "groups=nogroup", "nodes=od-[2-3]")
		job := r.SubmitBatch(1, "--reservation=course", "--nodes=2", "--time=5")
		wantReadyAt(t, r, job, start)
	})
}
