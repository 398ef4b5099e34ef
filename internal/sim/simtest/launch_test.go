package simtest_test

import (
	"testing"
	"time"

	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func launched(t *testing.T, keys string) *simtest.Rig {
	spec := sim.Spec{Groups: []sim.Group{{Name: "a", Launched: true, Ceiling: 1}}}
	return simtest.New(t, spec, "[group.a]\nprovider = \"asg\"\nmax = 4\nidle_after = \"1m\"\nprice = 1\n"+keys)
}

func empty(r *simtest.Rig) func() bool {
	return func() bool {
		g := r.Group("a")
		return g.PaidFor == 0 && len(g.Nodes) == 0 && len(r.State().Reservations) == 0
	}
}

func TestALateTerminateFindsItsNodeFencedThoughTheStateIsLost(t *testing.T) {
	r := launched(t, "")
	r.Queue(1, sim.Job{Run: time.Minute})
	r.FailNext(sim.TerminateInstance, sim.Fault{Err: sim.LostReply.Err, Late: 4 * time.Minute})
	r.Until("the request is sent", time.Hour, func() bool { return r.Count(sim.TerminateAsked) > 0 })
	r.Kill()
	r.SpoilState(func(f *sim.Files) { *f = sim.Files{} })
	r.Queue(1, sim.Job{Run: 10 * time.Minute, NoRequeue: true})
	r.Restart()
	r.Until("both jobs are done", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 2 })
	r.Until("the group is empty", time.Hour, empty(r))
}

func TestInstancesThatNeverJoinTripTheBreaker(t *testing.T) {
	r := launched(t, "")
	r.Must(r.SetLaunches("a", sim.Launches{Hang: true}))
	r.Queue(4, sim.Job{Run: time.Minute, Exclusive: true})
	r.Run(6 * time.Hour)
	// Four at first, and then one probe for each further round.
	if asked, health := r.Count(sim.TerminateAsked), r.Plan("a").Health; asked != 8 || health != "breaker" || !empty(r)() {
		t.Errorf("%d instances were ended, and the group's health is %s\n%s", asked, health, r.Describe())
	}
}

func TestAWideJobGathersLaunchesUnderABudgetThatOthersWant(t *testing.T) {
	r := launched(t, "[budget]\nper_hour = 4")
	r.Queue(3, sim.Job{Run: 5 * time.Minute, Nodes: 4, Exclusive: true})
	r.Until("the jobs are done", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 3 })
	if joined := r.Count(sim.NodeJoined); joined != 4 {
		t.Errorf("%d nodes joined, want 4", joined)
	}
}

func TestAnInstanceThatComesLateHasAllOfItsTimeToJoin(t *testing.T) {
	// The floor keeps the launch from being called off.
	r := launched(t, "min = 1")
	r.Must(r.SetLaunches("a", sim.NoCapacity))
	r.Run(time.Hour)
	r.Must(r.SetLaunches("a", sim.Launches{}))
	r.Run(time.Hour)
	if ended, joined := r.Count(sim.TerminateAsked), r.Count(sim.NodeJoined); ended != 0 || joined != 1 {
		t.Errorf("%d instances were ended and %d joined, want 0 and 1", ended, joined)
	}
}
