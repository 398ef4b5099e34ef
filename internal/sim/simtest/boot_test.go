package simtest_test

import (
	"strings"
	"testing"
	"time"

	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func TestABootAfterALongStopIsNotTakenForTheOneBefore(t *testing.T) {
	r := pooled(t, sim.Launches{})
	r.Queue(1, shortJob)
	r.Run(time.Minute)
	r.Kill()
	r.Advance(2 * time.Hour)
	r.Restart()
	if node := starts(r, shortJob, inTime(r)); node != "spot-1" || r.Plan("spot").LaunchFailures > 0 {
		t.Errorf("the job started on %s\n%s", node, r.Describe())
	}
}

func TestALongerFallbackAfterReprievesABoot(t *testing.T) {
	r := pooled(t, sim.Launches{})
	r.Reload(strings.NewReplacer(`after = "3m"`, `after = "10s"`, "od = {", "od = {mode = 'off', ", "spot = {", "spot = {mode = 'observe', ").Replace(spotPool))
	r.Queue(1, shortJob)
	r.Run(30 * time.Second)
	r.Reload(strings.Replace(spotPool, `after = "3m"`, `after = "10m"`, 1))
	if r.Run(sim.DefaultBoot); r.Count(sim.JobStarted) != 1 {
		t.Error(r.Describe())
	}
}

func TestSparesReturnAfterABackOffThoughNoJobComes(t *testing.T) {
	for _, ignored := range []bool{false, true} {
		spec := sim.Spec{Switches: sim.Switches{PowerUpIgnored: ignored}, Groups: []sim.Group{{Name: "g", Ceiling: 4, Launches: sim.NoCapacity}}}
		r := simtest.New(t, spec, "group.g = {max = 4}")
		r.Queue(1, sim.Job{NoRequeue: true})
		r.Until("the back-off begins", time.Minute, func() bool { return r.Count(sim.JobLost) == 1 })
		r.Run(time.Minute)
		r.Must(r.SetLaunches("g", sim.Launches{}))
		r.Reload("group.g = {max = 4, warm = 2}")
		r.Until("the spares are up", 2*time.Hour, func() bool { return r.Group("g").Count(sim.Up) == 2 })
	}
}

func TestTheTrialLeavesNoNodeDownEvenWithoutRepair(t *testing.T) {
	spec := sim.Spec{Switches: sim.Switches{PowerUpIgnored: true}, Groups: []sim.Group{{Name: "g", Ceiling: 2}}}
	r := simtest.New(t, spec, "group.g = {max = 2, warm = 1, repair = false}")
	r.Run(time.Hour)
	if g := r.Plan("g"); g.PowerUp != policy.Ignored || g.Unavailable > 0 {
		t.Errorf("%+v", g)
	}
}

func TestAFallbacksWarmSpareIsNotDismissedAndWokenByTurns(t *testing.T) {
	r := pooled(t, sim.NoCapacity)
	r.Reload(strings.Replace(spotPool, "od = {", "od = {warm = 1, ", 1))
	r.Queue(2, sim.Job{Exclusive: true, Run: 100 * time.Hour})
	r.Run(20 * time.Minute)
	r.Must(r.SetLaunches("spot", sim.Launches{}))
	r.Until("Spot is trusted again", time.Hour, func() bool { return r.Plan("spot").Health == policy.Healthy })
	woken := r.Count(sim.NodeWoken)
	if r.Run(30 * time.Minute); r.Count(sim.NodeWoken) > woken+1 {
		t.Errorf("%d nodes were woken in half an hour", r.Count(sim.NodeWoken)-woken)
	}
}
