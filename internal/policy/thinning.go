package policy

import (
	"cmp"
	"fmt"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

const (
	// reapTime is how long a service may take to remove a node that it doesn't
	// need. A Kubernetes cluster autoscaler waits ten minutes.
	reapTime = 15 * time.Minute
	// stopTime is how long it may take to stop the slurmd of a node that it has picked.
	stopTime = time.Minute
	// defaultSlurmdTimeout stands in where Slurm never marks a silent node.
	defaultSlurmdTimeout = 5 * time.Minute
)

// Thinning is the memory of a group whose service removes any idle node that it
// likes while there are more than the floor. All of them are fenced meanwhile.
type Thinning struct {
	On     bool      `json:"on,omitempty"`
	Floor  int       `json:"floor,omitempty"` // as last seen
	Raised time.Time `json:"raised,omitzero"`
	// Blind is when the floor fell beside nodes whose going Slurm can't show.
	Blind time.Time `json:"blind,omitzero"`
}

// settling reports whether a node that went before the floor was raised may still look well.
func (t *Thinning) settling(in Input) bool {
	return in.Now.Sub(t.Raised).Abs() < stopTime+cmp.Or(in.Slurm.Settings.SlurmdTimeout, defaultSlurmdTimeout)
}

func (g *GroupMemory) observeThinning(in Input, facts Facts, r *roll) {
	t, floor, up := &g.Joins.Thinning, facts.Cloud.Floor, r.live.Minus(in.Slurm.States.Down).Len()
	switch {
	case facts.Config.Provider.Lever() != config.LeverFloor:
		*t = Thinning{}
		return
	case g.Update != nil:
		return
	case facts.Cloud.Status == fleet.Updating:
		t.On = t.On || up > floor
		return
	case up == 0:
		*t = Thinning{}
	case floor > t.Floor && t.On:
		t.Raised = in.Now
	case floor < t.Floor && up < t.Floor:
		t.Blind = in.Now
	}
	t.Floor, t.On = floor, up > floor || t.settling(in) || in.Now.Sub(t.Blind).Abs() < reapTime
}

// wanted are the nodes, up or booting, that waiting jobs would take and no limit denies them.
func (d *decision) wanted(g *group) nodeset.Set {
	return d.demand.Filled.Union(d.gathered(g), g.held).Intersect(g.awake).Minus(g.surplus)
}

// fenceThinning takes in busy nodes too, since any job may end.
func (d *decision) fenceThinning(g *group) {
	if !g.mem.Joins.Thinning.On || g.roll == nil || g.leaving() {
		return
	}
	const why = "the service may remove any idle node of the group, or have just done so"
	f := &g.fences[causeShrink]
	f.wish(f.want.Union(g.roll.live), why)
	if f.lapsing = false; d.wanted(g).Overlaps(g.roll.live) {
		g.hold(LimitUpdate, "its nodes are fenced until the floor has held: %s", why)
	}
}

// moveFloor makes the floor the number of nodes to have. The service then ends
// only nodes with no job, but for a lowered ceiling it ends any.
func (d *decision) moveFloor(c *change) {
	g := c.group
	nodes := g.awake.Len()
	launches, why := d.launches(g)
	if launches = min(launches, g.want.Ceiling-nodes); launches > 0 {
		c.kind, c.reason = Launch, "launch "+count(launches, "node")
		c.to.Floor, g.floorReason = nodes+launches, why
		c.to.Ceiling = max(c.to.Ceiling, g.limits.Ceiling)
		return
	}
	c.to.Floor = g.limits.Floor
	kept := min(g.roll.live.Minus(d.Slurm.States.Down, g.surplus).Len(), g.Max, g.limits.Ceiling)
	switch {
	case !d.powers(g):
	case kept > c.to.Floor && !d.wanted(g).Empty():
		// Until then, a node that has gone and its replacement would both be counted.
		if !g.mem.Joins.Thinning.settling(d.Input) {
			c.to.Floor, g.floorReason = kept, "waiting jobs need nodes that the service could remove"
		}
	case g.Mode == config.ModeOn:
		c.to.Floor = max(min(c.to.Floor, nodes-d.shed(g)), g.floorAt(nodes))
		g.floorReason = fmt.Sprintf("the nodes beyond it are fenced and empty, or never came, and min is %d", g.Min)
	}
	if c.to.Ceiling < g.limits.Ceiling && (!d.powers(g) || len(g.mem.Launches.Boots) > 0 || c.to.Floor > c.to.Ceiling || !d.mayLowerCeiling(g)) {
		c.to.Ceiling = g.limits.Ceiling
	}
}

// shed counts the nodes that the floor should give up. That stops the whole
// group from taking jobs, so while any waits it is done only to keep a limit.
func (d *decision) shed(g *group) int {
	marked := g.fences[causeRemove].standing(d.Now)
	empty := marked.Intersect(g.awake).Minus(g.busy)
	switch {
	case g.roll.live.Empty():
		return g.failedOrders()
	case d.roaming || !marked.Covers(g.roll.dead): // one that has just gone may be in a marked one's place
		return 0
	case g.needed > 0 || !d.wanted(g).Empty() || g.failedOrders() < len(g.mem.Launches.Boots):
		return empty.Intersect(g.surplus).Len()
	}
	return empty.Len() + g.failedOrders()
}
