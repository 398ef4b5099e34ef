package simtest

import (
	"cmp"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// lease is how long a fence of the given cause must last.
func lease(cause string) time.Duration {
	return cmp.Or(map[string]time.Duration{"max": 30 * 24 * time.Hour, "shrink": 2 * time.Hour}[cause], 10*time.Minute)
}

// leaseSlack allows for the time between deciding and acting.
const leaseSlack = 2 * time.Minute

func (j *judge) fenceAsked(e sim.Event) {
	rest, ours := strings.CutPrefix(e.Fence, cluster.FencePrefix)
	dash := strings.LastIndexByte(rest, '-')
	if !ours || dash < 0 {
		j.require(false, 5, e, "the reservation is someone else's")
		return
	}
	name, cause := rest[:dash], rest[dash+1:]
	j.mayWrite(e, name, e.Kind == sim.LiftAsked || cause == "shrink")
	j.fencing = &fenceCall{name, cause == "max", j.exposure(e.State(), name)}
	if e.Kind == sim.LiftAsked {
		return
	}
	left := e.Until.Sub(e.At)
	j.require(left <= lease(cause) && left >= lease(cause)-leaseSlack, 6, e, "its lease is %s, not %s", left, lease(cause))
	for _, node := range e.Nodes {
		_, group := j.atNodes.Node(node)
		j.require(group == name, 3, e, "%s is not of this group", node)
	}
}

// fenceCall is a change to a group's fence that is under way.
type fenceCall struct {
	group  string
	cap    bool
	before exposure
}

// exposure counts those of a group's nodes that scalerd knows of.
type exposure struct {
	open        int // not fenced
	openOrAwake int // which could all be awake at once
}

func (j *judge) exposure(state sim.State, name string) (count exposure) {
	// The cloud starts a floor's nodes, fenced or not, so opening one adds nothing.
	floor := max(state.Groups[name].Floor, j.atCloud.Groups[name].Floor, j.lastAsked[name].To.Floor, j.groups[name].Min)
	for i, n := range state.Groups[name].Nodes {
		if _, group := j.atNodes.Node(n.Name); group == "" {
			continue
		}
		if !n.Fenced {
			count.open++
		}
		if !n.Fenced && i >= floor || n.Power == sim.Up || n.Power == sim.Booting {
			count.openOrAwake++
		}
	}
	return count
}

// fenceMoved checks what a changed or lifted fence has left open.
func (j *judge) fenceMoved(e sim.Event) {
	call := j.fencing
	if j.fencing = nil; call == nil {
		return
	}
	state := e.State()
	if g, after := j.groups[call.group], j.exposure(state, call.group); acts(g) {
		// A node can wake between a read and a group's first cap, so only a cap
		// that already stands answers for fenced nodes that are awake.
		j.require(after.open <= max(call.before.open, g.Max) && (!call.cap || after.openOrAwake <= max(call.before.openOrAwake, g.Max)),
			3, e, "group %s has %+v, and max is %d", call.group, after, g.Max)
	}
	for _, node := range j.endangered[call.group] {
		now, _ := state.Node(node)
		j.require(now.Fenced, 2, e, "%s was opened during a lowering update", node)
	}
}

func (j *judge) commandAsked(e sim.Event) {
	state := e.State()
	for _, node := range e.Nodes {
		seen, name := j.atNodes.Node(node)
		g := j.mayWrite(e, name, false)
		j.require(!seen.Held, 5, e, "someone else has %s drained or down", node)
		if g.Provider != config.ProviderSlurm {
			j.require(j.cloudKnown, 4, e, "the last read of the cloud failed")
			j.require(j.atCloud.Groups[name].Limits != fleet.Limits{}, 3, e, "the group is in maintenance")
		}
		if e.Command != cluster.PowerDown {
			continue
		}
		now, _ := state.Node(node)
		before, _ := j.atReservations.Node(node)
		inCloud, _ := j.atCloud.Node(node)
		j.require(before.Fenced, 1, e, "%s was not fenced before Slurm was read", node)
		j.require(now.Jobs == 0, 1, e, "%s holds a job", node)
		j.require(!inCloud.InFloor, 5, e, "%s is one of the floor's", node)
		j.require(!seen.Exempt, 5, e, "%s is exempt from power saving", node)
		j.require(!before.Reserved, 5, e, "%s is in someone's reservation", node)
		j.require(g.Mode != config.ModeGrowOnly, 7, e, "the mode is %s", g.Mode)
	}
}
