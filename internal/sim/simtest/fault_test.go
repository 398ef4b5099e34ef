package simtest_test

import (
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

// In these tests it is mostly the judge that objects: to a job that is ended, or
// to a node that is opened.

// shrinking returns a group whose ceiling is about to go from 4 to 1.
func shrinking(t *testing.T, switches sim.Switches) *simtest.Rig {
	switches.Removal = sim.RemoveBusiest
	return simtest.New(t, sim.Spec{Switches: switches, Groups: []sim.Group{{Name: "g", Ceiling: 4}}}, "group.g = {max = 1}")
}

func completes(r *simtest.Rig, jobs int, job sim.Job) {
	want := r.Count(sim.JobCompleted) + jobs
	r.Queue(jobs, job)
	r.Until("the jobs are done", 12*time.Hour, func() bool { return r.Count(sim.JobCompleted) == want })
}

var longJob = sim.Job{Exclusive: true, Run: time.Hour}

func TestAShrinkThatArrivesLateFindsItsFenceStanding(t *testing.T) {
	r := shrinking(t, sim.Switches{})
	r.FailNext(sim.UpdateCloud, sim.Fault{Err: sim.LostReply.Err, Late: 4 * time.Minute})
	r.Until("the update is sent", time.Minute, func() bool { return r.Count(sim.UpdateAsked) == 1 })
	r.Reload("group.g = {max = 4}")
	completes(r, 4, longJob)
	if begun := r.Count(sim.UpdateBegun); begun == 0 {
		t.Error("the update never arrived")
	}
}

func TestALateShrinkOutlivesTheStateButNotItsFence(t *testing.T) {
	r := shrinking(t, sim.Switches{})
	r.FailNext(sim.UpdateCloud, sim.Fault{Err: sim.LostReply.Err, Late: 4 * time.Minute})
	r.Until("the update is sent", time.Minute, func() bool { return r.Count(sim.UpdateAsked) == 1 })
	r.Kill()
	r.SpoilState(func(f *sim.Files) { *f = sim.Files{} })
	r.Reload("group.g = {max = 4}")
	r.Restart()
	completes(r, 4, longJob)
}

func TestARaiseKeepsTheFenceOfNodesThatAreYetToGo(t *testing.T) {
	r := shrinking(t, sim.Switches{RemovalLag: 20 * time.Minute})
	r.Until("the ceiling is down", time.Hour, func() bool { return r.Group("g").Ceiling == 1 })
	r.Run(time.Minute)
	r.Reload("group.g = {max = 2}")
	completes(r, 2, longJob)
}

func TestALostStateKeepsTheFenceOfNodesThatAreYetToGo(t *testing.T) {
	r := shrinking(t, sim.Switches{RemovalLag: 20 * time.Minute})
	r.Until("the ceiling is down", time.Hour, func() bool { return r.Group("g").Ceiling == 1 })
	r.Kill()
	r.SpoilState(func(f *sim.Files) { *f = sim.Files{} })
	r.Restart()
	completes(r, 1, longJob)
}

func TestAnUpdateThatNeverEndsKeepsItsFenceAndIsReported(t *testing.T) {
	r := shrinking(t, sim.Switches{})
	r.Must(r.StallUpdates("g", true))
	r.Run(time.Minute)
	r.Queue(1, longJob)
	r.Run(5 * time.Hour)
	if r.Notice(policy.TopicUpdateStuck) == "" || r.Count(sim.JobStarted) > 0 {
		t.Errorf("%d jobs started\n%s", r.Count(sim.JobStarted), r.Describe())
	}
	r.Must(r.StallUpdates("g", false))
	completes(r, 1, longJob)
}

func TestAGroupInMaintenanceGetsNoCommandWhileItsNodesLinger(t *testing.T) {
	spec := sim.Spec{Switches: sim.Switches{RemovalLag: 30 * time.Minute}, Groups: []sim.Group{{Name: "g", Ceiling: 2}}}
	r := simtest.New(t, spec, "group.g = {max = 2, idle_after = '10m'}")
	completes(r, 2, sim.Job{Exclusive: true, Run: time.Minute})
	r.Must(r.ChangeLimits("g", fleet.Limits{}))
	r.Run(20 * time.Minute)
	if up := r.Group("g").Count(sim.Up); up != 2 {
		t.Errorf("%d nodes are up, want both", up)
	}
}

func TestANodeOpensInAnothersPlaceOnlyAfterThatIsSeenEmpty(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 2, Fixed: true}}}, "group.g = {provider = 'slurm', max = 1}")
	r.Run(time.Minute)
	r.Queue(1, sim.Job{Named: []string{"g-2"}, Run: time.Hour})
	r.Between = func(call sim.Call) sim.Fault {
		if call == sim.UpdateFence {
			r.Between = nil
			r.Queue(1, longJob)
			r.Advance(0)
		}
		return sim.Fault{}
	}
	r.Run(10 * time.Minute)
	if awake := r.Group("g").Count(sim.Up, sim.Booting); awake != 1 || r.Between != nil {
		t.Errorf("%d nodes are awake under a max of 1", awake)
	}
}

func TestARenamedGroupStaysWithinMax(t *testing.T) {
	const before, after = "group.old = {provider = 'slurm', max = 2, nodes = 'g-[1-4]'}", "group.g = {provider = 'slurm', max = 2}"
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 4, Fixed: true}}}, before)
	r.Run(time.Minute)
	r.Queue(4, longJob)
	r.Reload(after)
	r.FailNext(sim.CreateFence, sim.Unreachable)
	r.Run(10 * time.Minute)
	if state := r.State(); state.Running != 2 || len(state.Reservations) != 1 || state.Reservations[0].Name != "scalerd-g-max" {
		t.Error(r.Describe())
	}
}

func TestAFullDiskLowersNothingAndIsReported(t *testing.T) {
	r := shrinking(t, sim.Switches{})
	r.Between = func(call sim.Call) sim.Fault {
		if call == sim.SaveState {
			return diskFull
		}
		return sim.Fault{}
	}
	r.Run(10 * time.Minute)
	if r.Count(sim.UpdateAsked) > 0 || r.Notice(policy.TopicState) == "" {
		t.Error(r.Describe())
	}
	r.Between = nil
	r.Until("the ceiling is down", time.Hour, func() bool { return r.Group("g").Ceiling == 1 })
}

func TestAShrinkThatWasGivenUpOnKeepsItsFenceWhenTheGroupIsTakenBack(t *testing.T) {
	r := shrinking(t, sim.Switches{})
	r.Must(r.StallUpdates("g", true))
	r.Run(time.Minute)
	r.Reload("daemon.interval = '1m'\ngroup.g = {max = 4, mode = 'observe'}")
	r.Between = func(call sim.Call) (fault sim.Fault) {
		if call == sim.ReadCloud {
			fault = serverError
		}
		return fault
	}
	r.Run(2*time.Hour + 5*time.Minute)
	r.Reload("group.g = {max = 4}")
	if r.Run(time.Minute); len(r.State().Reservations) != 1 {
		t.Error(r.Describe())
	}
}
