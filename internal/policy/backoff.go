package policy

import "fmt"

// Health says whether a group takes new launches.
type Health string

// The states of health.
const (
	Healthy    Health = "ok"
	BackingOff Health = "backoff"
	Probing    Health = "probing" // the back-off is over, and one launch may try
	Tripped    Health = "breaker"
	Pricey     Health = "spot_price"
)

// closed reports whether the group may launch nothing.
func (g *group) closed() bool { return g.health != Healthy && g.health != Probing }

// assessHealth finds whether the group may launch, and which of its booting
// nodes are not to be counted on.
func (d *decision) assessHealth(g *group) {
	l := &g.mem.Launches
	for name, boot := range l.Boots {
		if !boot.Overdue {
			g.inProgress++
		} else if node := locate(d.Slurm.Nodes, name, boot.node); node >= 0 {
			g.overdue.Add(node)
		}
	}
	g.stalled = g.overdue.Union(d.trialNode(g))

	switch {
	case l.Strikes > 0 && d.Now.Before(l.Until) && l.tripped():
		g.health = Tripped
	case l.Strikes > 0 && d.Now.Before(l.Until):
		g.health = BackingOff
	case g.tooDear():
		g.health = Pricey
	case l.Strikes > 0:
		g.health = Probing
	default:
		g.health = Healthy
	}
}

// ailment words a group's state of health as a limit.
func (g *group) ailment() Hold {
	l := &g.mem.Launches
	switch g.health {
	case Tripped:
		return Hold{LimitBreaker, fmt.Sprintf("boots have been missed %d times in a row, so none is tried until %s", l.Missed, clock(l.Until))}
	case Pricey:
		return Hold{LimitSpotPrice, fmt.Sprintf("Spot costs %.0f%% of On-Demand, and max_spot_price_percent is %g", g.mem.Spot.Percent, g.MaxSpotPricePercent)}
	case Probing:
		return Hold{LimitBackoff, "launches have failed, so one must succeed before the rest: " + l.Cause}
	default:
		return Hold{LimitBackoff, fmt.Sprintf("launches fail, so none is tried until %s: %s", clock(l.Until), l.Cause)}
	}
}

// backOff fences the off nodes of a failing group, so that Slurm stops retrying
// them, and the overdue ones, so that it binds no more jobs to them.
func (d *decision) backOff(g *group) {
	if !d.steered(g) || g.health == Healthy && g.overdue.Empty() {
		return
	}
	if g.health == Healthy {
		g.fences[causeBackoff].wish(g.overdue, "their boots are overdue")
		return
	}
	ailment := g.ailment()
	g.fences[causeBackoff].wish(g.nodes.Minus(g.awake, g.picked).Union(g.overdue), ailment.Reason)
	switch g.health {
	case Tripped:
		d.note(g.Name, TopicBreaker, "%s; mend the boot, then wake a node with scontrol update state=power_up: one that comes up resets this", ailment.Reason)
	case BackingOff, Probing:
		d.note(g.Name, TopicLaunchFailures, "%s", ailment.Reason)
	default:
	}
}
