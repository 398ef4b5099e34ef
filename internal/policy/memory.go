package policy

import (
	"maps"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/learn"
)

// Memory is what scalerd carries from one cycle to the next, and across restarts.
type Memory struct {
	Groups   map[string]*GroupMemory `json:"groups"`
	Observed time.Time               `json:"observed,omitzero"`
	Spend    Spend                   `json:"spend"`
	Bound    map[uint32]Bound        `json:"bound,omitempty"` // by job id
	// Lost is when a start last found that the state, and any update in it, was gone.
	Lost time.Time `json:"lost,omitzero"`
}

// GroupMemory is the memory of one group.
type GroupMemory struct {
	// Managed is set from the time that scalerd may act on the group until it has
	// given it back, which it began to do at Left.
	Managed *Custody  `json:"managed,omitempty"`
	Left    time.Time `json:"left,omitzero"`
	Removed bool      `json:"removed,omitempty"` // the file no longer names it

	Seen *fleet.Limits `json:"seen,omitempty"` // the cloud's limits at the last read
	// Settled is set once the cloud has shown no update in flight. Until then one
	// may be, from a run whose state is lost.
	Settled   bool      `json:"settled,omitempty"`
	Inherited time.Time `json:"inherited,omitzero"` // when it was set beside a shrink fence
	OutsideAt time.Time `json:"outside_at,omitzero"`
	// PinnedAtMax is the group's max when someone else lowered its ceiling.
	PinnedAtMax int `json:"pinned_at_max,omitempty"`
	// Ceiling is that of a group with no cloud, while it is above base_max.
	Ceiling int       `json:"ceiling,omitempty"`
	LastJob time.Time `json:"last_job"`

	Update     *Flight   `json:"update,omitempty"`
	LastUpdate time.Time `json:"last_update,omitzero"`
	Failures   int       `json:"failures,omitempty"` // updates in a row
	Failure    string    `json:"failure,omitempty"`
	Failed     Kind      `json:"failed,omitempty"` // the kind of that update
	FailedAt   time.Time `json:"failed_at,omitzero"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
	// ShrinkAt is when to try again after a lowering update that ran and failed.
	ShrinkAt time.Time `json:"shrink_at,omitzero"`
	Lowered  time.Time `json:"lowered,omitzero"` // when scalerd last saw its lower ceiling take effect

	Learner *learn.Learner `json:"learner,omitempty"`

	Opened  tally `json:"opened,omitempty"`
	Stopped tally `json:"stopped,omitempty"`

	Launches Launches   `json:"launches"`
	Joins    Joins      `json:"joins,omitzero"`
	Trial    Trial      `json:"trial,omitzero"`
	Spot     SpotMemory `json:"spot,omitzero"`
	Price    float64    `json:"price,omitempty"` // the last that the cloud gave
	VCPUs    int        `json:"vcpus,omitempty"`
	// Strays are instances with no Slurm node, and since when.
	Strays map[string]time.Time `json:"strays,omitempty"`
	// FellBack is set while the group has nodes that stood in for a failing one's.
	FellBack   bool     `json:"fell_back,omitempty"`
	Partitions []string `json:"partitions,omitempty"`
}

// Custody is what it takes to give back a group that the file no longer names.
type Custody struct {
	Provider config.Provider     `json:"provider"`
	Nodes    string              `json:"nodes,omitempty"`
	Min      int                 `json:"min"`
	Max      int                 `json:"max"`
	Keys     config.ProviderKeys `json:"keys,omitzero"`
}

// group returns a blank for a group that was never observed.
func (m *Memory) group(name string) *GroupMemory {
	if g := m.Groups[name]; g != nil {
		return g
	}
	return &GroupMemory{}
}

// Roster returns the policy's groups, and after them those that it no longer
// names and that are yet to be given back.
func (m *Memory) Roster(p *config.Policy) []config.Group {
	roster := slices.Clip(p.Groups)
	for _, name := range slices.Sorted(maps.Keys(m.Groups)) {
		if c := m.Groups[name].Managed; c != nil && !names(p, name) {
			roster = append(roster, config.Group{
				Name: name, Provider: c.Provider, ProviderKeys: c.Keys, Nodes: c.Nodes,
				Min: c.Min, BaseMax: c.Max, Max: c.Max, Mode: config.ModeOff, Share: 1,
			})
		}
	}
	return roster
}

func names(p *config.Policy, group string) bool {
	for i := range p.Groups {
		if p.Groups[i].Name == group {
			return true
		}
	}
	return false
}

// Observe brings the memory up to date with what has just been read.
func (m *Memory) Observe(in Input) {
	if m.Groups == nil {
		m.Groups = map[string]*GroupMemory{}
	}
	blind := in.Now.Sub(m.Observed).Abs() > blindSpell
	m.Observed = in.Now
	if m.Lost.After(in.Now) {
		m.Lost = in.Now
	}
	for _, facts := range in.Groups {
		g := m.Groups[facts.Config.Name]
		if g == nil {
			g = &GroupMemory{LastJob: in.Now}
			m.Groups[facts.Config.Name] = g
		}
		g.undoClockJump(in.Now)
		g.excuseBoots()
		if g.PinnedAtMax != facts.Config.Max {
			g.PinnedAtMax = 0
		}
		if facts.Cloud != nil && facts.Cloud.Err == nil {
			g.observeFlight(facts.Cloud, in.Now)
			g.observeLimits(facts, in.Now)
		} else if facts.Cloud != nil && facts.Cloud.gone() {
			g.Update = nil
		}
	}
	in = m.observeJoins(in, blind)
	for _, facts := range in.Groups {
		g := m.Groups[facts.Config.Name]
		if !g.Settled && facts.read() && facts.Cloud.Status != fleet.Updating {
			g.settle(in, facts.Config.Name)
		}
		if facts.Nodes.Overlaps(in.Slurm.States.Busy) {
			g.LastJob = in.Now
		}
		if facts.roll == nil {
			g.observeBoots(in, facts, blind)
		}
		g.observeJobs(in, facts)
		if facts.Cloud != nil {
			g.observeAdvice(facts.Cloud, in.Now)
			g.observeInstances(in, facts)
		}
		g.observeCustody(in, facts)
	}
	m.observePools(in)
	m.observeBound(in)
	m.observeSpend(in)
	maps.DeleteFunc(m.Groups, func(name string, g *GroupMemory) bool {
		return g.Managed == nil && !names(in.Policy, name)
	})
}

// settle ends the doubt about updates that the memory lacks. A shrink fence
// tells of one, which may be on its way yet, or have left nodes that are to go.
func (g *GroupMemory) settle(in Input, name string) {
	g.Settled = true
	if slices.ContainsFunc(in.Slurm.Reservations, func(r cluster.Reservation) bool { return r.Name == ShrinkFence(name) }) {
		g.Inherited, g.Lowered = in.Now, in.Now
	}
}

// undoClockJump keeps a clock that was set back from stretching every wait.
func (g *GroupMemory) undoClockJump(now time.Time) {
	g.Launches.undoClockJump(now)
	past := []*time.Time{&g.Left, &g.OutsideAt, &g.LastJob, &g.LastUpdate, &g.Lowered, &g.Inherited}
	if g.Update != nil {
		past = append(past, &g.Update.Began, &g.Update.Sent)
	}
	for _, t := range past {
		if t.After(now) {
			*t = now
		}
	}
	if g.FailedAt.After(now) {
		back := now.Sub(g.FailedAt)
		g.FailedAt, g.RetryAt = now, g.RetryAt.Add(back)
		if !g.ShrinkAt.IsZero() {
			g.ShrinkAt = g.ShrinkAt.Add(back)
		}
	}
	if latest := now.Add(lastShrinkRetry); g.RetryAt.After(latest) || g.ShrinkAt.After(latest) {
		g.RetryAt, g.ShrinkAt = now, now
	}
}

// observeLimits notices a change of limits that wasn't scalerd's.
func (g *GroupMemory) observeLimits(facts Facts, now time.Time) {
	limits := facts.Cloud.Limits
	if g.Seen != nil && (*g.Seen == limits || g.Update != nil && g.Update.To == limits) {
		return
	}
	if g.Seen != nil {
		g.OutsideAt = now
		if limits.Ceiling < g.Seen.Ceiling {
			g.PinnedAtMax = facts.Config.Max
		} else if limits.Ceiling > g.Seen.Ceiling {
			g.PinnedAtMax = 0
		}
	}
	g.Seen = &limits
}

// observeCustody starts and ends the giving back of a group.
func (g *GroupMemory) observeCustody(in Input, facts Facts) {
	c := facts.Config
	g.Removed = !names(in.Policy, c.Name)
	if managed(c.Mode) {
		if custody := (Custody{c.Provider, c.Nodes, c.Min, c.Max, c.ProviderKeys}); g.Managed == nil || *g.Managed != custody {
			g.Managed = new(custody)
		}
		g.Left = time.Time{}
		return
	}
	if g.Managed == nil {
		return
	}
	if g.Left.IsZero() {
		g.Left = in.Now
	}
	cloud := facts.Cloud
	if cloud != nil && cloud.Err == nil && (g.Update != nil || g.Removing()) {
		return
	}
	done := g.Update == nil && (cloud == nil || cloud.Err == nil && cloud.Floor <= cloud.Range.Fit(fleet.Limits{Floor: c.Min}).Floor)
	for _, r := range in.Slurm.Reservations {
		if group, ok := FenceGroup(r.Name); ok && group == c.Name {
			done = false
		}
	}
	// A floor that stays busy, or a cloud that stays dark, is not waited on for ever.
	if done || in.Now.Sub(g.Left) > shrinkLease {
		g.Settled = g.Settled && g.Update == nil
		g.Managed, g.Left, g.Update, g.Ceiling = nil, time.Time{}, nil, 0
	}
}

// Did records an action. A call to a cloud is recorded before it is sent, so that a
// crash can't hide it; anything else once it has been carried out.
func (m *Memory) Did(action Action, now time.Time) {
	g := m.group(action.Group)
	if action.opened > 0 {
		g.Opened.add(action.opened, now)
		g.LastJob = now
	}
	switch {
	case action.trial:
		g.Trial = Trial{Node: action.Nodes[0], Began: now}
	case action.Kind == PowerDown:
		g.Stopped.add(len(action.Nodes), now)
	case action.Kind == Terminate:
		for _, instance := range action.Instances {
			removal := g.Joins.removal(instance)
			if removal.UnderWay = true; removal.Tries == 0 {
				g.Stopped.add(1, now)
			}
		}
	case action.Update != nil && g.Update != nil:
		g.Update.Sent = time.Time{}
	case action.Update != nil:
		g.LastUpdate = now
		g.Update = &Flight{Update: *action.Update, Kind: action.Kind, Reason: action.Reason, Began: now, AfterFailure: action.afterFailure}
	case action.Kind == RaiseCeiling || action.Kind == LowerCeiling:
		g.Ceiling = action.ceiling
	}
}

// tally counts nodes over the last minute.
type tally []tallyEntry

type tallyEntry struct {
	At    time.Time `json:"at"`
	Nodes int       `json:"nodes"`
}

func (e tallyEntry) expired(now time.Time) bool { return now.Sub(e.At).Abs() >= time.Minute }

func (t *tally) add(nodes int, now time.Time) {
	*t = append(slices.DeleteFunc(*t, func(e tallyEntry) bool { return e.expired(now) }), tallyEntry{now, nodes})
}

func (t *tally) inLastMinute(now time.Time) int {
	nodes := 0
	for _, e := range *t {
		if !e.expired(now) {
			nodes += e.Nodes
		}
	}
	return nodes
}
