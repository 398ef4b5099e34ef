package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// cost is what nodes take from the caps that hold at every instant.
type cost struct{ perHour, vcpus float64 }

func (c cost) plus(o cost) cost  { return cost{c.perHour + o.perHour, c.vcpus + o.vcpus} }
func (c cost) minus(o cost) cost { return c.plus(o.times(-1)) }
func (c cost) times(n int) cost  { return cost{c.perHour * float64(n), c.vcpus * float64(n)} }

// within allows for rounding, so that ten nodes at 0.1 fit under 1.
func (c cost) within(limit cost) bool {
	const slack = 1e-9
	return c.perHour <= limit.perHour+slack && c.vcpus <= limit.vcpus+slack
}

// partOf is how much of the tighter cap this takes.
func (c cost) partOf(limit cost) float64 { return max(c.perHour/limit.perHour, c.vcpus/limit.vcpus) }

func capOf(b config.Budget) cost {
	limit := cost{math.Inf(1), math.Inf(1)}
	if b.PerHour > 0 {
		limit.perHour = b.PerHour
	}
	if b.MaxVCPUs > 0 {
		limit.vcpus = float64(b.MaxVCPUs)
	}
	return limit
}

func (d *decision) budgeted() bool { return d.Policy.Budget != config.Budget{} }

// priceGroups sets what a node of each group costs.
func (d *decision) priceGroups() {
	for _, g := range d.groups {
		g.each.perHour = d.memory.charge(d.Input, &g.Group)
		if d.budgeted() {
			g.each.vcpus = float64(d.vcpus(g))
		}
	}
}

// unpriced reports whether a cap in money can't be held over the group.
func (d *decision) unpriced(g *group) bool {
	_, known := d.memory.price(&g.Group)
	return !known && d.Policy.Budget.PerHour+d.Policy.Budget.PerMonth > 0
}

// packAffordable packs jobs so that none holds anything back for nodes that could
// never fit beside the floors. Such a job is barred from its dearest group and
// tries the others; one that has none left is over budget.
func (d *decision) packAffordable(jobs []cluster.Job) demand.Result {
	result := d.pack(jobs, d.sources)
	// Each job that is barred may leave its place to another, so the rounds are bounded.
	for rounds := 4 * len(d.groups); rounds > 0 && d.budgeted() && d.barUnaffordable(result.Claims); rounds-- {
		result = d.pack(jobs, d.sources)
	}
	return result
}

// barUnaffordable reports whether it barred any job from a group.
func (d *decision) barUnaffordable(claims []demand.Claim) (barred bool) {
	limit := capOf(d.Policy.Budget)
	var floors cost
	for _, g := range d.groups {
		floors = floors.plus(g.each.times(g.Min))
	}
	nodes := make([]int, len(d.groups))
	alike := map[*cluster.Request]int{} // jobs that ask for the same would cost the same
	bar := func(job *cluster.Job, group int) {
		if !slices.Contains(d.barred[job.ID], group) {
			d.barred[job.ID], barred = append(d.barred[job.ID], group), true
		}
	}
	for _, u := range splitUnits(claims) {
		first := u.claims[0].Job
		if group, seen := alike[first.Request]; seen && first.HetID == 0 && u.claims[0].Overflow {
			bar(first, group)
		}
		clear(nodes)
		for _, claim := range u.claims {
			nodes[claim.Group] += u.width(claim)
		}
		total := floors
		for _, g := range d.groups {
			total = total.plus(g.each.times(max(0, nodes[g.index]-g.Min)))
		}
		if total.within(limit) {
			continue
		}
		dearest := slices.MaxFunc(u.claims, func(a, b demand.Claim) int {
			return cmp.Compare(d.groups[a.Group].each.partOf(limit), d.groups[b.Group].each.partOf(limit))
		})
		for _, claim := range u.claims {
			bar(claim.Job, dearest.Group)
		}
		if first.HetID == 0 {
			alike[first.Request] = dearest.Group
		}
	}
	return barred
}

// holdBudget leaves open only the nodes that the caps can bear if Slurm wakes
// them all, and narrows every raise and wake to match.
func (d *decision) holdBudget() {
	if !d.budgeted() {
		return
	}
	if d.exhausted {
		d.overdrawn = true
		d.each(d.closeForTheMonth)
		d.note("", TopicBudget, "this month's spend has reached per_month, %g; no job starts until next month (UTC) or a higher cap", d.Policy.Budget.PerMonth)
		return
	}
	l := d.newLedger()
	l.fundFloors()
	l.shedExcess()
	l.fundJobs()
	l.fundSpares()
	l.fundRaises()
	l.openTheRest()
	l.apply()
}

