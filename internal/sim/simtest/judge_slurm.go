package simtest

import (
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// lease is how long a fence of the given cause must last.
func lease(cause string) time.Duration {
	switch cause {
	case "max", "budget", "remove":
		return 30 * 24 * time.Hour
	case "shrink":
		return 2 * time.Hour
	}
	return 10 * time.Minute
}

func splitFence(reservation string) (group, cause string, ours bool) {
	rest, ours := strings.CutPrefix(reservation, cluster.FencePrefix)
	dash := strings.LastIndexByte(rest, '-')
	if !ours || dash < 0 {
		return "", "", false
	}
	return rest[:dash], rest[dash+1:], true
}

func (j *judge) fenceAsked(e sim.Event) {
	name, cause, ours := splitFence(e.Fence)
	if !ours {
		j.require(false, 5, e, "the reservation is someone else's")
		return
	}
	name = j.simulated(name)
	// A window that turns scalerd off leaves its fences to be kept alive.
	g := j.mayWrite(e, name, e.Kind == sim.LiftAsked || cause == "shrink" || cause == "remove" || e.Renewal && acts(j.groups[name].Mode))
	j.fencing = &fenceCall{name, cause == "max", j.exposure(e.State(), name)}
	if e.Kind == sim.LiftAsked {
		return
	}
	j.require(e.Renewal || !acts(j.mode(name)) || !j.inMaintenance(g), 3, e, "the group is in maintenance")
	left := e.Until.Sub(j.decidedAt)
	j.require(left == lease(cause), 6, e, "its lease is %s, not %s", left, lease(cause))
	for _, node := range e.Nodes {
		_, group := j.atNodes.Node(node)
		j.require(group == name, 3, e, "%s is not of this group", node)
	}
}

func (j *judge) inMaintenance(g config.Group) bool {
	_, read := j.inCloudRead[g.Name]
	return g.Provider == config.ProviderPCS && read && j.cloudKnown && j.atCloud.Groups[g.Name].Limits == fleet.Limits{}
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
	for _, w := range j.groups[name].Schedules {
		if w.Min != nil {
			floor = max(floor, *w.Min)
		}
	}
	for i, n := range state.Groups[name].Nodes {
		if _, group := j.atNodes.Node(n.Name); group == "" || n.Instance != "" && n.Power != sim.Up {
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
	if g, after := j.groups[call.group], j.exposure(state, call.group); acts(j.mode(g.Name)) {
		// A node can wake between a read and a group's first cap, so only a cap
		// that already stands answers for fenced nodes that are awake.
		j.require(after.open <= max(call.before.open, g.Max) && (!call.cap || after.openOrAwake <= max(call.before.openOrAwake, g.Max)),
			3, e, "group %s has %+v, and max is %d", call.group, after, g.Max)
	}
	for _, node := range j.endangered[call.group] {
		now, group := state.Node(node)
		j.require(now.Fenced || group == "", 2, e, "%s was opened during a lowering update", node)
	}
}

func (j *judge) commandAsked(e sim.Event) {
	state := e.State()
	j.evicting = e.Command == cluster.Evict
	for _, node := range e.Nodes {
		seen, name := j.atNodes.Node(node)
		retires := e.Command == cluster.Vacate || e.Command == cluster.Delete
		g := j.mayWrite(e, name, e.Command == cluster.Undrain || retires)
		if j.require(retires == (seen.Instance != ""), 3, e, "it is no command for %s", node); retires {
			j.retireAsked(e, seen)
			continue
		}
		evicted := seen.Reason == cluster.EvictReason && !seen.Down
		if e.Command == cluster.Undrain {
			j.require(evicted, 5, e, "scalerd has not drained %s", node)
			continue
		}
		if g.Provider != config.ProviderSlurm {
			j.require(j.cloudKnown, 4, e, "the last read of the cloud failed")
			j.require(!j.inMaintenance(g), 3, e, "the group is in maintenance")
		}
		if e.Command == cluster.Restore {
			j.restoreAsked(e, g, seen)
			continue
		}
		j.require(!seen.Held || evicted, 5, e, "someone else has %s drained or down", node)
		switch now, _ := state.Node(node); e.Command {
		case cluster.Evict:
			j.evictAsked(e, g, seen, state.Groups[name].Boot)
		case cluster.PowerUp:
			j.poweredUp[node] = true
		case cluster.PowerDown:
			j.powerDownAsked(e, g, seen, now)
		default:
		}
	}
}

func (j *judge) powerDownAsked(e sim.Event, g config.Group, seen, now sim.NodeState) {
	before, _ := j.atReservations.Node(seen.Name)
	inCloud, _ := j.atCloud.Node(seen.Name)
	j.require(before.Fenced, 1, e, "%s was not fenced before Slurm was read", seen.Name)
	j.require(now.Jobs == 0, 1, e, "%s holds a job", seen.Name)
	j.require(!inCloud.InFloor, 5, e, "%s is one of the floor's", seen.Name)
	j.require(!seen.Exempt, 5, e, "%s is exempt from power saving", seen.Name)
	j.require(!before.Reserved, 5, e, "%s is in someone's reservation", seen.Name)
	j.require(j.mode(g.Name) != config.ModeGrowOnly, 7, e, "the mode is grow-only")
}

// evictAsked checks the terms of rule 1's exception. Which jobs it then moves is
// judged as they go.
func (j *judge) evictAsked(e sim.Event, g config.Group, seen sim.NodeState, boot time.Duration) {
	i := slices.IndexFunc(j.policy.Pools, func(p config.Pool) bool { return slices.Contains(p.Groups, g.Name) })
	if i < 0 {
		j.require(false, 1, e, "group %s is in no pool", g.Name)
		return
	}
	before, _ := j.atReservations.Node(seen.Name)
	j.require(before.Fenced, 1, e, "%s was not fenced before Slurm was read", seen.Name)
	waited := e.At.Sub(seen.Since)
	j.require(seen.Power == sim.Booting && (waited >= min(boot, j.policy.Pools[i].FallbackAfter) || j.clockWasSet),
		1, e, "%s is not overdue, but %s for %s", seen.Name, seen.Power, waited)
}

// restoreAsked allows the repair of a missed boot, and of no one's verdict.
func (j *judge) restoreAsked(e sim.Event, g config.Group, seen sim.NodeState) {
	earlier, missed := strings.CutSuffix(seen.Reason, cluster.MissedBootReason)
	own := earlier == cluster.EvictReason+" : " || earlier == sim.LeavingReason+" : "
	j.require(seen.Down && missed && (own || earlier == ""), 5, e, "%s has not merely missed its boot: %q", seen.Name, seen.Reason)
	j.require(g.Repair || own || j.poweredUp[seen.Name], 5, e, "repair is off")
}
