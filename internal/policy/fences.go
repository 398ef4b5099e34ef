package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// cause is why a fence stands. A group has at most one fence for each.
type cause int

const (
	causeMax cause = iota
	causeShrink
	causeIdle
	causeBudget
	causePool
	causeBackoff
	causeTrial
	causeRemove
	causeLate // last, since it yields to all the others
	causes
)

// How long each kind of fence outlives scalerd.
const (
	steeringLease = 10 * time.Minute
	shrinkLease   = 2 * time.Hour
	capLease      = 30 * 24 * time.Hour
)

var causeTerms = [causes]struct {
	name   string
	lease  time.Duration
	lifted string // why nodes leave the fence
}{
	causeMax:     {"max", capLease, "they are within the group's limit"},
	causeShrink:  {"shrink", shrinkLease, "no lowering update is due or in flight"},
	causeIdle:    {"idle", steeringLease, "they have gone, or are wanted again"},
	causeBudget:  {"budget", capLease, "the budget has room for them"},
	causePool:    {"pool", steeringLease, "they are up, or the pool calls for them"},
	causeBackoff: {"backoff", steeringLease, "launches may be tried"},
	causeTrial:   {"trial", steeringLease, "the trial is over"},
	causeRemove:  {"remove", capLease, "they are retired, or are wanted again"},
	causeLate:    {"late", steeringLease, "they are up, or binding is early"},
}

// fence is one reservation: as Slurm has it, and as it should be.
type fence struct {
	cause   cause
	have    *cluster.Reservation
	want    nodeset.Set
	reason  string
	opening string // why nodes leave it, if there is more to say than its cause does
	// lapsing leaves the lease to run out.
	lapsing bool
}

func (f *fence) wish(nodes nodeset.Set, reason string) { f.want, f.reason = nodes, reason }

func (f *fence) nodes() nodeset.Set {
	if f.have == nil {
		return nil
	}
	return f.have.Nodes
}

// renewAt is what is left of the lease when it is renewed. A shrink's guards
// jobs, so it allows for this host's clock being behind the controller's.
func (f *fence) renewAt() time.Duration {
	if f.cause == causeShrink {
		return shrinkLease * 3 / 4
	}
	return causeTerms[f.cause].lease / 2
}

// standing returns the nodes that the fence held before Slurm's nodes and jobs
// were read, and will hold for long enough to act on that.
func (f *fence) standing(now time.Time) nodeset.Set {
	if f.have == nil || !f.have.Active || f.have.End.Sub(now) < causeTerms[f.cause].lease/4 {
		return nil
	}
	return f.have.Nodes
}

func (g *group) fencedByAny() nodeset.Set {
	var nodes nodeset.Set
	for i := range g.fences {
		if have := g.fences[i].have; have != nil {
			nodes = nodes.Union(have.Nodes)
		}
	}
	return nodes
}

func fenceName(group string, c cause) string {
	return cluster.FencePrefix + group + "-" + causeTerms[c].name
}

// ShrinkFence names the fence that guards a group's lowering update.
func ShrinkFence(group string) string { return fenceName(group, causeShrink) }

// LeaseOf returns how long a fence lasts, or 0 for any other reservation.
func LeaseOf(reservation string) time.Duration {
	_, name, _ := splitFenceName(reservation)
	for _, terms := range causeTerms {
		if terms.name == name {
			return terms.lease
		}
	}
	return 0
}

// FenceGroup returns the group that a reservation fences, if it is a fence.
func FenceGroup(reservation string) (group string, ok bool) {
	group, _, ok = splitFenceName(reservation)
	return group, ok
}

func splitFenceName(reservation string) (group, cause string, ok bool) {
	rest, ok := strings.CutPrefix(reservation, cluster.FencePrefix)
	dash := strings.LastIndexByte(rest, '-')
	if !ok || dash < 0 {
		return "", "", false
	}
	return rest[:dash], rest[dash+1:], true
}

