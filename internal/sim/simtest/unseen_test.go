package simtest_test

import (
	"testing"
	"time"

	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func TestNoRaiseIsUndoneByARequestThatALostStateHeld(t *testing.T) {
	spec := sim.Spec{Groups: []sim.Group{{Name: "a", Ceiling: 1}}, UpdateTime: 30 * time.Second}
	r := simtest.New(t, spec, "[group.a]\nbase_max = 1\nmax = 6")
	job := sim.Job{Run: 20 * time.Minute, Exclusive: true, NoRequeue: true}
	r.Queue(2, job)
	r.FailNext(sim.UpdateCloud, sim.Fault{Err: sim.LostReply.Err, Late: 4*time.Minute + 50*time.Second})
	r.Until("the raise is sent", time.Hour, func() bool { return r.Count(sim.UpdateAsked) > 0 })
	r.Kill()
	r.SpoilState(func(f *sim.Files) { *f = sim.Files{Current: []byte("{")} })
	r.Queue(4, job)
	r.Restart()
	r.Until("every job is done", 2*time.Hour, func() bool { return r.Count(sim.JobCompleted) == 6 })
}

func TestAJobThatNamesTheLastNodeOfAFloorAboveMaxRuns(t *testing.T) {
	spec := sim.Spec{Groups: []sim.Group{{Name: "a", Floor: 4, Ceiling: 4}}}
	r := simtest.New(t, spec, "[group.a]\nmax = 2")
	r.Queue(1, sim.Job{Run: time.Minute, Named: []string{"a-4"}, Begin: 5 * time.Minute})
	r.Until("the job is done", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 1 })
	r.Until("the floor is down", time.Hour, func() bool { return r.Group("a").Floor == 0 })
}
