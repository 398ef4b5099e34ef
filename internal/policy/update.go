package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// removalTime is how long PCS says that nodes may take to go after an update.
const removalTime = 30 * time.Minute

// change is an update that a group could be sent next.
type change struct {
	group    *group
	to       fleet.Limits
	kind     Kind
	strategy string
	resize   *fleet.Resize
	hosts    []string // to delete
	reason   string   // for what it does besides moving limits
}

const forJobs = 3

// urgency orders changes: raises go before shrinks, and raises for jobs first.
func (c change) urgency() int {
	switch {
	case c.kind == RaiseCeiling && c.group.pressed || c.kind == Launch:
		return forJobs
	case c.kind == RaiseCeiling || c.kind == RaiseFloor || c.kind == SetStrategy:
		return 2
	}
	return 1
}

// updateClouds starts at most one update in each slot.
func (d *decision) updateClouds() {
	for service, groups := range d.byService {
		busy := service.Busy
		for _, g := range groups {
			d.followUpdate(g)
			d.fenceThinning(g)
			if d.updating(g) && !service.Parallel {
				busy = "group " + g.Name + " is being updated"
			}
		}
		var changes []change
		for _, g := range groups {
			if c, ok := d.nextChange(g); ok {
				changes = append(changes, c)
			}
		}
		// Among equals, the group that has gone longest without an update is first.
		slices.SortStableFunc(changes, func(a, b change) int {
			if a.urgency() != b.urgency() {
				return b.urgency() - a.urgency()
			}
			return a.group.mem.LastUpdate.Compare(b.group.mem.LastUpdate)
		})
		for _, c := range changes {
			obstacle := busy
			if obstacle == "" && d.updating(c.group) {
				obstacle = "the group is being updated"
			}
			if obstacle == "" {
				if d.begin(c); !service.Parallel {
					busy = "group " + c.group.Name + " is being updated"
				}
			} else if c.urgency() == forJobs {
				c.group.hold(LimitUpdate, "the cloud takes one update at a time, and %s", obstacle)
			}
		}
	}
}

// updating reports whether the group keeps its service from another update. One
// that can't be read is given up on in time, and the service is left to refuse.
func (d *decision) updating(g *group) bool {
	if flight := g.mem.Update; flight != nil {
		return g.known() || d.Now.Sub(flight.Began) < updateStuckAfter
	}
	return g.known() && g.cloud.Status == fleet.Updating || g.mem.Joins.underWay()
}

// nextChange returns as much of the group's wish as is safe to ask for now. A
// raise goes alone, so that it never waits for a fence.
func (d *decision) nextChange(g *group) (change, bool) {
	if !g.mirrored() {
		return d.nextUnmirrored(g)
	}
	strategy, _ := d.nextStrategy(g)
	if g.want == g.limits && strategy == "" || !g.known() || !managed(g.Mode) && !g.leaving() {
		return change{}, false
	}
	c := change{group: g, to: fleet.Limits{Floor: max(g.want.Floor, g.limits.Floor), Ceiling: max(g.want.Ceiling, g.limits.Ceiling)}}
	switch {
	case c.to.Ceiling > g.limits.Ceiling:
		c.kind = RaiseCeiling
	case c.to.Floor > g.limits.Floor:
		c.kind = RaiseFloor
	case strategy != "":
		c.kind, c.strategy = SetStrategy, strategy
	case !d.Slurm.Settings.Admin || d.Now.Before(g.mem.ShrinkAt):
		return change{}, false
	case g.want.Ceiling < g.limits.Ceiling && d.mayLowerCeiling(g):
		c.kind, c.to = LowerCeiling, g.want
	default:
		c.kind, c.to.Floor = LowerFloor, d.lowestFloor(g)
		if c.to.Floor >= g.limits.Floor || c.to.Floor > g.boundary {
			return change{}, false
		}
	}
	// A forgotten request that arrived after a raise would undo it, with no fence up.
	if due := d.memory.Lost.Add(requestLife); d.Now.Before(due) && (c.kind == RaiseCeiling || c.kind == RaiseFloor) {
		g.hold(LimitUpdate, "the state was lost, and an earlier run's update may arrive until %s", clock(due))
		return change{}, false
	}
	if d.Now.Before(g.mem.RetryAt) {
		g.hold(LimitUpdateFailed, "the last update failed, and the next is due at %s: %s", clock(g.mem.RetryAt), g.mem.Failure)
		return change{}, false
	}
	return c, true
}

