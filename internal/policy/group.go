package policy

import (
	"fmt"
	"slices"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// group is one node group during a decision: what it has, and the wishes that
// each step narrows.
type group struct {
	config.Group     // as in force now
	boundary     int // max as the file has it, whatever window is in force
	index        int
	window       string // the schedule's, if one is in force
	inCustody    bool   // the file lets scalerd act on it, or it is being given back
	paused       bool   // by a window's mode
	pool         *pool
	rank         int
	lead         time.Duration
	each         cost // of one node
	cloud        *Cloud
	lever        config.Lever
	roll         *roll // nil unless its nodes join
	mem          *GroupMemory

	nodes   nodeset.Set // without placeholders
	members nodeset.Set // with them
	awake   nodeset.Set // up or booting
	powered nodeset.Set // awake or stopping: every node that is paid for
	busy    nodeset.Set
	broken  nodeset.Set // down or drained

	health     Health
	inProgress int // boots that are not overdue
	overdue    nodeset.Set
	stalled    nodeset.Set // overdue or on trial: booting, but not to be counted on

	limits        fleet.Limits // now, or as last seen
	want          fleet.Limits
	ceilingReason string
	floorReason   string
	pressed       bool // waiting jobs call for a higher ceiling

	room    int
	cramped Hold // what limits room, if that isn't max
	needed  int
	claims  []*demand.Claim
	picked  nodeset.Set // off nodes that waiting jobs would take

	coming        int         // nodes that jobs with a begin time will soon need
	ahead         nodeset.Set // off nodes to wake for them, or for a reservation
	held          nodeset.Set // idle nodes to keep for them
	spares        spares
	free          nodeset.Set // the spares that it has
	expiring      nodeset.Set // of those, the ones that Slurm will soon power down
	wakes         []wake
	surplus       nodeset.Set // nodes that go as soon as they are idle
	surplusReason string

	doomed     nodeset.Set // fenced and empty, for their instances to be ended
	doomReason string
	updated    bool // by this plan

	stuck, orphans int

	fences [causes]fence
	holds  []Hold
}

func (d *decision) newGroup(facts Facts) *group {
	states := &d.Slurm.States
	g := &group{
		boundary: facts.Config.Max,
		cloud:    facts.Cloud,
		lever:    facts.Config.Provider.Lever(),
		roll:     facts.roll,
		mem:      d.memory.group(facts.Config.Name),
		members:  facts.Nodes,
		nodes:    facts.Nodes.Minus(states.Future),
	}
	g.lead = d.lead(g.mem)
	g.Group, g.window = facts.Config.At(d.Now, g.lead)
	g.inCustody = managed(facts.Config.Mode) || g.leaving()
	g.paused = managed(facts.Config.Mode) && !managed(g.Mode)
	if d.exhausted {
		g.Min, g.Warm = facts.Config.Min, 0
	}
	if g.roll != nil {
		g.Binding = config.BindEarly // Slurm can't bind a job to a ghost, so there is nothing to fence
	}
	g.BaseMax = max(g.BaseMax, g.Warm)
	g.powered = g.nodes.Minus(states.Off)
	g.awake = g.powered.Minus(states.Stopping)
	g.busy = g.nodes.Intersect(states.Busy)
	g.broken = g.nodes.Intersect(states.Down).Union(g.nodes.Intersect(states.Drained))

	switch {
	case g.cloud == nil:
		ceiling := max(g.mem.Ceiling, g.busy.Len(), g.BaseMax)
		g.limits = fleet.Limits{Floor: g.Min, Ceiling: min(ceiling, g.Max)}
	case g.known():
		g.limits = g.cloud.Limits
	case g.mem.Seen != nil:
		g.limits = *g.mem.Seen
	}
	g.want = g.limits
	return g
}

// known reports whether the group's limits can be relied on.
func (g *group) known() bool { return g.cloud == nil || g.cloud.Err == nil }

// inMaintenance reports whether someone has set the group to 0/0.
func (g *group) inMaintenance() bool {
	return g.cloud != nil && (g.known() || g.mem.Seen != nil) && g.limits == fleet.Limits{}
}

// managed reports whether the group's mode lets scalerd act on it.
func managed(mode config.Mode) bool { return mode == config.ModeOn || mode == config.ModeGrowOnly }

// leaving reports whether scalerd is giving the group back.
func (g *group) leaving() bool { return !g.mem.Left.IsZero() }

// steered reports whether scalerd may fence the group and command its nodes.
func (d *decision) steered(g *group) bool {
	return managed(g.Mode) && d.Slurm.Settings.Admin && !g.inMaintenance()
}

// powers reports whether scalerd may power the group's nodes up and down.
func (d *decision) powers(g *group) bool {
	return d.steered(g) && g.known() && (g.roll != nil || !d.Slurm.Settings.NoPowerSaving)
}

// reach is the highest ceiling that the group has or is about to have.
func (g *group) reach() int {
	if flight := g.mem.Update; flight != nil {
		return max(g.limits.Ceiling, flight.To.Ceiling)
	}
	return g.limits.Ceiling
}

// floorNodes are the nodes that the cloud keeps up, now or after the update in flight.
func (g *group) floorNodes() nodeset.Set {
	if !g.mirrored() {
		return nil
	}
	floor := g.limits.Floor
	if flight := g.mem.Update; flight != nil {
		floor = max(floor, flight.To.Floor)
	}
	return g.nodes.First(floor)
}

// dismiss marks nodes to be powered down as soon as they are idle.
func (g *group) dismiss(nodes nodeset.Set, reason string) {
	if nodes = nodes.Intersect(g.awake); !nodes.Empty() {
		g.surplus, g.surplusReason = g.surplus.Union(nodes), reason
	}
}

// hold records a limit that keeps the group from what it wants.
func (g *group) hold(limit Limit, format string, args ...any) {
	g.holds = append(g.holds, Hold{limit, fmt.Sprintf(format, args...)})
}

func (g *group) heldBy(limit Limit) bool {
	return slices.ContainsFunc(g.holds, func(h Hold) bool { return h.Limit == limit })
}

func (d *decision) describe(g *group) GroupPlan {
	states := &d.Slurm.States
	booting := g.awake.Intersect(states.Booting)
	busy := g.busy.Minus(booting)
	stopping := g.powered.Minus(g.awake, busy)
	rest := g.nodes.Minus(booting, busy, stopping)
	usable := rest.Minus(g.broken)
	idle := usable.Intersect(g.awake).Len()

	p := GroupPlan{
		Name: g.Name, Provider: g.Provider, Mode: g.Mode, Min: g.Min, Max: g.Max,
		Busy: busy.Len(), Idle: idle, Booting: booting.Len(), Stopping: stopping.Len(),
		Off: usable.Len() - idle, Unavailable: rest.Len() - usable.Len(),
		Fenced: g.fencedByAny().Len(), Needed: g.needed,
		Known: g.known(), Floor: g.limits.Floor, Ceiling: g.limits.Ceiling,
		WantFloor: g.want.Floor, WantCeiling: g.want.Ceiling,
		Holds: g.holds, Window: g.window,
		Spares: g.free.Len(), WantSpares: g.spares.boot, PowerUp: g.mem.Trial.Verdict,
		Health: g.health, LaunchFailures: g.mem.Launches.Failures, BootSeconds: g.mem.Launches.BootTime.Seconds(),
		Spot: g.spot(), SpotPercent: g.mem.Spot.Percent, Rate: g.each.times(g.powered.Len()).perHour,
		Stuck: g.stuck, Orphans: g.orphans,
	}
	if price, known := d.memory.price(&g.Group); known {
		p.Price = &price
	}
	if g.health == BackingOff || g.health == Tripped {
		p.BackoffUntil = g.mem.Launches.Until
	}
	if p.KeepSpares = g.spares.keep; g.spares.learned {
		p.Overhead = g.mem.Learner.Spend()
	}
	if g.pool != nil {
		p.Pool = g.pool.Name
	}
	if g.cloud != nil {
		p.Strategy, p.Interruptions = g.cloud.Strategy, len(g.cloud.Advice.Interruptions)
	}
	if g.mem.Update != nil {
		flight := *g.mem.Update
		p.Update = &flight
	}
	// Steps run from the loosest limit to the tightest.
	if len(g.holds) > 0 {
		p.LimitedBy = g.holds[len(g.holds)-1].Limit
	}
	return p
}

// pick takes up to n nodes from the tiers, emptying each before the next.
func pick(n int, tiers ...nodeset.Set) nodeset.Set {
	var picked nodeset.Set
	for _, tier := range tiers {
		left := n - picked.Len()
		if left <= 0 {
			break
		}
		if tier = tier.Minus(picked); tier.Len() > left {
			tier = tier.First(left)
		}
		picked = picked.Union(tier)
	}
	return picked
}