func (d *decision) closeForTheMonth(g *group) {
	if !d.steered(g) {
		return
	}
	reason := fmt.Sprintf("this month's spend has reached per_month, %g", d.Policy.Budget.PerMonth)
	g.fences[causeBudget].wish(g.nodes, reason)
	g.dismiss(g.awake, reason)
	g.wakes = slices.DeleteFunc(g.wakes, func(w wake) bool { return !w.floor })
	if g.mirrored() {
		g.capLimits(fleet.Limits{Floor: g.want.Floor, Ceiling: g.reach()})
	}
	if g.needed > 0 || g.nodes.Overlaps(d.demand.Filled) {
		g.hold(LimitBudget, "%s", reason)
	}
}

// capLimits keeps the wanted limits from rising past the given ones.
func (g *group) capLimits(most fleet.Limits) {
	g.want.Ceiling = min(g.want.Ceiling, most.Ceiling)
	g.want.Floor = min(g.want.Floor, most.Floor, g.want.Ceiling)
}

// apply turns the ledger into fences. Nothing opens, rises or wakes unless the
// caps would hold even if Slurm woke every node that is open now.
func (l *ledger) apply() {
	exposure, sealed := l.committed, true
	for _, a := range l.accounts {
		open := a.nodes.Minus(a.committed, a.fences[causeBudget].standing(l.Now))
		if a.roll != nil {
			open = nil // Slurm can't wake a ghost
		}
		exposure = exposure.plus(a.each.times(open.Union(a.funded).Minus(a.committed).Len() + a.raise))
		sealed = sealed && (!a.unpriced || open.Empty()) && !a.awaitsFirstRead()
	}
	safe := sealed && exposure.within(l.limit)
	l.overdrawn = !safe
	caps := l.describeCaps()

	for _, a := range l.accounts {
		f := &a.fences[causeBudget]
		closed := a.nodes.Minus(a.committed, a.funded).Union(a.closed, l.release(a))
		if l.tight {
			// A node that is on its way down would be woken again at once.
			closed = closed.Union(a.powered.Minus(a.awake, a.funded, a.floorNodes()))
		}
		f.wish(closed, "they would pass "+caps)
		if a.gathering {
			f.reason = "nodes are being gathered for a wide job, under " + caps
		}
		if a.unpriced {
			f.wish(a.nodes, "the group has no known price")
			fix := "set price"
			if a.Provider != config.ProviderSlurm {
				fix += ", or allow the calls that read prices"
			}
			l.note(a.Name, TopicNoPrice, "it stays fenced, because the budget needs its price: %s", fix)
		}
		if a.mirrored() {
			a.capLimits(fleet.Limits{Floor: max(a.floor, a.limits.Floor), Ceiling: a.reach() + a.raise})
		}
		if !safe {
			f.want = f.want.Union(f.nodes().Intersect(a.nodes), a.absent())
			// Nor may a funded node open by leaving the max fence.
			f.want = f.want.Union(a.fences[causeMax].nodes().Intersect(a.funded).Minus(a.committed))
			a.wakes = nil
			if a.mirrored() {
				a.capLimits(fleet.Limits{Floor: a.floorNodes().Len(), Ceiling: a.reach()})
			}
		}
		switch {
		case a.unpriced && a.needed > 0:
			a.hold(LimitBudget, "the budget needs the group's price, which is not known")
		case a.gathering:
			a.hold(LimitBudget, "%s", f.reason)
		case a.short:
			a.hold(LimitBudget, "jobs need %s more, which would pass %s", count(a.needed, "node"), caps)
		}
	}
}

// release dismisses the nodes that an account must give up, and returns those to
// fence. If some are busy that is all of them, since any may be free first.
func (l *ledger) release(a *account) nodeset.Set {
	if a.giving == 0 {
		return nil
	}
	empty := a.removable.Minus(a.busy)
	going := pick(a.giving, a.unwanted.Intersect(a.fences[causeBudget].nodes()), a.unwanted, empty)
	a.dismiss(going, "the budget needs their share for other jobs, or has none for them")
	if going.Len() < a.giving {
		return a.removable
	}
	return going
}

func (l *ledger) describeCaps() string {
	var caps []string
	if b := l.Policy.Budget; b.PerHour > 0 {
		caps = append(caps, fmt.Sprintf("per_hour, %g", b.PerHour))
	}
	if b := l.Policy.Budget; b.MaxVCPUs > 0 {
		caps = append(caps, fmt.Sprintf("max_vcpus, %d", b.MaxVCPUs))
	}
	return strings.Join(caps, ", or ")
}

func (d *decision) describeBudget() BudgetPlan {
	b := d.Policy.Budget
	p := BudgetPlan{
		PerHour: b.PerHour, PerMonth: b.PerMonth, MaxVCPUs: b.MaxVCPUs,
		Month: d.memory.Spend.Months[monthOf(d.Now)], Exhausted: d.exhausted,
	}
	for _, g := range d.groups {
		used := g.each.times(g.powered.Len())
		p.Rate += used.perHour
		p.VCPUs += int(used.vcpus)
	}
	return p
}
