package main

// guard is a check that keeps one of scalerd's promises, and the edits that
// remove it. Where two checks cover for each other, it takes both.
type guard struct {
	name  string
	edits []edit
}

// edit replaces a text that stands once in a file under internal.
type edit struct{ file, old, new string }

func one(name, file, old, replacement string) guard {
	return guard{name, []edit{{file, old, replacement}}}
}

// never makes a condition false, and leaves it there for the compiler.
func never(name, file, condition string) guard {
	return one(name, file, condition, "(false && "+condition+")")
}

func always(name, file, condition string) guard {
	return one(name, file, condition, "(true || "+condition+")")
}

var guards = []guard{
	// No job is ended.
	one("a node is fenced before it is powered down", "policy/remove.go", "ready := nodes.Intersect(f.standing(d.Now))", "ready := nodes"),
	one("a busy node is not powered down", "policy/idle.go", "states.Booting, g.busy, g.broken", "states.Booting, g.broken"),
	always("only a requeueable job is moved", "policy/stranded.go", "job.Requeueable"),
	one("a node is fenced before its jobs are moved", "policy/stranded.go", ".Intersect(g.fences[causeBackoff].standing(d.Now))", ""),
	one("a boot is timed anew after a long stop", "policy/boots.go", "if blind {", "if false {"),

	// A lowered limit removes only empty nodes.
	never("a group is fenced before a limit is lowered", "policy/update.go", "!f.standing(d.Now).Covers(endangered)"),
	{"a ceiling is lowered only over an empty group", []edit{
		{"policy/update.go", "case !g.busy.Empty():", "case false:"},
		{"policy/limits.go", "return g.busy.Empty() && ", "return "},
	}},
	never("a ceiling stays while a job names a node", "policy/update.go", "slices.ContainsFunc(d.Slurm.Pending, names)"),
	never("a ceiling stays while a node is reserved", "policy/update.go", "g.nodes.Overlaps(d.reserved)"),
	never("a floor frees no busy node", "policy/update.go", "g.busy.Has(node)"),
	one("the fence stays while the update runs", "policy/update.go", "f.wish(endangered.Union(f.nodes()), flight.Reason)", ""),
	one("the fence waits for a late request", "policy/flight.go", "patience = requestLife", ""),
	never("the fence waits for an earlier run's late request", "policy/update.go", "d.Now.Sub(g.mem.Inherited) < requestLife"),
	never("the fence waits for nodes to be removed", "policy/update.go", "d.Now.Sub(g.mem.Lowered) < removalTime"),
	one("a shrink is written down before it is sent", "control/act.go", "err != nil && action.Kind != policy.RaiseCeiling", "false"),
	one("a fence is renewed", "policy/fences.go", "f.have.End.Sub(d.Now) < terms.lease/2 && !f.lapsing", "false"),

	// An instance goes only when no job can be on it.
	one("a node stays fenced until its instance has gone", "policy/remove.go", "g.powered.Minus(g.awake).Union(g.roll.dead)", "g.roll.dead"),
	never("a node stays fenced for an earlier run's request to end its instance", "policy/joins.go", "!g.Settled"),
	one("no size goes under the instances", "policy/launch.go", "least := max(g.cloud.Live(), g.floorAt(size), size-g.failedOrders())", "least := max(g.floorAt(size), size-len(g.mem.Launches.Boots))"),
	never("the limits stay around the instances' size", "policy/launch.go", "c.to.Ceiling < size"),
	one("a wide job keeps the instances launched for it", "policy/ledger.go", "a.removable = a.removable.Minus(d.spokenFor(g))", ""),

	// Boundaries, and other people's changes.
	always("a group in maintenance gets no command", "policy/group.go", "!g.inMaintenance()"),
	{"the max fence closes before it opens", []edit{
		{"policy/ceiling.go", "if !f.standing(d.Now).Covers(", "if false && !f.standing(d.Now).Covers("},
		{"policy/fences.go", "nodes = f.want.Union(f.have.Nodes)", ""},
	}},
	one("nothing opens after a fence is refused", "control/act.go", "if unclosed[action.Group] && ", "if false && "),
	never("a renamed group closes before its old fences go", "policy/fences.go", "g.mem.Removed"),
	one("a group that can't be read gets no command", "policy/group.go", "d.steered(g) && g.known() && ", "d.steered(g) && "),
	one("a drained node is left alone", "policy/idle.go", "g.busy, g.broken, states.Exempt", "g.busy, states.Exempt"),
	one("an exempt node is left alone", "policy/idle.go", "states.Exempt, d.reserved", "d.reserved"),
	one("a reserved node is left alone", "policy/idle.go", "states.Exempt, d.reserved", "states.Exempt"),
	one("the floor's nodes are left alone", "policy/idle.go", "d.reserved, g.floorNodes())", "d.reserved)"),
	always("only a missed boot is repaired", "policy/repair.go", "missedBoot(node.Reason)"),
	never("an outside change stands for respect_manual", "policy/limits.go", "!g.mem.OutsideAt.IsZero()"),
	one("a ceiling lowered from outside stays", "policy/memory.go", "g.PinnedAtMax = facts.Config.Max\n", "\n"),
	one("a dry run writes nothing", "control/act.go", "if c.opts.DryRun {", "if false {"),

	// The budget.
	one("headroom closes before it opens", "policy/budget.go", "if !safe {", "if false {"),
	one("stopping nodes count", "policy/ledger.go", "g.powered.Union(g.floorNodes()), 0", "g.awake.Union(g.floorNodes()), 0"),
	one("a floor counts", "policy/ledger.go", "g.powered.Union(g.floorNodes()), 0", "g.powered, 0"),
	one("the nodes that a raise will add count", "policy/ledger.go", "arriving = max(0, reach-g.nodes.Len())", "_ = reach"),
	one("a raise is held to the budget", "policy/budget.go", "Ceiling: a.reach() + a.raise}", "Ceiling: a.want.Ceiling}"),
	one("a group with no price is not free", "policy/budget.go", "return !known && ", "return !known && false && "),
	one("a wide job gathers its nodes", "policy/funding.go", "part.gathering, part.closed = true, part.awake.Minus(earlier)", "_ = earlier"),
	one("everything is fenced at per_month", "policy/budget.go", "if d.exhausted {", "if false {"),
	one("lost spend is told", "control/cycle.go", "c.noteState(in, plan)", ""),
}
