package policy

import (
	"errors"
	"fmt"
	"strings"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// mirrored reports whether Slurm lists as many nodes as the cloud's ceiling, and
// the cloud keeps the floor's up.
func (g *group) mirrored() bool { return g.cloud != nil && g.lever == config.LeverLimits }

// cannotLaunch says what keeps a group whose nodes join from asking for more,
// if that may last.
func (d *decision) cannotLaunch(g *group) (why Hold, blocked bool) {
	switch {
	case g.roll == nil:
		return Hold{}, false
	case !g.known():
		return Hold{LimitCloud, fmt.Sprintf("the group can't be read: %v", g.cloud.Err)}, true
	case g.cloud.Status == fleet.Unavailable:
		return Hold{LimitCloud, "the group takes no update now: " + g.cloud.Detail}, true
	case g.lever == config.LeverFloor && d.respectsManual(g):
		return Hold{LimitManual, "someone else changed the floor, by which nodes are launched"}, true
	case g.mem.Failed == Launch && g.mem.Failures > 1 && d.Now.Before(g.mem.RetryAt):
		return Hold{LimitUpdateFailed, "no launch can be asked for: " + g.mem.Failure}, true
	}
	return Hold{}, false
}

// launches counts the ghosts that every limit has let through, and says what
// they are for. A job gets all of its own or none.
func (d *decision) launches(g *group) (int, string) {
	if !d.powers(g) {
		return 0, ""
	}
	var nodes nodeset.Set
	var reasons []string
	add := func(more nodeset.Set, reason string) {
		if more = more.Intersect(d.Slurm.States.Off).Intersect(g.nodes).Minus(nodes); !more.Empty() {
			nodes, reasons = nodes.Union(more), append(reasons, reason)
		}
	}
	if !g.picked.Empty() {
		add(d.openPicks(), "waiting jobs need them")
	}
	for _, w := range g.wakes {
		add(w.nodes, w.reason)
	}
	return nodes.Len(), strings.Join(reasons, ", and ")
}

// spokenFor are the nodes to which Slurm would have bound a job by now, had it
// launched them. The budget leaves them alone, or no wide job would ever gather.
func (d *decision) spokenFor(g *group) nodeset.Set {
	if g.roll == nil {
		return nil
	}
	nodes := d.demand.Filled.Minus(g.busy, g.fences[causeBudget].nodes())
	for i := range d.demand.Claims {
		for _, node := range d.demand.Claims[i].Beside {
			nodes.Remove(node)
		}
	}
	return nodes
}

// unreadLaunches counts the launches in flight that have no ghost yet, because
// the group hasn't been read since they were asked for.
func (g *group) unreadLaunches() int {
	flight := g.mem.Update
	if g.roll == nil || g.known() || flight == nil {
		return 0
	}
	size := flight.To.Floor
	if flight.Resize != nil {
		size = flight.Resize.To
	}
	return max(0, size-g.awake.Len())
}

// awaitsFirstRead reports whether the group may have launches that nothing shows yet.
func (g *group) awaitsFirstRead() bool { return g.roll != nil && errors.Is(g.cloud.Err, ErrNotRead) }

// failedOrders counts the launches that have no instance and are given up on.
func (g *group) failedOrders() (n int) {
	for _, boot := range g.mem.Launches.Boots {
		if boot.Unfilled && boot.Overdue {
			n++
		}
	}
	return n
}

// nextUnmirrored is nextChange for a group whose limits alone start and end no job.
func (d *decision) nextUnmirrored(g *group) (change, bool) {
	if !g.known() || g.inMaintenance() || g.cloud.Status == fleet.Unavailable || !managed(g.Mode) && !g.leaving() {
		return change{}, false
	}
	c := change{group: g, to: g.want}
	switch {
	case g.leaving():
	case g.lever == config.LeverSize:
		d.moveSize(&c)
	case d.respectsManual(g):
	case g.lever == config.LeverFloor:
		d.moveFloor(&c)
	default:
		d.moveHosts(&c)
	}
	if c.to != g.limits {
		c.to = g.cloud.Range.Fit(c.to)
	}
	if g.lever != config.LeverSize {
		g.want = c.to
	}
	strategy, _ := d.nextStrategy(g)
	waiting := d.Now.Before(g.mem.RetryAt)
	switch {
	case g.cloud.Exposed != "" && managed(g.Mode) && !waiting && (g.mem.Failed != Protect || c.kind != Launch):
		// It goes alone, so that a refusal holds up nothing else.
		c = change{group: g, to: g.limits, kind: Protect, reason: "only scalerd may choose which instance goes, and now " + g.cloud.Exposed}
	case c.kind != "":
	case c.to.Ceiling > g.limits.Ceiling:
		c.kind = RaiseCeiling
	case c.to.Floor > g.limits.Floor:
		c.kind = RaiseFloor
	case c.to.Ceiling < g.limits.Ceiling:
		c.kind = LowerCeiling
	case c.to.Floor < g.limits.Floor:
		c.kind = LowerFloor
	case strategy != "":
		c.kind, c.strategy = SetStrategy, strategy
	case d.mayDeleteHosts(g):
		c.kind, c.hosts = DeleteHosts, g.cloud.Vacant
		c.reason = "delete " + count(len(c.hosts), "empty host") + " above the floor"
	default:
		return change{}, false
	}
	if waiting && (c.kind != Launch || g.mem.Failed == Launch) {
		g.hold(LimitUpdateFailed, "the last update failed, and the next is due at %s: %s", clock(g.mem.RetryAt), g.mem.Failure)
		return change{}, false
	}
	return c, true
}

// stillAllows is stillWants for such a group: any move inside the boundaries will do.
func (d *decision) stillAllows(g *group, flight *Flight) bool {
	least, most := g.Min, g.cloud.Range.Fit(fleet.Limits{Ceiling: g.Max}).Ceiling
	inside := func(from, to int) bool {
		return to <= max(from, most) && (to >= from || to >= least && g.Mode == config.ModeOn)
	}
	if r := flight.Resize; r != nil && (r.To > max(r.From, g.Max) || r.To < min(r.From, g.cloud.Live())) {
		return false
	}
	if flight.Kind == Launch && (d.overdrawn || g.closed()) {
		return false
	}
	if len(flight.Hosts) > 0 {
		return d.mayDeleteHosts(g)
	}
	return managed(g.Mode) && inside(flight.From.Floor, flight.To.Floor) && inside(flight.From.Ceiling, flight.To.Ceiling) &&
		(flight.Resize != nil || g.lever != config.LeverSize || flight.To.Floor <= g.cloud.Size && g.cloud.Size <= flight.To.Ceiling)
}

// floorAt is the wanted floor, as far as a group of that size has reached it. A
// floor that rose any further would launch nodes that no limit had let through.
func (g *group) floorAt(size int) int { return min(g.want.Floor, max(g.limits.Floor, size)) }

// moveSize raises the size for launches, or calls off those that have failed.
// The limits never cross it.
func (d *decision) moveSize(c *change) {
	g := c.group
	from := g.cloud.Size
	// Someone may have lowered the size under instances that are protected.
	size := max(from, g.cloud.Live())
	launches, why := d.launches(g)
	launches = min(launches, g.cloud.Range.Fit(g.want).Ceiling-size)
	least := max(g.cloud.Live(), g.floorAt(size), size-g.failedOrders())
	switch {
	case launches > 0:
		size += launches
		c.kind, c.reason = Launch, describeMove("size", from, size, why)
	case least < from && g.cloud.Exposed == "" && d.powers(g):
		size = least
		c.kind, c.reason = CallOff, describeMove("size", from, size, "the cloud has no instance for them: "+g.mem.Launches.Cause)
	}
	if c.to.Floor = g.floorAt(size); c.kind != "" {
		c.resize = &fleet.Resize{From: from, To: size}
	} else if c.to.Floor > from {
		c.resize = &fleet.Resize{From: from, To: c.to.Floor}
	}
	if c.to.Ceiling < size {
		c.to.Ceiling = g.limits.Ceiling
	}
}

// hosted is how many nodes the group needs hosts for.
func (d *decision) hosted(g *group) int {
	nodes := g.powered.Union(g.picked.Minus(g.fences[causeBudget].want), g.waking()).Len()
	if !g.closed() {
		nodes = max(nodes, g.powered.Len()+g.missingSpares(g.spares.boot)+g.coming)
	}
	return max(g.want.Floor, min(nodes, g.Max))
}

// hostRoom is how many nodes Slurm may wake. Where the service adds no host of
// its own accord, that is as many as fit on the hosts that are there and will stay.
func (d *decision) hostRoom(g *group) int {
	r := g.cloud.Range
	if r.Most == 0 || r.Least.Ceiling < r.Most {
		return g.limits.Ceiling
	}
	room := min(g.limits.Floor, r.Fit(fleet.Limits{Floor: d.hosted(g)}).Floor)
	if flight := g.mem.Update; flight != nil {
		room = min(room, flight.To.Floor)
	}
	return room
}

// moveHosts has the floor follow the nodes, so that their hosts are there first.
func (d *decision) moveHosts(c *change) {
	g := c.group
	if d.ceilingIsFixed(g) {
		c.to.Floor = min(d.hosted(g), c.to.Ceiling)
	} else {
		c.to.Floor = d.hosted(g)
	}
	g.floorReason = fmt.Sprintf("hosts are needed for %s", count(c.to.Floor, "node"))
	if f := &g.fences[causeMax]; !d.Slurm.Settings.Admin || !f.standing(d.Now).Covers(f.want) {
		c.to = fleet.Limits{Floor: max(c.to.Floor, g.limits.Floor), Ceiling: max(c.to.Ceiling, g.limits.Ceiling)}
	}
}

// mayDeleteHosts waits for the nodes that are coming, whose VMs may have no host yet.
func (d *decision) mayDeleteHosts(g *group) bool {
	return len(g.cloud.Vacant) > 0 && g.Mode == config.ModeOn && d.steered(g) && !d.respectsManual(g) && !d.roaming &&
		g.picked.Minus(g.fences[causeBudget].want).Union(g.waking()).Empty() && !g.awake.Overlaps(d.Slurm.States.Booting)
}
