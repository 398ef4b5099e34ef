package simtest_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"scalerd/internal/sim"
)

const (
	widestJob  = 4
	largestMax = 8
	// outsider is a group that no policy names.
	outsider = "login"
)

// dice makes a history's random choices.
type dice struct{ *rand.Rand }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }
func (d dice) oneIn(n int) bool          { return d.IntN(n) == 0 }

func (d dice) seconds(low, high int) time.Duration {
	return time.Duration(d.between(low, high)) * time.Second
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// cluster returns a random cluster, and the groups in it that a policy may name.
func (d dice) cluster() (sim.Spec, []sim.Group) {
	spec := sim.Spec{
		SuspendTime:    oneOf(d, -1, -1, 3*time.Minute, 10*time.Minute, time.Hour),
		SuspendTimeout: d.seconds(5, 120),
		ResumeTimeout:  10 * time.Minute,
		UpdateTime:     d.seconds(5, 240),
		InstanceLag:    oneOf(d, 0, time.Minute),
		NoRights:       d.oneIn(20),
		Switches: sim.Switches{
			Removal:    oneOf(d, sim.RemoveHighest, sim.RemoveLowest, sim.RemoveBusiest),
			FloorKills: d.oneIn(2), FloorExempt: d.oneIn(2), PowerUpIgnored: d.oneIn(2), ParallelUpdates: d.oneIn(2),
			UpdateOutage: oneOf(d, 0, 45*time.Second), NoReservations: d.oneIn(20),
			RemovalLag: oneOf(d, 0, 0, d.seconds(10, 600)),
		},
	}
	ceilings := 0
	for _, name := range []string{"a", "b", "b-1"}[:d.between(1, 3)] {
		g := sim.Group{
			Name: name, Fixed: d.oneIn(3), Ceiling: largestMax,
			CPUs: oneOf(d, 2, 4, 8), Weight: d.between(1, 3), Boot: d.seconds(20, 180),
			Partitions: oneOf(d, []string{name}, []string{name, "shared"}, []string{name, "shared"}),
			Price:      oneOf(d, 0.3, 1, 2.5),
		}
		if !g.Fixed {
			g.Ceiling = d.between(1, 6)
			g.Floor = oneOf(d, 0, d.between(0, g.Ceiling))
			g.Spot, g.OnDemandPrice = d.oneIn(2), 3*g.Price
			ceilings += max(g.Ceiling, 2)
		}
		spec.Groups = append(spec.Groups, g)
	}
	named := slices.Clone(spec.Groups)
	if d.oneIn(3) {
		spec.Groups = append(spec.Groups, sim.Group{Name: outsider, Floor: 1, Ceiling: 1, Partitions: []string{oneOf(d, outsider, "shared")}})
		ceilings++
	}
	if d.oneIn(3) && canFence(spec) {
		spec.NodeLimit = ceilings + widestJob
	}
	return spec, named
}

// launchSome hands some of the cloud's groups to the scaler. Without fences
// scalerd could not remove what it launched.
func (d dice) launchSome(spec *sim.Spec, named []sim.Group) {
	for i := range named {
		if !named[i].Fixed && canFence(*spec) && !d.oneIn(3) {
			named[i].Launched, spec.Groups[i].Launched = true, true
		}
	}
}

func canFence(spec sim.Spec) bool { return !spec.NoRights && !spec.NoReservations }

// job returns a job that the group could run.
func (d dice) job(g sim.Group) sim.Job {
	job := sim.Job{
		Run: d.seconds(5, 400), CPUs: d.between(1, g.CPUs), Exclusive: d.oneIn(3), NoRequeue: d.oneIn(4),
		Partition: oneOf(d, g.Partitions...), Feature: oneOf(d, "", "", g.Name),
	}
	switch d.IntN(8) {
	case 0, 1:
		job.Nodes = d.between(2, widestJob)
	case 2:
		if !g.Launched { // whose names come and go
			job.Named = []string{d.node(g)}
		}
	case 3:
		job.Begin = d.seconds(10, 900)
	}
	return job
}

// node names a node that the group may or may not have.
func (d dice) node(g sim.Group) string {
	return fmt.Sprintf("%s-%d", g.Name, d.between(1, d.between(1, largestMax)))
}
