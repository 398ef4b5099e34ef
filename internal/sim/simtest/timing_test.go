package simtest_test

import (
	"errors"
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

func TestAClockThatIsSetBackDoesNotPutOffARetry(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "a", Ceiling: 1}}}, "[group.a]\nmax = 4")
	r.SetSkew(3 * time.Hour)
	r.FailNext(sim.UpdateCloud, sim.Fault{Err: &fleet.Error{Fault: fleet.Throttled, RetryAfter: time.Minute, Err: errors.New("slow down")}})
	r.Queue(4, sim.Job{Run: 10 * time.Hour, Exclusive: true})
	r.Until("an update has failed", time.Hour, func() bool { return r.Notice(policy.TopicUpdateFailed) != "" })
	r.SetSkew(0)
	r.Until("every job runs", 20*time.Minute, func() bool { return r.State().Running == 4 })
}

func TestATrialThatTheFloorOvertakesLeavesNoNodeDown(t *testing.T) {
	spec := sim.Spec{
		Groups: []sim.Group{{Name: "a", Ceiling: 1}}, ResumeTimeout: 10 * time.Minute,
		Switches: sim.Switches{PowerUpIgnored: true},
	}
	const keys = "[group.a]\nmax = 1\nrepair = false\nbinding = 'late'\n"
	r := simtest.New(t, spec, keys)
	r.Until("the trial begins", time.Hour, func() bool { return r.Count(sim.NodeWoken) == 1 })
	r.Must(r.SetLaunches("a", sim.Launches{Hang: true}))
	r.Reload(keys + "min = 1")
	r.Run(8 * time.Minute)
	r.Must(r.SetLaunches("a", sim.Launches{}))
	r.Until("the floor's node is up", time.Hour, func() bool { return r.Group("a").Count(sim.Up) == 1 })
}
