package simtest_test

import (
	"testing"
	"time"

	"scalerd/internal/fleet"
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

func TestANodeThatIsStoppingDoesNotKeepAnAwakeOnesPlace(t *testing.T) {
	const table = "[group.lab]\nprovider = 'slurm'\nidle_after = '1m'\n"
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "lab", Ceiling: 2, Fixed: true}}}, table+"max = 2")
	r.Queue(2, sim.Job{Exclusive: true, Run: time.Minute})
	if err := r.SetExempt("lab-2", true); err != nil {
		t.Fatal(err)
	}
	r.Until("the jobs are done", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 2 })
	r.Reload(table + "max = 1")
	r.Until("lab-1 stops", time.Hour, func() bool { return r.Count(sim.NodeStopped) == 1 })
	r.Run(10 * time.Second)
	r.Queue(2, sim.Job{Exclusive: true, Run: time.Hour})
	r.Advance(10 * time.Minute)
	if woken := r.Count(sim.NodeWoken); woken != 2 {
		t.Errorf("lab-1 was woken again, beside lab-2, under a max of 1: %d wakes", woken)
	}
}

func TestARaisedFloorWaitsForRoomUnderMax(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Ceiling: 3}}}, "group.spot = {max = 3}")
	r.Queue(1, sim.Job{Named: []string{"spot-2", "spot-3"}, Run: time.Hour})
	r.Run(time.Minute)
	r.Reload("group.spot = {min = 1, max = 2}")
	r.Until("the floor is up", 2*time.Hour, func() bool {
		if awake := r.Group("spot").Count(sim.Up, sim.Booting); awake > 2 {
			t.Fatalf("%d nodes are awake under a max of 2", awake)
		}
		return r.Group("spot").Floor == 1
	})
}

func TestAFenceThatGrowsOpensNothingWhileTheCapIsRefused(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "lab", Ceiling: 4, Fixed: true}}},
		"group.lab = {provider = 'slurm', max = 4, idle_after = '1m'}")
	r.Queue(2, sim.Job{Exclusive: true, Run: time.Minute})
	r.Queue(1, sim.Job{Exclusive: true, Run: time.Minute + 5*time.Second})
	r.Until("two nodes stop", time.Hour, func() bool { return r.Count(sim.NodeStopped) == 2 })
	r.Reload("group.lab = {provider = 'slurm', max = 2, idle_after = '1m'}")
	r.FailNext(sim.CreateFence, sim.Unreachable)
	r.Until("the third stops", time.Minute, func() bool { return r.Count(sim.NodeStopped) == 3 })
}

func TestARaiseThatSomeoneUndoesAtOnceStaysUndone(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Ceiling: 2}}}, "group.spot = {max = 4}")
	r.Run(time.Minute)
	r.Advance(sim.DefaultUpdateTime)
	if err := r.ChangeLimits("spot", fleet.Limits{Ceiling: 2}); err != nil {
		t.Fatal(err)
	}
	r.Run(2 * time.Hour)
	if ceiling := r.Group("spot").Ceiling; ceiling != 2 {
		t.Errorf("the ceiling is %d, though someone lowered it to 2", ceiling)
	}
}
