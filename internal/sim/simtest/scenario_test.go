package simtest_test

import (
	"testing"
	"time"

	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func TestBurstRaisesTheCeilingAndItReturns(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Ceiling: 2}}}, `
		[group.spot]
		base_max = 2
		max = 8`)
	r.Queue(6, sim.Job{Exclusive: true, Run: 20 * time.Minute})
	r.Until("six nodes are up", 10*time.Minute, func() bool { return r.Group("spot").Count(sim.Up) == 6 })
	r.Until("the ceiling is back", 2*time.Hour, func() bool { return r.Group("spot").Ceiling == 2 })
	if done := r.Count(sim.JobCompleted); done != 6 {
		t.Errorf("%d jobs completed, want 6", done)
	}
}

func TestRewakingAFloorDoesNotHoldTheCeilingUp(t *testing.T) {
	r := simtest.New(t, sim.Spec{SuspendTime: 5 * time.Minute, Groups: []sim.Group{{Name: "lab", Ceiling: 4, Fixed: true}}}, `
		[group.lab]
		provider = "slurm"
		min = 1
		base_max = 1
		max = 4
		shrink_after = "10m"`)
	r.Queue(4, sim.Job{Exclusive: true, Run: time.Minute})
	r.Run(time.Second)
	r.Until("the ceiling is up", time.Minute, func() bool { return r.Plan("lab").Ceiling == 4 })
	r.Until("the ceiling is back", 15*time.Minute, func() bool { return r.Plan("lab").Ceiling == 1 })
}

func TestAnUnansweredUpdateIsNotRepeatedAgainstANewMode(t *testing.T) {
	for _, c := range []struct{ mode, limits string }{
		{"grow-only", "min = 0\nmax = 4"},
		{"grow-only", "min = 1\nmax = 2"},
		{"observe", "min = 2\nmax = 4"},
		{"off", "min = 1\nmax = 8"},
	} {
		t.Run(c.mode+" "+c.limits, func(t *testing.T) {
			table := "[group.spot]\n" + c.limits
			r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Floor: 1, Ceiling: 4}}}, table)
			r.FailNext(sim.UpdateCloud, sim.Unreachable)
			r.Run(time.Second)
			if r.Controller.Report().Errors.CloudUpdate != 1 || !r.Reload(table+"\nmode = '"+c.mode+"'") {
				t.Fatal("no update was tried, or the new mode was refused")
			}
			r.Run(10 * time.Minute)
			if asked := r.Count(sim.UpdateAsked); asked != 0 {
				t.Errorf("%d updates were sent", asked)
			}
		})
	}
}

func TestAGroupThatJoinsThePolicyIsCountedOnceTowardTheNodeLimit(t *testing.T) {
	const first = "[group.a]\nmax = 4\n"
	r := simtest.New(t, sim.Spec{NodeLimit: 10, Groups: []sim.Group{{Name: "a", Ceiling: 4}, {Name: "b", Ceiling: 6}}}, first)
	r.Run(time.Minute)
	if r.Reload(first + "[group.b]\nmax = 7") {
		t.Error("ceilings of 4 and 7 were accepted under a limit of 10")
	}
	if !r.Reload(first + "[group.b]\nmax = 6") {
		t.Errorf("ceilings of 4 and 6 were refused: %s", r.Controller.Report().Reload.Error)
	}
}
