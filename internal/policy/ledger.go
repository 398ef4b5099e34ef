package policy

import (
	"slices"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// ledger divides the caps between groups. It keeps two balances: what can be
// opened now, and what can once the nodes that are going have gone.
type ledger struct {
	*decision
	accounts  []*account // of the groups that scalerd steers
	byGroup   []*account // nil for any other
	limit     cost
	committed cost
	now       cost
	later     cost
	earmarked cost // for jobs that something else holds, so that no spare gets in their way
	tight     bool // some of the later balance is promised, or it is overdrawn
}

// account is one group's part in a ledger.
type account struct {
	*group
	unpriced  bool
	committed nodeset.Set // paid for whatever is fenced
	arriving  int         // nodes that a raise will add unfenced, and that no job has claimed
	removable nodeset.Set
	unwanted  nodeset.Set // of those, the ones that no job holds or waits for
	inUse     int         // nodes that count toward its share
	// The most nodes that it can give up, and how many of those nobody would miss.
	canGive, canSpare int

	funded    nodeset.Set // off nodes that may be open
	raise     int
	floor     int
	giving    int // nodes to give up
	closed    nodeset.Set
	gathering bool
	launching bool // nodes are being opened for its jobs
	short     bool
}

func (d *decision) newLedger() *ledger {
	l := &ledger{decision: d, limit: capOf(d.Policy.Budget), byGroup: make([]*account, len(d.groups))}
	var passing cost
	for i, g := range d.groups {
		committed, arriving := g.powered.Union(g.floorNodes()), 0
		if g.mirrored() {
			reach := g.reach()
			if g.cloud.Status == fleet.Updating && g.mem.Update == nil {
				reach = max(reach, g.Max) // nothing says where that update leads
			}
			arriving = max(0, reach-g.nodes.Len())
		}
		switch {
		case g.paused && g.roll == nil:
			committed = committed.Union(g.nodes.Minus(g.fences[causeBudget].nodes()))
		case !d.steered(g):
			arriving = 0
		default:
			a := &account{group: g, unpriced: d.unpriced(g), committed: committed, arriving: arriving}
			a.removable = g.awake.Minus(g.floorNodes(), g.broken, g.stalled, d.Slurm.States.Exempt, d.reserved)
			a.removable = a.removable.Minus(d.spokenFor(g))
			a.unwanted = a.removable.Minus(g.busy, d.demand.Filled, d.gathered(g))
			a.canGive, a.canSpare = min(a.removable.Len(), g.awake.Len()-g.Min), a.unwanted.Len()
			a.inUse = g.awake.Len() - a.canSpare
			l.accounts, l.byGroup[i] = append(l.accounts, a), a
			passing = passing.plus(g.each.times(arriving + g.powered.Minus(g.awake, g.floorNodes()).Len()))
		}
		l.committed = l.committed.plus(g.each.times(committed.Len() + arriving + g.unreadLaunches()))
	}
	l.now = l.limit.minus(l.committed)
	l.later = l.now.plus(passing)
	return l
}

func (l *ledger) affords(c cost) bool { return c.within(l.now) && c.within(l.later) }

func (l *ledger) spend(c cost) { l.now, l.later = l.now.minus(c), l.later.minus(c) }

// load is the part of the caps that so many of a group's nodes take, for its share.
func (l *ledger) load(a *account, nodes int) float64 {
	return a.each.times(nodes).partOf(l.limit) / a.Share
}

// fund opens nodes, and returns the cost of those that weren't paid for.
func (a *account) fund(nodes nodeset.Set) cost {
	price := a.priceOf(nodes)
	a.funded = a.funded.Union(nodes)
	return price
}

func (a *account) priceOf(nodes nodeset.Set) cost {
	return a.each.times(nodes.Minus(a.committed, a.funded).Len())
}

// fundFloors puts min before all else, even if other nodes must go for it.
func (l *ledger) fundFloors() {
	var floors cost
	for _, a := range l.accounts {
		floors = floors.plus(a.each.times(a.Min))
	}
	if !floors.within(l.limit) {
		l.note("", TopicBudget, "the groups' min alone would pass %s, so no floor is raised; lower min or raise the cap", l.describeCaps())
		return
	}
	for _, a := range l.accounts {
		if a.unpriced {
			continue
		}
		for _, w := range a.wakes {
			if w.floor {
				l.spend(a.fund(w.nodes))
			}
		}
		if a.mirrored() {
			a.floor = min(a.Min, a.want.Floor)
			a.raise = max(0, a.floor-max(a.reach(), a.nodes.Len()))
			l.spend(a.fund(a.nodes.First(a.floor)).plus(a.each.times(a.raise)))
		}
	}
}

// shedExcess gives up nodes when the cluster is over a cap.
func (l *ledger) shedExcess() {
	if l.tight = !(cost{}).within(l.now); !(cost{}).within(l.later) {
		giving, freed := l.findDonors(cost{}, nil, func(*account, int) bool { return true })
		l.take(giving, freed)
		l.note("", TopicBudget, "the nodes that are up pass %s; they are fenced, and go as their jobs end", l.describeCaps())
	}
}

// findDonors says how many nodes each account would give up for the later
// balance to cover a cost: first nodes that nobody wants, then those of whoever
// has most for its share, as long as may allows that it be left with so many.
func (l *ledger) findDonors(need cost, taker *account, may func(donor *account, left int) bool) (giving []int, freed cost) {
	giving = make([]int, len(l.accounts))
	for !need.within(l.later.plus(freed)) {
		best, bestLoad := -1, 0.0
		for i, a := range l.accounts {
			given := a.giving + giving[i]
			if a.gathering || given >= a.canGive || l.load(a, 1) == 0 {
				continue
			}
			if given < a.canSpare {
				best = i
				break
			}
			// It would boot one node and stop another, perhaps of the same wide job.
			if a.launching {
				continue
			}
			using := a.inUse - (given - a.canSpare)
			if load := l.load(a, using); a != taker && load > bestLoad && may(a, using-1) {
				best, bestLoad = i, load
			}
		}
		if best < 0 {
			break
		}
		giving[best]++
		freed = freed.plus(l.accounts[best].each)
	}
	return giving, freed
}

func (l *ledger) take(giving []int, freed cost) {
	for i, a := range l.accounts {
		a.giving += giving[i]
	}
	l.later, l.tight = l.later.plus(freed), true
}

// open reports whether the account may have anything more than its jobs were given.
func (a *account) open() bool { return !a.unpriced && !a.gathering && a.giving == 0 }

// fundSpares keeps those of the wakes, and of a floor above min, that jobs leave room for.
func (l *ledger) fundSpares() {
	short := slices.ContainsFunc(l.accounts, func(a *account) bool { return a.short })
	bears := func(a *account, c cost) bool { return !short && a.open() && l.affords(c.plus(l.earmarked)) }
	for _, a := range l.accounts {
		for i := range a.wakes {
			var afforded nodeset.Set
			for node := range a.wakes[i].nodes.All() {
				if !a.funded.Has(node) && !bears(a, a.each) {
					break
				}
				if !a.funded.Has(node) && !a.committed.Has(node) {
					l.spend(a.each)
				}
				a.funded.Add(node)
				afforded.Add(node)
			}
			a.wakes[i].nodes = afforded
		}
		if !a.mirrored() || a.want.Floor <= a.Min || a.Mode != config.ModeOn && a.want.Floor <= a.limits.Floor {
			continue
		}
		if short && a.Mode == config.ModeOn && !l.ceilingIsFixed(a.group) {
			a.want.Floor = a.Min
		} else if nodes := a.nodes.First(a.want.Floor); bears(a, a.priceOf(nodes)) {
			l.spend(a.fund(nodes))
			a.floor = nodes.Len()
		}
	}
}

// fundRaises lets ceilings rise with no job waiting. The new nodes hold their
// part of the caps for as long as the update takes, so they get at most half.
func (l *ledger) fundRaises() {
	for _, a := range l.accounts {
		if !a.mirrored() || !a.open() {
			continue
		}
		for extra := 0; a.reach()+a.raise < a.want.Ceiling && l.affords(a.each.times(extra+1)); extra++ {
			l.spend(a.each)
			a.raise++
		}
	}
}

// openTheRest opens off nodes with what is left, so that the next job needn't
// wait for a cycle. What is open stays so. Nodes behind a steering fence come
// last, but do come: if scalerd dies that fence lapses, and this one doesn't.
func (l *ledger) openTheRest() {
	for _, steered := range []bool{false, true} {
		for _, alreadyOpen := range []bool{true, false} {
			candidates := make([]nodeset.Set, len(l.accounts))
			for i, a := range l.accounts {
				if !a.open() || a.roll != nil {
					continue
				}
				nodes := a.nodes.Minus(a.committed, a.funded, a.broken, a.fences[causeMax].want)
				if !steered {
					nodes = nodes.Minus(a.fences[causePool].want, a.fences[causeBackoff].want, l.inUseByOthers)
				}
				if alreadyOpen {
					nodes = nodes.Minus(a.fences[causeBudget].nodes())
				}
				candidates[i] = nodes
			}
			l.divide(candidates)
		}
	}
}

// divide funds each account's candidates, by share, until the balance runs out.
func (l *ledger) divide(candidates []nodeset.Set) {
	has, most, taken := make([]int, len(candidates)), make([]int, len(candidates)), make([]int, len(candidates))
	for i, a := range l.accounts {
		has[i], most[i] = a.committed.Union(a.funded).Len(), candidates[i].Len()
	}
	for {
		next := -1
		for i, a := range l.accounts {
			if taken[i] < most[i] && l.affords(a.each) &&
				(next < 0 || l.load(a, has[i]+taken[i]) < l.load(l.accounts[next], has[next]+taken[next])) {
				next = i
			}
		}
		if next < 0 {
			break
		}
		l.spend(l.accounts[next].each)
		taken[next]++
	}
	for i, a := range l.accounts {
		a.fund(candidates[i].First(taken[i]))
	}
}