func (d *decision) mayLowerCeiling(g *group) bool {
	risk := d.ceilingRisk(g)
	if risk == "" && !d.unused(g) {
		risk = "jobs are waiting for it"
	}
	if risk != "" && g.mem.Update == nil {
		d.note(g.Name, TopicShrinkBlocked, "its ceiling stays at %d, and not %d, while %s", g.limits.Ceiling, g.want.Ceiling, risk)
	}
	return risk == ""
}

// ceilingRisk says what could be harmed if the cloud removed some of the group's
// nodes, if anything. Slurm fails a job that requires or excludes a node that no
// longer exists, even one that runs elsewhere.
func (d *decision) ceilingRisk(g *group) string {
	names := func(job cluster.Job) bool {
		return slices.ContainsFunc(job.Request.Named, g.nodes.Has) || slices.ContainsFunc(job.Request.Excluded, g.nodes.Has)
	}
	switch {
	case !g.busy.Empty():
		return "it holds jobs, which the cloud would end"
	case g.mirrored() && g.nodes.Len() < g.limits.Ceiling:
		return "Slurm doesn't show all of its nodes"
	case g.nodes.Overlaps(d.reserved):
		return "a reservation holds one of its nodes"
	case d.roaming:
		return roamingJobs
	case d.Slurm.Unreadable > 0:
		return "a job can't be understood, and may name one of its nodes"
	case slices.ContainsFunc(d.Slurm.Pending, names) || slices.ContainsFunc(d.Slurm.Running, names):
		return "a job names or excludes one of its nodes"
	}
	return ""
}

// lowestFloor is the floor nearest to the wanted one that frees only empty nodes.
func (d *decision) lowestFloor(g *group) int {
	if g.nodes.Len() < g.limits.Ceiling || d.roaming {
		return g.limits.Floor // the floor's nodes aren't known, or can't be fenced
	}
	wanted := d.demand.Filled
	if slices.ContainsFunc(d.groups, func(g *group) bool { return g.heldBy(LimitBudget) }) {
		wanted = nil // or two groups' wide jobs could each keep what the other needs
	}
	floor, position := g.want.Floor, 0
	for node := range g.nodes.First(g.limits.Floor).All() {
		position++
		if g.busy.Has(node) || d.reserved.Has(node) || wanted.Has(node) {
			floor = max(floor, position)
		}
	}
	return floor
}

// endangered returns the nodes whose jobs an update could end.
func (d *decision) endangered(g *group, u fleet.Update) nodeset.Set {
	from, to := u.From, u.To
	switch lowers := to.Ceiling < from.Ceiling; {
	case len(u.Hosts) > 0: // a node that is woken could be put on any of them
		return g.nodes.Minus(d.Slurm.States.Up)
	case lowers && g.mirrored(), g.lever == config.LeverFloor && (lowers || to.Floor < from.Floor):
		return g.nodes.Minus(g.absent())
	case !g.mirrored():
		return nil
	}
	return g.nodes.First(from.Floor).Minus(g.nodes.First(to.Floor))
}

