package policy

import (
	"fmt"
	"time"

	"scalerd/internal/nodeset"
)

// untimedBoot stands for the boot time until one has been measured.
const untimedBoot = 5 * time.Minute

// spares says how many nodes a group should have up with no job.
type spares struct {
	boot   int // wake nodes until there are so many
	keep   int // power none down while there are no more than so many
	reason string
	// learned spares beyond keep go at once, and not after idle_after.
	learned bool
}

// lead is how long ahead a node must be woken to be ready in time.
func (d *decision) lead(g *GroupMemory) time.Duration {
	if g.Launches.BootTime == 0 {
		return untimedBoot
	}
	// Slurm may take ten seconds to act on power_up.
	return g.Launches.BootTime*5/4 + 2*d.Policy.Daemon.Interval + 10*time.Second
}

// wishSpares counts the spares that the group has and should have.
func (d *decision) wishSpares(g *group) {
	if g.Warm > 0 {
		g.spares = spares{boot: g.Warm, keep: g.Warm, reason: fmt.Sprintf("warm is %d%s", g.Warm, g.during())}
	}
	g.free = g.awake.Minus(g.busy, g.broken, g.stalled, g.held, d.demand.Filled, d.gathered(g), d.inUseByOthers)
	if d.learnSpares(g); g.spares.boot == 0 {
		return
	}
	// Slurm powers a spare down at SuspendTime, so the next is woken ahead of that.
	if suspend := d.suspendTime(g.nodes); suspend > 2*g.lead {
		for node := range g.free.Minus(d.Slurm.States.Booting, d.Slurm.States.Exempt, g.floorNodes()).All() {
			if last := d.Slurm.Nodes[node].LastBusy; !last.IsZero() && d.Now.Sub(last) >= suspend-g.lead {
				g.expiring.Add(node)
			}
		}
	}
}

// missingSpares is how many nodes must be woken to have so many spares.
func (g *group) missingSpares(want int) int {
	return max(0, want-g.free.Len()+g.expiring.Len())
}

// during names the schedule's window, if one is in force.
func (g *group) during() string {
	if g.window == "" {
		return ""
	}
	return " for " + g.window
}

// floorForSpares is the floor that keeps enough nodes up with no job, where the
// cloud ignores power_up.
func (d *decision) floorForSpares(g *group) int {
	if !g.mirrored() || g.mem.Trial.Verdict != Ignored || !d.steered(g) || d.exhausted {
		return 0
	}
	floor, missing := 0, g.Warm+g.ahead.Union(g.held).Len()
	for node := range g.nodes.All() {
		if missing == 0 {
			break
		}
		if floor++; !g.busy.Has(node) && !g.broken.Has(node) {
			missing--
		}
	}
	if g.health == Probing && g.busy.Covers(g.floorNodes()) {
		floor = min(floor, g.limits.Floor+1) // its next node is the probe
	} else if g.health != Healthy {
		floor = min(floor, g.limits.Floor)
	}
	// An update takes minutes, so the floor doesn't follow every job down.
	if floor > 0 && d.Now.Sub(g.mem.LastUpdate) < d.idleAfter(g, g.nodes) {
		floor = max(floor, g.limits.Floor)
	}
	return min(floor, g.Max)
}

// spareUp are the spares that a job could start on now.
func (d *decision) spareUp(g *group) nodeset.Set { return g.free.Minus(d.Slurm.States.Booting) }
