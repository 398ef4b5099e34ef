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
	j.openBefore = map[string]int{name: j.open(e.State(), name)}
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

// open counts the unfenced nodes of a group, of those that scalerd knows.
func (j *judge) open(state sim.State, name string) int {
	open := 0
	for _, n := range state.Groups[name].Nodes {
		if _, group := j.atNodes.Node(n.Name); group != "" && !n.Fenced {
			open++
		}
	}
	return open
}

// fenceMoved checks what a changed or lifted fence has left open.
func (j *judge) fenceMoved(e sim.Event) {
	state := e.State()
	for name, before := range j.openBefore {
		g, open := j.groups[name], j.open(state, name)
		j.require(!acts(g) || open <= max(before, g.Max), 3, e, "%d nodes of %s are open, and max is %d", open, name, g.Max)
		for _, node := range j.endangered[name] {
			now, _ := state.Node(node)
			j.require(now.Fenced, 2, e, "%s was opened during a lowering update", node)
		}
	}
	j.openBefore = nil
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
