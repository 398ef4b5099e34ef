package policy

import (
	"fmt"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/nodeset"
)

const (
	defaultIdleAfter = 10 * time.Minute
	// Where idle_after is Slurm's own SuspendTime, Slurm gets this long to act
	// first, which saves a fence.
	suspendGrace = 30 * time.Second
)

// retireIdle fences the nodes that should go, and powers down those that were
// already fenced when they were seen empty.
func (d *decision) retireIdle(g *group) {
	if g.Mode != config.ModeOn || !d.powers(g) {
		return
	}
	states := &d.Slurm.States
	idle := g.awake.Minus(states.Booting, g.busy, g.broken, states.Exempt, d.reserved, g.floorNodes())
	if idle.Empty() {
		return
	}
	f, least := g.idleFence(), g.want.Floor
	if !g.mirrored() && g.lever != config.LeverSize {
		least = g.Min // such a floor follows the nodes
	}
	most := min(
		g.awake.Minus(g.broken, g.stalled).Len()-least,
		g.ShrinkStep.Of(g.boundary)-g.mem.Stopped.inLastMinute(d.Now))
	surplus := idle.Intersect(g.surplus)
	going, reason := pick(most, surplus.Intersect(f.nodes()), surplus), g.surplusReason

	due := d.overdue(g, idle.Intersect(g.free).Minus(surplus))
	most = min(most-going.Len(), d.spareUp(g).Minus(going).Len()-g.spares.keep)
	if due = pick(most, due.Intersect(f.nodes()), due.Intersect(g.expiring), due); !due.Empty() {
		going, reason = going.Union(due), fmt.Sprintf("idle for %s", span(d.idleAfter(g, due)))
		if g.spares.learned {
			reason = g.whyUnwanted()
		}
	}
	d.remove(g, going, reason)
}

// gathered are the nodes that a wide job would take once the rest have come.
func (d *decision) gathered(g *group) nodeset.Set {
	var nodes nodeset.Set
	for i := range d.demand.Claims {
		if claim := &d.demand.Claims[i]; !claim.Overflow {
			for _, node := range claim.Beside {
				nodes.Add(node)
			}
		}
	}
	return nodes.Intersect(g.nodes)
}

// overdue returns those of the nodes that have been idle for long enough.
func (d *decision) overdue(g *group, idle nodeset.Set) nodeset.Set {
	if g.spares.learned {
		return idle
	}
	due := idle.Intersect(g.idleFence().nodes())
	after := d.idleAfter(g, idle)
	if g.IdleAfter == 0 && d.suspendTime(idle) > 0 {
		after += suspendGrace
	}
	since := d.Now.Add(-after)
	for node := range idle.All() {
		if last := d.Slurm.Nodes[node].LastBusy; !last.IsZero() && !last.After(since) {
			due.Add(node)
		}
	}
	return due
}

func (d *decision) idleAfter(g *group, nodes nodeset.Set) time.Duration {
	if g.IdleAfter > 0 {
		return g.IdleAfter
	}
	if suspend := d.suspendTime(nodes); suspend > 0 {
		return suspend
	}
	return defaultIdleAfter
}

// suspendTime is Slurm's SuspendTime for the nodes, which are taken to share
// one, or 0 if it never powers them down.
func (d *decision) suspendTime(nodes nodeset.Set) time.Duration {
	for node := range nodes.All() {
		return d.Slurm.Nodes[node].SuspendTime
	}
	return 0
}
