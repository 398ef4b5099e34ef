package policy

import (
	"fmt"
	"slices"

	"scalerd/internal/nodeset"
)

// wake is a wish to power nodes up ahead of any job.
type wake struct {
	nodes  nodeset.Set
	reason string
	floor  bool // it holds min, and so comes before jobs under a budget
	trial  bool
}

// wakeable are the off nodes that may be powered up, and aren't spoken for.
func (d *decision) wakeable(g *group) nodeset.Set {
	ceiling := &g.fences[causeMax]
	return g.nodes.Minus(g.powered, g.broken, g.picked, g.waking(), g.floorNodes(), d.reserved, ceiling.want, ceiling.nodes())
}

func (g *group) waking() nodeset.Set {
	var nodes nodeset.Set
	for _, w := range g.wakes {
		nodes = nodes.Union(w.nodes)
	}
	return nodes
}

// chooseWakes picks the nodes to power up for min, for what lies ahead, and as spares.
func (d *decision) chooseWakes(g *group) {
	if !d.powers(g) || g.closed() || g.fences[causeShrink].have != nil {
		return
	}
	floor := 0
	if !g.mirrored() {
		floor = g.Min - g.awake.Minus(g.broken, g.stalled).Len()
	}
	ahead := g.ahead.Minus(g.powered, g.broken, g.fences[causeMax].want, g.fences[causeMax].nodes())
	missing := g.missingSpares(g.spares.boot)
	standIn := g.health == Probing && g.hasFallback() && slices.ContainsFunc(g.pool.groups[g.rank+1:], func(g *group) bool { return g.mem.FellBack })
	if floor <= 0 && ahead.Empty() && missing == 0 && !standIn && !d.lateAwaitsTrial(g) {
		return
	}
	add := func(w wake) {
		if !w.nodes.Empty() {
			g.wakes = append(g.wakes, w)
		}
	}
	switch {
	case g.health == Probing:
		if g.inProgress > 0 || !g.picked.Empty() {
			break
		}
		if !d.canWake(g) {
			d.tryWaking(g)
		} else {
			add(wake{nodes: d.wakeable(g).First(1), floor: floor > 0, reason: "the back-off is over, and one node tries whether launches work again"})
		}
	case !d.canWake(g):
		d.tryWaking(g)
	default:
		if floor > 0 {
			add(wake{nodes: d.wakeable(g).First(floor), floor: true, reason: fmt.Sprintf("min is %d%s", g.Min, g.during())})
		}
		missing -= g.waking().Len()
		add(wake{nodes: ahead.Minus(g.waking()), reason: "a job's begin time or a reservation is near"})
		if missing > 0 {
			add(wake{nodes: d.wakeable(g).First(missing), reason: g.spares.reason})
		}
	}
}

// powerUp wakes the nodes that every limit has let through.
func (d *decision) powerUp(g *group) {
	if g.roll != nil {
		return // its wakes are launches
	}
	trial := d.trialNode(g)
	for _, w := range g.wakes {
		if w.nodes.Empty() {
			continue
		}
		if w.trial {
			trial = w.nodes
		}
		d.act(Action{Group: g.Name, Kind: PowerUp, Nodes: d.Slurm.Names(w.nodes), Reason: w.reason, trial: w.trial})
	}
	if !trial.Empty() && d.steered(g) {
		g.fences[causeTrial].wish(trial, "no job may wait for a node that the cloud might not launch")
	}
}
