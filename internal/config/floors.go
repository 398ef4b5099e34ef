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
	if p.Budget.PerHour == 0 && p.Budget.PerMonth == 0 {
		return
	}
	floors := pricedFloors(p.Groups)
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
	type change struct {
		at    int64
		group int
	}
	var changes []change
	for i := range f {
		for _, at := range f[i].edges(start.Unix(), end.Unix()) {
			changes = append(changes, change{at, i})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })

	var cost floorCost
	var rate float64
	nodes := make([]int, len(f))
	for i, c := range changes {
		g, _ := f[c.group].inForce(c.at)
		rate += float64(g.Min-nodes[c.group]) * *g.Price
		nodes[c.group] = g.Min
		until := end.Unix()
		if i+1 < len(changes) {
			until = changes[i+1].at
		}
		cost.total += rate * float64(until-c.at) / time.Hour.Seconds()
		if until > c.at && passes(rate, cost.peak) {
			cost.peak, cost.peakAt = rate, c.at
		}
	}
	return cost
}

// edges returns start, and each Unix time before end when a window opens or closes.
func (g *Group) edges(start, end int64) []int64 {
	edges := []int64{start}
	for i := range g.Schedules {
		w := &g.Schedules[i]
		for date := dateOf(start) - 2; date <= dateOf(end); date++ {
			if w.opensOn(date) {
				opens, closes := w.span(date)
				edges = append(edges, w.instant(opens), w.instant(closes))
			}
		}
	}
	return slices.DeleteFunc(edges, func(at int64) bool { return at < start || at >= end })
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