// sortReservations gives each group its fences, and notes other people's.
func (d *decision) sortReservations() {
	for _, g := range d.groups {
		for c := range causes {
			g.fences[c].cause = c
		}
	}
	for i := range d.Slurm.Reservations {
		r := &d.Slurm.Reservations[i]
		if !cluster.IsFence(r.Name) {
			d.reserved = d.reserved.Union(r.Nodes)
			if r.Active {
				d.inUseByOthers = d.inUseByOthers.Union(r.Nodes)
			}
			if r.Roams {
				d.roaming = true
			}
		} else if f := d.findFence(r.Name); f != nil {
			f.have = r
		} else {
			d.note("", TopicStrayFence, "reservation %s belongs to no group of the policy; lift it with: scontrol delete reservationname=%[1]s", r.Name)
		}
	}
}

func (d *decision) findFence(reservation string) *fence {
	name, cause, _ := splitFenceName(reservation)
	for _, g := range d.groups {
		for c := range causes {
			if g.Name == name && causeTerms[c].name == cause {
				return &g.fences[c]
			}
		}
	}
	return nil
}

// moveFences turns the difference between the fences that stand and those that
// should into actions.
func (d *decision) moveFences() {
	for _, g := range d.groups {
		if !g.inCustody || !d.Slurm.Settings.Admin || g.inMaintenance() && !g.leaving() || g.mem.Removed && d.heirIsClosing(g) {
			continue
		}
		for c := range causes {
			// A window that turns scalerd off leaves the caps standing.
			if !g.paused || causeTerms[c].lease != capLease {
				d.moveFence(g, &g.fences[c])
			}
		}
	}
}

// heirIsClosing reports whether a group that has taken over some of the fenced
// nodes, as by a new name, has yet to put up its own fences.
func (d *decision) heirIsClosing(removed *group) bool {
	fenced := removed.fencedByAny()
	return slices.ContainsFunc(d.groups, func(g *group) bool {
		return g != removed && d.steered(g) && g.nodes.Overlaps(fenced) &&
			slices.ContainsFunc(g.fences[:], func(f fence) bool { return !f.nodes().Covers(f.want) })
	})
}

func (d *decision) moveFence(g *group, f *fence) {
	if f.have == nil && f.want.Empty() {
		return
	}
	terms := causeTerms[f.cause]
	action := Action{Group: g.Name, Kind: Fence, Reason: f.reason}
	nodes := f.want
	switch {
	case f.have == nil:
	case !f.have.Active && !f.have.End.After(d.Now):
		// Slurm won't change a reservation that has ended, or reuse its name.
		action.Kind, action.Reason, nodes = Unfence, "its lease ran out", nil
	case !f.have.Nodes.Covers(f.want):
		// Nodes leave by an action of their own, which waits for every fence to close.
		nodes = f.want.Union(f.have.Nodes)
	case f.want.Empty() || !f.want.Covers(f.have.Nodes):
		action.Kind, action.Reason = Unfence, count(f.have.Nodes.Minus(f.want).Len(), "node")+" opened: "+cmp.Or(f.opening, terms.lifted)
		if g.leaving() {
			action.Reason = "scalerd no longer manages the group"
		}
	case f.have.End.Sub(d.Now) < f.renewAt() && !f.lapsing:
		action.Kind = Renew
	default:
		return
	}
	if action.Kind == Fence && f.opening != "" && !f.want.Covers(f.nodes()) {
		action.Reason += "; others opened: " + f.opening
	}
	action.Nodes = d.Slurm.Names(nodes)
	action.Lease = &Lease{
		Name:   fenceName(g.Name, f.cause),
		Until:  d.Now.Add(terms.lease),
		Exists: f.have != nil,
	}
	d.act(action)
}

func (d *decision) act(action Action) { d.plan.Actions = append(d.plan.Actions, action) }

// sortActions closes before it opens, and opens before it wakes.
func sortActions(actions []Action) {
	rank := func(a Action) int {
		switch a.Kind {
		case Fence, Renew:
			return 0
		case Unfence:
			return 2
		case PowerUp, Expedite:
			return 3
		}
		return 1
	}
	slices.SortStableFunc(actions, func(a, b Action) int { return cmp.Compare(rank(a), rank(b)) })
}
