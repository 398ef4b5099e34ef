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

func TestAnUnansweredUpdateIsRepeatedOnlyIfThePolicyStillWantsIt(t *testing.T) {
	for _, c := range []struct {
		before, after string
		repeats       int
	}{
		{"min = 0, max = 4", "min = 0, max = 4, mode = 'grow-only'", 0},
		{"min = 1, max = 2", "min = 1, max = 2, mode = 'grow-only'", 0},
		{"min = 2, max = 4", "min = 2, max = 4, mode = 'observe'", 0},
		{"min = 1, max = 8", "min = 1, max = 8, mode = 'off'", 0},
		{"min = 1, max = 2", "min = 1, max = 4", 0},
		{"min = 1, max = 8", "min = 1, max = 4", 0},
		{"min = 1, max = 2", "min = 1, max = 2", 1},
		{"min = 1, max = 8", "min = 1, max = 8, mode = 'grow-only'", 1},
	} {
		t.Run(c.before+" then "+c.after, func(t *testing.T) {
			r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Floor: 1, Ceiling: 4}}}, "group.spot = {"+c.before+"}")
			r.FailNext(sim.UpdateCloud, sim.Unreachable)
			r.Run(time.Second)
			if r.Controller.Report().Errors.CloudUpdate != 1 || !r.Reload("group.spot = {"+c.after+"}") {
				t.Fatal("no update was tried, or the new policy was refused")
			}
			r.Run(30 * time.Second)
			if asked := r.Count(sim.UpdateAsked); asked != c.repeats {
				t.Errorf("%d updates were sent, want %d", asked, c.repeats)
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
