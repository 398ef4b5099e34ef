package simtest_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

// priced returns groups a, b and c of eight nodes at 1 an hour, each in its own partition.
func priced(switches sim.Switches) sim.Spec {
	spec := sim.Spec{SuspendTime: -1, Switches: switches}
	for _, name := range []string{"a", "b", "c"} {
		spec.Groups = append(spec.Groups, sim.Group{Name: name, Ceiling: 8, Price: 1, Partitions: []string{name}})
	}
	return spec
}

func budgeted(t *testing.T, perHour int) *simtest.Rig {
	r := simtest.New(t, priced(sim.Switches{}), fmt.Sprintf("daemon.interval = '20s'\ndefaults.max = 8\ngroup = {a = {}, b = {}, c = {}}\nbudget.per_hour = %d", perHour))
	r.Until("the cluster is closed", time.Minute, r.Closed)
	return r
}

func TestTheCapHoldsWhileScalerdIsDead(t *testing.T) {
	r := budgeted(t, 6)
	r.Kill()
	for _, partition := range []string{"a", "b", "c"} {
		r.Queue(50, sim.Job{Partition: partition, Exclusive: true, Run: 24 * time.Hour})
	}
	r.Advance(20 * 24 * time.Hour)
	if r.Run(time.Minute); r.Count(sim.NodeWoken) != 6 {
		t.Errorf("%d nodes were woken under a cap of 6", r.Count(sim.NodeWoken))
	}
}

func TestNoStreamOfSmallJobsStarvesAWideOne(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			perHour := d.between(3, 8)
			r := budgeted(t, perHour)
			feed := func() {
				for r.State().Pending < 10 {
					r.Queue(1, sim.Job{Partition: oneOf(d, "a", "b", "c"), Exclusive: true, Run: d.seconds(30, 300)})
				}
			}
			for range 30 {
				feed()
				r.Must(r.Step())
			}
			wide := r.Queue(1, sim.Job{Partition: "a", Nodes: d.between(2, perHour), Exclusive: true, Run: time.Minute})[0]
			r.Until("the wide job starts", time.Hour, func() bool {
				feed()
				return hasStarted(r, wide)
			})
		})
	}
}

func TestAtPerMonthNothingStartsUntilTheNextMonthThoughScalerdRestarts(t *testing.T) {
	r := simtest.New(t, priced(sim.Switches{}), "daemon.interval = '1m'\ngroup.a.max = 8\nbudget.per_month = 20")
	r.Queue(40, sim.Job{Partition: "a", Exclusive: true, Run: time.Hour})
	for range 6 {
		r.Run(time.Hour)
		r.Kill()
		r.Restart()
	}
	if spent := r.Group("a").Spent; spent < 20 || spent > 20+8 || r.Count(sim.JobCompleted) != 24 {
		t.Errorf("%g is spent, on %d jobs", spent, r.Count(sim.JobCompleted))
	}
	r.Advance(29 * 24 * time.Hour)
	r.Until("the rest are done", 24*time.Hour, func() bool { return r.Count(sim.JobCompleted) == 40 })
}

func TestASpareThatTheFloorKeepsYieldsToAJob(t *testing.T) {
	r := simtest.New(t, priced(sim.Switches{PowerUpIgnored: true}), "group = {a = {max = 8}, b = {max = 8, warm = 1}}\nbudget.per_hour = 4")
	r.Until("the floor keeps the spare", 2*time.Hour, func() bool { return r.Group("b").Floor == 1 })
	completes(r, 1, sim.Job{Partition: "a", Nodes: 4, Run: time.Minute})
}