// begin sends an update, or first fences the nodes that it endangers.
func (d *decision) begin(c change) {
	g := c.group
	var moves []string
	if c.reason != "" {
		moves = append(moves, c.reason)
	}
	if c.to.Ceiling != g.limits.Ceiling {
		moves = append(moves, describeMove("ceiling", g.limits.Ceiling, c.to.Ceiling, g.ceilingReason))
	}
	if c.to.Floor != g.limits.Floor {
		moves = append(moves, describeMove("floor", g.limits.Floor, c.to.Floor, cmp.Or(g.floorReason, "the ceiling or the budget allows no more")))
	}
	if c.strategy != "" {
		_, why := d.nextStrategy(g)
		moves = append(moves, why)
	}
	reason := strings.Join(moves, "; ")

	f := &g.fences[causeShrink]
	endangered := d.endangered(g, fleet.Update{From: g.limits, To: c.to, Hosts: c.hosts})
	f.wish(endangered.Union(f.want), reason) // an earlier update's nodes may be yet to go
	if !f.standing(d.Now).Covers(endangered) {
		return
	}
	token := sha256.Sum256(fmt.Append(nil, g.Name, d.Now.UnixNano(), g.limits, c.to))
	g.updated = true
	d.act(Action{
		Group: g.Name, Kind: c.kind, Reason: reason,
		Update: &fleet.Update{
			Group: g.Name, From: g.limits, To: c.to, Strategy: c.strategy, Token: fmt.Sprintf("scalerd-%x", token[:16]),
			Resize: c.resize, Hosts: c.hosts, Protect: c.kind == Protect,
		},
		opened:       max(0, c.to.Ceiling-max(g.limits.Ceiling, g.BaseMax)),
		afterFailure: g.cloud.Status == fleet.Failed,
	})
}

// followUpdate keeps the fence of a lowering update standing, and repeats an
// update whose fate is unknown.
func (d *decision) followUpdate(g *group) {
	f := &g.fences[causeShrink]
	flight := g.mem.Update
	if flight == nil {
		switch {
		case g.cloud.Status == fleet.Updating || !g.mem.Settled:
			// With the state lost, the fence is the only sign of such an update.
			f.wish(f.nodes(), "a lowering update may be in flight")
			f.lapsing = !g.known()
		case d.Now.Sub(g.mem.Inherited) < requestLife:
			f.wish(f.nodes(), "an earlier run's lowering update may still arrive")
		case g.nodes.Minus(g.absent()).Len() > g.limits.Ceiling && d.Now.Sub(g.mem.Lowered) < removalTime:
			// All of them, even if the fence lapsed while scalerd was away.
			f.wish(g.nodes.Minus(g.absent()), "the cloud has yet to remove the nodes above its ceiling")
		}
		return
	}
	endangered := d.endangered(g, flight.Update)
	f.wish(endangered.Union(f.nodes()), flight.Reason)

	if !flight.dueAgain(d.Now) || !g.known() || flight.lags(g.cloud) || g.limits != flight.From || !d.stillWants(g, flight) {
		return
	}
	if strategy, _ := d.nextStrategy(g); flight.Strategy != "" && flight.Strategy != strategy {
		return
	}
	if d.overdrawn && (flight.To.Ceiling > flight.From.Ceiling || flight.To.Floor > flight.From.Floor) {
		return
	}
	// Such a service spares busy nodes under a lower floor, and a lower ceiling has its own check.
	safe := f.standing(d.Now).Covers(endangered) && (g.lever == config.LeverFloor || !endangered.Overlaps(g.busy))
	if safe && (flight.To.Ceiling >= flight.From.Ceiling || !g.mirrored() && g.lever != config.LeverFloor || d.ceilingRisk(g) == "") {
		update := flight.Update
		d.act(Action{Group: g.Name, Kind: flight.Kind, Update: &update, Reason: flight.Reason + " (again, as no reply came)"})
	}
}

// stillWants reports whether limits that were chosen earlier, perhaps under
// another policy, lie on the way to those that the group should have now.
func (d *decision) stillWants(g *group, flight *Flight) bool {
	if !managed(g.Mode) && !g.leaving() {
		return false
	}
	if !g.mirrored() {
		return d.stillAllows(g, flight)
	}
	want, to := g.want, flight.To
	// Jobs come and go, so any ceiling that they could call for will do.
	switch {
	case !managed(g.Mode) || d.ceilingIsFixed(g):
	case to.Ceiling > g.limits.Ceiling:
		want.Ceiling = g.Max
	case g.Mode == config.ModeOn:
		want.Ceiling = g.BaseMax
	}
	between := func(from, to, want int) bool { return min(from, want) <= to && to <= max(from, want) }
	return between(g.limits.Floor, to.Floor, want.Floor) && between(g.limits.Ceiling, to.Ceiling, want.Ceiling)
}
