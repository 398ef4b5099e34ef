package sim_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// launching returns one node at 6 an hour, with a job bound to it.
func launching(t *testing.T, launches sim.Launches, job sim.Job) *sim.Cluster {
	c := sim.New(sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 1, Spot: true, Price: 6, Launches: launches}}})
	if _, err := c.Submit(job); err != nil {
		t.Fatal(err)
	}
	c.Advance(0)
	return c
}

func snapshot(t *testing.T, c *sim.Cluster) *cluster.Snapshot {
	s, err := c.Slurm().Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAFailedLaunchPowersTheNodeDownAndDelaysItsJob(t *testing.T) {
	c := launching(t, sim.NoCapacity, sim.Job{Run: time.Hour})
	c.Advance(30 * time.Second)
	s := snapshot(t, c)
	n, job := s.Nodes[0], s.Pending[0]
	if !s.States.Stopping.Has(0) || s.States.Down.Has(0) || !strings.Contains(n.Reason, "(Error Code: InsufficientInstanceCapacity)") {
		t.Errorf("the node is %+v in %+v", n, s.States)
	}
	if job.Restarts != 1 || job.Reason != "BeginTime" || !job.Submit.Equal(n.ReasonAt) || job.Eligible.Sub(job.Submit) != 2*time.Minute {
		t.Errorf("the job is %+v", job)
	}
}

func TestADrainLosesAJobThatCannotBeRequeuedAndAMissedBootKeepsItsReason(t *testing.T) {
	c := launching(t, sim.Launches{Hang: true}, sim.Job{Run: time.Hour, NoRequeue: true})
	if err := c.Slurm().Command(t.Context(), cluster.Evict, []string{"g-1"}); err != nil {
		t.Fatal(err)
	}
	c.Advance(sim.DefaultResumeTimeout)
	s := snapshot(t, c)
	if len(s.Pending)+len(s.Running) > 0 || !s.States.Down.Has(0) || s.States.Drained.Has(0) ||
		s.Nodes[0].Reason != "scalerd: boot overdue : ResumeTimeout reached" {
		t.Errorf("got %+v", s)
	}
}

func TestANodeIsPaidForFromItsWakingUntilItIsOff(t *testing.T) {
	c := launching(t, sim.Launches{}, sim.Job{Run: time.Hour, NoRequeue: true})
	c.Advance(9*time.Minute + 30*time.Second)
	if err := c.Reclaim("g-1"); err != nil {
		t.Fatal(err)
	}
	c.Advance(30 * time.Minute)
	advice := c.Cloud().Advise(t.Context(), []string{"g"})["g"]
	if spent := c.State().Groups["g"].Spent; math.Abs(spent-1) > 1e-9 || len(advice.Interruptions) != 1 || len(advice.Instances) > 0 {
		t.Errorf("ten minutes cost %g, and the advice is %+v", spent, advice)
	}
}

func TestALateUpdateOverwritesWhatCameBetween(t *testing.T) {
	c := sim.New(sim.Spec{UpdateTime: time.Minute, Groups: []sim.Group{{Name: "g", Ceiling: 1}}})
	c.FailNext(sim.UpdateCloud, sim.Fault{Err: errors.New("timed out"), Late: 2 * time.Minute})
	err := c.Cloud().Update(t.Context(), fleet.Update{Group: "g", From: fleet.Limits{Ceiling: 1}, To: fleet.Limits{Ceiling: 2}})
	if err == nil || c.ChangeLimits("g", fleet.Limits{Ceiling: 5}) != nil {
		t.Fatal("the update was not late")
	}
	if c.Advance(3 * time.Minute); len(c.State().Groups["g"].Nodes) != 2 {
		t.Errorf("got %+v", c.State())
	}
}
