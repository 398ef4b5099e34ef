package simtest_test

import (
	"fmt"
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

// Random histories seldom hit one chosen moment of a shrink, so this test takes
// each of its calls in turn. Jobs arrive just before that call, and it goes wrong.
func TestNoMomentOfAShrinkLosesAJob(t *testing.T) {
	for name, trouble := range map[string]func(*simtest.Rig) sim.Fault{
		"nothing else": func(*simtest.Rig) sim.Fault { return sim.Fault{} },
		"a crash":      func(r *simtest.Rig) sim.Fault { r.Kill(); return sim.Fault{} },
		"no answer":    func(*simtest.Rig) sim.Fault { return sim.Unreachable },
		"a lost reply": func(*simtest.Rig) sim.Fault { return sim.LostReply },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for moment, reached := 1, true; reached; moment++ {
				t.Run(fmt.Sprint("call ", moment), func(t *testing.T) { reached = false; reached = disturbShrink(t, moment, trouble) })
			}
		})
	}
}

// disturbShrink reports whether the shrink lasted until the given call.
func disturbShrink(t *testing.T, moment int, trouble func(*simtest.Rig) sim.Fault) bool {
	r := simtest.New(t, sim.Spec{
		Groups:     []sim.Group{{Name: "spot", Floor: 3, Ceiling: 6}},
		UpdateTime: time.Minute, Switches: sim.Switches{Removal: sim.RemoveBusiest, FloorKills: true},
	}, `
		[daemon]
		interval = "20s"
		[group.spot]
		base_max = 2
		max = 6
		idle_after = "1m"
		shrink_after = "2m"`)
	calls, jobs := 0, 0
	r.Between = func(sim.Call) sim.Fault {
		if calls++; calls != moment {
			return sim.Fault{}
		}
		jobs = len(r.Queue(6, sim.Job{Exclusive: true, Run: 10 * time.Minute}))
		r.Advance(0)
		return trouble(r)
	}
	r.Until("the jobs are done and the group has shrunk", time.Hour, func() bool {
		if r.Controller == nil {
			r.Restart()
		}
		state := r.State()
		return r.Count(sim.JobCompleted) == jobs && len(state.Reservations) == 0 &&
			state.Groups["spot"].Limits == fleet.Limits{Ceiling: 2}
	})
	return jobs > 0
}

func TestAFenceOutlastsAShrinkThatTakesAllDay(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "spot", Ceiling: 4}}, UpdateTime: 9 * time.Hour}, `
		[daemon]
		interval = "1m"
		[group.spot]
		max = 2`)
	r.Until("the shrink begins", time.Hour, func() bool { return r.Group("spot").Updating })
	r.Queue(4, sim.Job{Exclusive: true, Run: 10 * time.Hour})
	r.Until("the shrink ends", 10*time.Hour, func() bool { return !r.Group("spot").Updating })
	if woken := r.Count(sim.NodeWoken); woken > 0 {
		t.Errorf("%d nodes were woken during the shrink", woken)
	}
	r.Until("the nodes that are left take jobs", 10*time.Minute, func() bool { return r.Count(sim.JobStarted) == 2 })
}
