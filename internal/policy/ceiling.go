package policy

import (
	"fmt"

	"scalerd/internal/nodeset"
)

// holdCeiling fences the nodes that the group has beyond its limit. That is the
// only ceiling of a group with no cloud, and it holds any other to a max that
// was lowered while the group is in use.
func (d *decision) holdCeiling(g *group) {
	if !d.steered(g) {
		return
	}
	limit := g.Max
	switch {
	case g.cloud == nil:
		limit = g.want.Ceiling
		d.moveOwnCeiling(g)
	case !g.known():
	case g.roll != nil:
		limit = min(limit, g.want.Ceiling)
	case !g.mirrored():
		limit = min(limit, d.hostRoom(g))
	default:
		// Slurm may list nodes for a while after the cloud has dropped them.
		limit = min(limit, g.reach())
	}
	if g.nodes.Len() <= limit {
		return
	}
	f := &g.fences[causeMax]
	open := g.nodes.Minus(f.nodes())
	sound := g.nodes.Minus(g.broken)
	filled := g.awake.Intersect(d.demand.Filled)
	free := sound.Minus(d.reserved)
	floor := g.floorNodes()
	keep := pick(limit,
		// A floor above the limit can't fall while a job waits for one of its last nodes.
		floor.Intersect(g.busy), floor.Intersect(d.namedByWaitingJobs()), floor,
		g.busy.Intersect(open), g.busy, filled.Intersect(open), filled,
		g.awake.Intersect(open), g.awake, g.powered.Intersect(open), g.powered,
		g.picked.Intersect(open), g.picked, g.ahead,
		free.Intersect(open), free, sound, open)
	f.wish(g.nodes.Minus(keep), fmt.Sprintf("the group may have %s", count(limit, "node")))
	g.dismiss(f.want, "the group has more nodes up than its limit")
	// Slurm can wake a node until it is fenced, so a node opens in another's
	// place only on a later read.
	if !f.standing(d.Now).Covers(f.want.Minus(g.absent())) {
		f.want = f.want.Union(f.nodes().Intersect(g.nodes))
	}
}

func (d *decision) namedByWaitingJobs() (nodes nodeset.Set) {
	for i := range d.Slurm.Pending {
		for _, node := range d.Slurm.Pending[i].Request.Named {
			nodes.Add(node)
		}
	}
	return nodes
}

// moveOwnCeiling gives a ceiling that exists only as a fence its own action.
func (d *decision) moveOwnCeiling(g *group) {
	if g.want.Ceiling == g.limits.Ceiling {
		return
	}
	action := Action{Group: g.Name, Kind: RaiseCeiling, Reason: describeMove("ceiling", g.limits.Ceiling, g.want.Ceiling, g.ceilingReason)}
	if g.want.Ceiling < g.limits.Ceiling {
		action.Kind = LowerCeiling
	} else {
		action.opened = g.want.Ceiling - g.limits.Ceiling
	}
	if g.want.Ceiling > g.BaseMax {
		action.ceiling = g.want.Ceiling
	}
	d.act(action)
}

func describeMove(limit string, from, to int, why string) string {
	return fmt.Sprintf("%s %d to %d: %s", limit, from, to, why)
}
