package simtest

import (
	"reflect"
	"slices"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// The lengths that PCS allows an idempotency token.
const shortestToken, longestToken = 8, 100

func (j *judge) updateAsked(e sim.Event) {
	u := e.Update
	from, to := u.From, u.To
	g := j.mayWrite(e, u.Group, to.Floor < from.Floor && to.Ceiling == from.Ceiling)
	j.require(j.cloudKnown, 4, e, "the last read of the cloud failed")

	j.withinBoundaries(e, g)

	first, repeat := j.tokens[u.Token]
	j.require(from == j.atCloud.Groups[u.Group].Limits, 8, e, "it doesn't start from the limits that were read")
	j.require(to != from || u.Strategy != "", 8, e, "it changes nothing")
	j.require(u.Strategy == "" || u.Strategy != j.atCloud.Groups[u.Group].Strategy && slices.Contains(g.SpotStrategies, u.Strategy),
		8, e, "its strategy is the group's own, or not among %q", g.SpotStrategies)
	j.require(len(u.Token) >= shortestToken && len(u.Token) <= longestToken, 8, e, "its token is %q", u.Token)
	j.require(!repeat || reflect.DeepEqual(first, u), 8, e, "its token was used for %+v", first)
	j.tokens[u.Token] = u
	if !repeat {
		j.overtaken[u.Group] = false
	}
}

func (j *judge) withinBoundaries(e sim.Event, g config.Group) {
	u := e.Update
	from, to := u.From, u.To
	j.require(to.Ceiling > 0, 3, e, "a ceiling is never 0")
	j.require(from != fleet.Limits{}, 3, e, "the group is in maintenance")
	j.require(to.Ceiling <= max(from.Ceiling, g.Max) && to.Floor <= max(from.Floor, g.Max), 3, e, "max is %d", g.Max)
	j.require(to.Ceiling >= min(from.Ceiling, g.Min) && to.Floor >= min(from.Floor, g.Min), 3, e, "min is %d", g.Min)
	j.require(j.mode(u.Group) != config.ModeGrowOnly || to.Ceiling >= from.Ceiling && to.Floor >= from.Floor, 7, e, "the mode is grow-only")
}

func (j *judge) updateBegun(e sim.Event) {
	from, to := e.Update.From, e.Update.To
	// What has happened while a request was on its way can't be held against it.
	if outside := j.outside[e.Group]; !e.Late {
		j.require(j.updating == "", 8, e, "scalerd's update of group %s is in flight", j.updating)
		j.require(e.At.Sub(outside.at) >= j.groups[e.Group].RespectManual, 5, e, "someone changed the limits at %s", outside.at)
		j.require(!outside.pinned || to.Ceiling <= from.Ceiling, 5, e, "someone lowered the ceiling at %s", outside.at)
		j.updating = e.Group
	} else if j.overtaken[e.Group] {
		j.unguarded[e.Group] = true
		return
	}

	j.endangered[e.Group], j.unguarded[e.Group] = nil, false
	lowersCeiling := to.Ceiling < from.Ceiling
	for i, n := range e.State().Groups[e.Group].Nodes {
		if freed := n.InFloor && i >= to.Floor; !lowersCeiling && !freed {
			continue
		}
		j.endangered[e.Group] = append(j.endangered[e.Group], n.Name)
		before, _ := j.atReservations.Node(n.Name)
		queued, _ := j.atJobs.Node(n.Name)
		j.require(n.Fenced && before.Fenced, 2, e, "%s was not fenced before Slurm was read", n.Name)
		j.require(n.Jobs == 0, 2, e, "%s holds a job", n.Name)
		if e.Late {
			continue
		}
		j.require(!lowersCeiling || !queued.Named, 2, e, "a queued job names %s", n.Name)
		j.require(!lowersCeiling || !before.Reserved, 2, e, "%s is in someone's reservation", n.Name)
	}
}

func (j *judge) updateEnded(e sim.Event) {
	from, to := e.Update.From, e.Update.To
	if e.By == sim.ByScalerd {
		delete(j.endangered, e.Group)
		if to.Ceiling > from.Ceiling { // as a request that arrived late can
			j.outside[e.Group] = outsideChange{at: j.outside[e.Group].at}
		}
		if j.updating == e.Group {
			j.updating = ""
		}
		return
	}
	j.purse.upset()
	j.overtaken[e.Group] = true
	if from == to {
		return
	}
	// scalerd can tell an outside change only from limits that it has written
	// down, and only if it didn't ask for the same.
	delete(j.outside, e.Group)
	if saved, ok := j.saved[e.Group]; ok && saved == from && j.lastAsked[e.Group].To != to {
		j.outside[e.Group] = outsideChange{at: e.At, pinned: to.Ceiling < from.Ceiling}
	}
}

// fenceLapsed excuses an update that has outlasted its fence's lease, if scalerd
// has had no way to renew that.
func (j *judge) fenceLapsed(e sim.Event) {
	name, cause, _ := splitFence(e.Fence)
	if cause == "shrink" && (e.At.Sub(j.lastRead) > lease(cause)/4 || j.dryRun) {
		j.unguarded[name] = true
		delete(j.endangered, name)
	}
}
