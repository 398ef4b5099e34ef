package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// checkFloors refuses a budget that the floors alone would pass, at the prices
// that the file states. It doesn't read the clock, so a file that is valid
// today is valid at every later restart.
func (r *reader) checkFloors(p *Policy, budget *entry) {
	floors := pricedFloors(p.Groups)
	if floors.surelyFit(p.Budget) {
		return
	}
	var worstHour, worstMonth floorCost
	for _, month := range floors.months() {
		cost := floors.cost(month, month.AddDate(0, 1, 0))
		if passes(cost.peak, worstHour.peak) {
			worstHour = cost
		}
		if passes(cost.total, worstMonth.total) {
			worstMonth = cost
		}
	}
	if limit := p.Budget.PerHour; limit > 0 && passes(worstHour.peak, limit) {
		r.report(budget.get("per_hour"), "the floors alone cost %.2f an hour (%s), above the cap of %g; raise the cap, or lower a min",
			worstHour.peak, floors.describe(worstHour.peakAt), limit)
	}
	if limit := p.Budget.PerMonth; limit > 0 && passes(worstMonth.total, limit) {
		r.report(budget.get("per_month"), "the floors alone cost %.2f in the dearest month (%s), above the cap of %g; raise the cap, or lower a min",
			worstMonth.total, floors.describe(worstMonth.peakAt), limit)
	}
}

// passes allows for rounding: three nodes at 0.1 fit a cap of 0.3.
func passes(cost, limit float64) bool { return cost > limit*(1+1e-9) }

// floors are groups with a price, and only the windows that can move a floor.
type floors []Group

func pricedFloors(groups []Group) floors {
	var priced floors
	for _, g := range groups {
		if g.Price == nil || *g.Price == 0 {
			continue
		}
		if slices.ContainsFunc(g.Schedules, func(w Schedule) bool { return w.Min != nil }) {
			g.Schedules = slices.DeleteFunc(slices.Clone(g.Schedules), func(w Schedule) bool { return w.Min == nil && w.Max == nil })
		} else {
			g.Schedules = nil
		}
		priced = append(priced, g)
	}
	return priced
}

// months returns those of a year that no date can name, which stands for the
// weekly windows, and those in which a run of dates starts, goes on or ends.
func (f floors) months() []time.Time {
	months := map[time.Time]bool{}
	add := func(t time.Time) { months[time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)] = true }
	for month := time.January; month <= time.December; month++ {
		add(time.Date(lastYear+2, month, 1, 0, 0, 0, 0, time.UTC))
	}
	for i := range f {
		for _, w := range f[i].Schedules {
			for _, dates := range w.Dates {
				for d := dates.First - 1; d < min(dates.Last, dates.First+366); d += 28 {
					add(d.utc())
				}
				add(dates.Last.utc())
				add((dates.Last + 1).utc())
			}
		}
	}
	return slices.SortedFunc(maps.Keys(months), time.Time.Compare)
}

type floorCost struct {
	total  float64
	peak   float64 // per hour
	peakAt int64
}

// cost follows the floors through every opening and closing in a period.
func (f floors) cost(start, end time.Time) floorCost {
	var cost floorCost
	var rate float64
	nodes, open := make([]int, len(f)), make([][maxGroupWindows]int, len(f))
	edges := f.edges(start.Unix(), end.Unix())
	for i, e := range edges {
		open[e.group][e.window] += e.opens
		g := f[e.group]
		for w := range g.Schedules {
			if open[e.group][w] > 0 {
				g.Schedules[w].override(&g, g.Mode)
			}
		}
		rate += float64(g.Min-nodes[e.group]) * *g.Price
		nodes[e.group] = g.Min
		until := end.Unix()
		if i+1 < len(edges) {
			until = edges[i+1].at
		}
		cost.total += rate * float64(until-e.at) / time.Hour.Seconds()
		if until > e.at && passes(rate, cost.peak) {
			cost.peak, cost.peakAt = rate, e.at
		}
	}
	return cost
}

// edge is a moment at which a group's floor may change.
type edge struct {
	at            int64
	group, window int
	opens         int // 1 as the window opens, -1 as it closes, 0 at the period's start
}

func (f floors) edges(start, end int64) []edge {
	var edges []edge
	for g := range f {
		edges = append(edges, edge{at: start, group: g})
		for i := range f[g].Schedules {
			w := &f[g].Schedules[i]
			for date := dateOf(start) - 2; date <= dateOf(end); date++ {
				if !w.opensOn(date) {
					continue
				}
				opens, closes := w.span(date)
				if opens, closes = max(w.instant(opens), start), min(w.instant(closes), end); opens < closes {
					edges = append(edges, edge{opens, g, i, 1}, edge{closes, g, i, -1})
				}
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	return edges
}

// surelyFit reports whether the budget would hold every group's highest floor
// for a whole month, which saves following the windows.
func (f floors) surelyFit(b Budget) bool {
	var rate float64
	for _, g := range f {
		for _, w := range g.Schedules {
			if w.Min != nil {
				g.Min = max(g.Min, *w.Min)
			}
		}
		rate += float64(g.Min) * *g.Price
	}
	return (b.PerHour == 0 || rate <= b.PerHour) && (b.PerMonth == 0 || rate*(31*day).Hours() <= b.PerMonth)
}

func (f floors) describe(unix int64) string {
	var parts []string
	for i := range f {
		g, window := f[i].inForce(unix)
		if window != "" {
			window = " on " + window
		}
		if g.Min > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d × %g%s", g.Name, g.Min, *g.Price, window))
		}
	}
	return strings.Join(parts, ", ")
}