func TestTwoWideJobsDoNotEachKeepAFloorThatTheOtherNeeds(t *testing.T) {
	spec := priced(sim.Switches{})
	spec.Groups[0].Floor, spec.Groups[1].Floor = 2, 2
	r := simtest.New(t, spec, "group = {a = {min = 2, max = 8}, b = {min = 2, max = 8}}\nbudget.per_hour = 4")
	r.Until("the cluster is closed", time.Minute, r.Closed)
	r.Queue(1, sim.Job{Partition: "a", Nodes: 4, Run: time.Minute})
	r.Reload("group = {a = {max = 8}, b = {max = 8}}\nbudget.per_hour = 4")
	r.Queue(1, sim.Job{Partition: "b", Nodes: 4, Run: time.Minute})
	r.Until("both are done", 2*time.Hour, func() bool { return r.Count(sim.JobCompleted) == 2 })
}

func TestAnUnansweredRaiseIsNotRepeatedPastALoweredCap(t *testing.T) {
	spec := sim.Spec{Groups: []sim.Group{{Name: "a", Ceiling: 1, Price: 1}}}
	r := simtest.New(t, spec, "group.a = {max = 6}")
	r.FailNext(sim.UpdateCloud, sim.Unreachable)
	r.Run(time.Second)
	r.Reload("group.a = {max = 6}\nbudget.per_hour = 2")
	if r.Run(5 * time.Minute); r.Group("a").Ceiling > 2 {
		t.Errorf("the ceiling is %d", r.Group("a").Ceiling)
	}
}

func TestTheBudgetAndTheNodeLimitDoNotDeadlock(t *testing.T) {
	spec := priced(sim.Switches{})
	spec.Groups, spec.NodeLimit = spec.Groups[:2], 8
	spec.Groups[0].Ceiling, spec.Groups[1].Ceiling = 6, 2
	r := simtest.New(t, spec, "defaults = {base_max = 2, max = 6}\ngroup = {a = {}, b = {}}\nbudget.per_hour = 4")
	r.Until("the cluster is closed", time.Minute, r.Closed)
	r.Queue(1, sim.Job{Partition: "b", Nodes: 4, Run: time.Minute})
	r.Queue(1, sim.Job{Partition: "a", Nodes: 4, Run: time.Minute})
	r.Until("both are done", 2*time.Hour, func() bool { return r.Count(sim.JobCompleted) == 2 })
}

func TestSmallJobsOfItsOwnGroupDoNotTakeAWideJobsNodesOneByOne(t *testing.T) {
	r := budgeted(t, 4)
	for i := range 4 {
		r.Queue(1, sim.Job{Partition: "a", Exclusive: true, Run: time.Duration(5+i) * time.Minute})
	}
	r.Run(time.Minute)
	wide := r.Queue(1, sim.Job{Partition: "a", Nodes: 4, Exclusive: true, Run: time.Minute})[0]
	r.Queue(40, sim.Job{Partition: "a", Exclusive: true, Run: 7 * time.Minute})
	r.Until("the wide job starts", 20*time.Minute, func() bool { return hasStarted(r, wide) })
}

func hasStarted(r *simtest.Rig, job uint32) bool {
	return slices.ContainsFunc(r.Events, func(e sim.Event) bool { return e.Kind == sim.JobStarted && e.Job == job })
}

func TestNoSpareTakesTheMoneyOfJobsThatTheNodeLimitHolds(t *testing.T) {
	spec := priced(sim.Switches{})
	spec.Groups, spec.NodeLimit = spec.Groups[:2], 4
	spec.Groups[0].Ceiling, spec.Groups[1].Ceiling = 2, 2
	r := simtest.New(t, spec, "group.a = {max = 8, base_max = 2}\ngroup.b = {max = 2, base_max = 2, warm = 1}\nbudget.per_hour = 4")
	r.Queue(4, sim.Job{Partition: "a", Exclusive: true, Run: 24 * time.Hour})
	r.Queue(1, sim.Job{Partition: "b", Exclusive: true, Run: 24 * time.Hour})
	r.Run(time.Hour)
	woken := r.Count(sim.NodeWoken)
	if r.Run(2 * time.Hour); r.Count(sim.NodeWoken) != woken {
		t.Errorf("%d more nodes were woken with no change of demand", r.Count(sim.NodeWoken)-woken)
	}
}
