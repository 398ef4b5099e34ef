package simtest_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func awake(r *simtest.Rig, group string) int { return r.Group(group).Count(sim.Up, sim.Booting) }

// runWithin runs for a time in which the group may never have more nodes awake.
func runWithin(t *testing.T, r *simtest.Rig, d time.Duration, group string, most int) {
	t.Helper()
	for end := r.Now().Add(d); r.Now().Before(end); {
		if _ = r.Step(); awake(r, group) > most {
			t.Fatalf("%d nodes are awake, and %d may be\n%s", awake(r, group), most, r.Describe())
		}
	}
}

func TestARaisedFloorCountsTheNodeOnTrial(t *testing.T) {
	spec := sim.Spec{ResumeTimeout: time.Hour, Switches: sim.Switches{PowerUpIgnored: true}, Groups: []sim.Group{{Name: "g", Ceiling: 4}}}
	r := simtest.New(t, spec, "daemon.interval = '20s'\ngroup.g = {max = 4, warm = 1}")
	r.Queue(1, sim.Job{Exclusive: true, Run: 10 * time.Hour})
	r.Run(time.Minute)
	r.Reload("daemon.interval = '20s'\ngroup.g = {max = 2, warm = 1}")
	runWithin(t, r, 90*time.Minute, "g", 2)
	if g := r.Plan("g"); g.PowerUp != policy.Ignored || g.Floor != 2 {
		t.Errorf("the floor should keep a spare once the trial is over: %+v", g)
	}
}

func TestARaisedFloorCountsAnExemptNode(t *testing.T) {
	r := simtest.New(t, sim.Spec{SuspendTime: -1, Groups: []sim.Group{{Name: "g", Ceiling: 4}}}, "group.g = {max = 4}")
	r.Queue(1, sim.Job{Named: []string{"g-3"}, Exclusive: true, Run: 10 * time.Hour})
	r.Queue(1, sim.Job{Named: []string{"g-4"}, Exclusive: true, Run: time.Second})
	r.Until("a node is idle", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 1 })
	r.Must(r.SetExempt("g-4", true))
	r.Reload("group.g = {min = 1, max = 2}")
	runWithin(t, r, 10*time.Minute, "g", 2)
	r.Must(r.SetExempt("g-4", false))
	runWithin(t, r, 20*time.Minute, "g", 2)
	if floor := r.Group("g").Floor; floor != 1 {
		t.Errorf("the floor is %d", floor)
	}
}

const (
	// learning may spend so much that it wants spares whenever jobs have been coming.
	learning = "daemon.interval = '30s'\n[group.g]\nlearn = true\nidle_after = '10m'\noverhead = 20\nbackoff = '30m'\n"
	period   = 10 * time.Minute
	burst    = 4
)

var burstJob = sim.Job{Exclusive: true, Run: time.Minute}

// eachBinding tests a group that has learned to keep spares for a periodic
// burst. Its policy's text lacks only max.
func eachBinding(t *testing.T, test func(t *testing.T, r *simtest.Rig, policyText string)) {
	for _, binding := range []string{"early", "late"} {
		t.Run(binding, func(t *testing.T) {
			t.Parallel()
			policyText := fmt.Sprintf("%sbinding = %q\n", learning, binding)
			spec := sim.Spec{SuspendTime: 2 * time.Hour, Groups: []sim.Group{{Name: "g", Ceiling: 8, Price: 1, Spot: true}}}
			r := simtest.New(t, spec, policyText+"max = 8")
			for range 6 {
				r.Queue(burst, burstJob)
				r.Run(period)
			}
			if awake(r, "g") < burst {
				t.Fatalf("it keeps too few spares\n%s", r.Describe())
			}
			test(t, r, policyText)
		})
	}
}

func TestLearnedSparesSurviveARestart(t *testing.T) {
	eachBinding(t, func(t *testing.T, r *simtest.Rig, _ string) {
		before := r.Plan("g")
		r.Kill()
		r.Advance(3 * time.Minute)
		r.Restart()
		r.Run(time.Minute)
		if g := r.Plan("g"); g.KeepSpares < burst || awake(r, "g") < burst || math.Abs(g.Overhead/before.Overhead-1) > 0.1 {
			t.Errorf("before the restart %+v\n%s", before, r.Describe())
		}
	})
}

func TestLearnedSparesYieldToMaxAndTheBudget(t *testing.T) {
	for name, limit := range map[string]string{"max": "max = 2", "budget": "max = 8\n[budget]\nper_hour = 2"} {
		t.Run(name, func(t *testing.T) {
			eachBinding(t, func(t *testing.T, r *simtest.Rig, policyText string) {
				r.Reload(policyText + limit)
				r.Until("the spares are within the limit", 2*time.Minute, func() bool { return awake(r, "g") <= 2 })
				done, woken := r.Count(sim.JobCompleted), r.Count(sim.NodeWoken)
				for range 3 {
					r.Queue(burst, burstJob)
					runWithin(t, r, period, "g", 2)
				}
				if r.Count(sim.JobCompleted) != done+3*burst || r.Count(sim.NodeWoken) > woken+2 {
					t.Errorf("%d jobs ran, after %d wakes\n%s", r.Count(sim.JobCompleted)-done, r.Count(sim.NodeWoken)-woken, r.Describe())
				}
			})
		})
	}
}

func TestLearnedSparesYieldToABackOff(t *testing.T) {
	eachBinding(t, func(t *testing.T, r *simtest.Rig, _ string) {
		r.Must(r.SetLaunches("g", sim.NoCapacity))
		for _, node := range r.Group("g").Nodes {
			if node.Power == sim.Up {
				r.Must(r.Reclaim(node.Name))
			}
		}
		done := r.Count(sim.JobCompleted)
		r.Queue(burst, burstJob)
		r.Until("a launch fails", period, func() bool { return r.Plan("g").Health != policy.Healthy })
		woken, wanted := r.Count(sim.NodeWoken), false
		for range 40 {
			r.Must(r.Step())
			wanted = wanted || r.Plan("g").WantSpares > r.Plan("g").Spares
		}
		if !wanted || r.Count(sim.NodeWoken) > woken {
			t.Errorf("spares were wanted: %t; %d nodes were woken during the back-off", wanted, r.Count(sim.NodeWoken)-woken)
		}
		r.Must(r.SetLaunches("g", sim.Launches{}))
		r.Until("the jobs are done", 2*time.Hour, func() bool { return r.Count(sim.JobCompleted) == done+burst })
	})
}
