package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/fleet"
)

// Scaler is a service like EC2 Auto Scaling, as scalerd's client for it sees it.
// It has no idempotency tokens, and its limits change at once.
type Scaler struct{ c *Cluster }

// Scaler returns scalerd's way to the groups that are Launched.
func (c *Cluster) Scaler() Scaler { return Scaler{c} }

const (
	launchDelay = 10 * time.Second
	endingTime  = 45 * time.Second
	// slurmdTimeout is how long Slurm goes on using a node whose instance has gone.
	slurmdTimeout = 5 * time.Minute
	// A Launched group has so many placeholders, numbered from past firstPlaceholder.
	placeholders, firstPlaceholder = 8, 100
)

// scaled is the part of a group that is Launched.
type scaled struct {
	size       int
	protected  bool
	machines   []*machine
	nextLaunch time.Time
	failures   []fleet.LaunchFailure
}

type machine struct {
	id       string
	launched time.Time
	hangs    bool
	joined   bool
	gone     time.Time // when it will be, or was; zero until it is being ended
	by       Cause
	replaced bool
}

func (m *machine) ending() bool { return !m.gone.IsZero() }

// lateCall is a request that is still on its way to the scaler.
type lateCall struct {
	arrives time.Time
	do      func()
}

func (g *group) live() []*machine {
	return slices.DeleteFunc(slices.Clone(g.machines), (*machine).ending)
}

func (g *group) launches() fleet.Launches {
	l := fleet.Launches{Size: g.size, Failures: slices.Clone(g.failures)}
	for _, m := range g.machines {
		l.Instances = append(l.Instances, fleet.Instance{ID: m.id, Launched: m.launched, Ending: m.ending()})
	}
	if !g.protected {
		l.Exposed = "a scale-in may end any instance"
	}
	return l
}

func (c *Cluster) readScaled(name string) (*group, fleet.Group) {
	g := c.group(name)
	if g == nil || !g.Launched {
		return nil, fleet.Group{Err: refuse(fleet.NotFound, "the scaler has no group %q", name)}
	}
	return g, fleet.Group{Limits: g.limits(), Status: fleet.Ready, Spot: g.Spot, Strategy: g.Strategy, Launches: g.launches()}
}

// Read returns the named groups.
func (p Scaler) Read(_ context.Context, names []string) (fleet.Fleet, error) {
	read := fleet.Fleet{Groups: make(map[string]fleet.Group, len(names)), Parallel: true}
	err := p.c.serve(ReadScaler, func() error {
		for _, name := range names {
			_, read.Groups[name] = p.c.readScaled(name)
		}
		return nil
	})
	return read, err
}

// Update changes a group that is still as the update says.
func (p Scaler) Update(_ context.Context, u fleet.Update) error {
	c := p.c
	return c.serveLate(Event{Call: UpdateScaler, Update: u}, func(late time.Duration) error {
		c.emit(Event{Kind: ResizeAsked, Group: u.Group, Update: u})
		g, read := c.readScaled(u.Group)
		if err := u.Check(read, u.Group); err != nil {
			return err
		}
		if r := u.Resize; r != nil && (r.To < u.To.Floor || r.To > u.To.Ceiling) || u.To.Floor > u.To.Ceiling {
			c.emit(Event{Kind: Malformed, Update: u})
			return refuse(fleet.Invalid, "the size and the limits don't fit")
		}
		c.deliver(late, func() {
			if u.To != u.From {
				g.setLimits(u.To)
			}
			if u.Resize != nil {
				g.size = min(max(u.Resize.To, g.Floor), g.Ceiling)
			}
			g.protected, g.Strategy = g.protected || u.Protect, cmp.Or(u.Strategy, g.Strategy)
			c.emit(Event{Kind: Resized, Group: g.Name, By: ByScalerd, Update: u, Late: late > 0})
			c.scaleIn(g, ByScalerd)
		})
		return nil
	})
}

// Terminate ends one instance. Arriving twice, it lowers the size twice.
func (p Scaler) Terminate(_ context.Context, group, instance string) error {
	c := p.c
	return c.serveLate(Event{Call: TerminateInstance}, func(late time.Duration) error {
		c.emit(Event{Kind: TerminateAsked, Group: group, Instance: instance})
		g, read := c.readScaled(group)
		if g == nil {
			return read.Err
		}
		live := g.live()
		i := slices.IndexFunc(live, func(m *machine) bool { return m.id == instance })
		if i < 0 {
			return nil
		}
		m, decrement := live[i], g.size > g.Floor && g.size >= len(live)
		c.deliver(late, func() {
			if !slices.Contains(g.machines, m) || decrement && g.size <= g.Floor {
				return
			}
			if decrement {
				g.size--
			}
			if !m.ending() {
				m.gone, m.by, m.replaced = c.now.Add(endingTime), ByScalerd, !decrement
			}
		})
		return nil
	})
}

func (c *Cluster) deliver(late time.Duration, do func()) {
	if c.changed(); late == 0 {
		do()
	} else {
		c.lateCalls = append(c.lateCalls, lateCall{c.now.Add(late), do})
	}
}

func (g *group) setLimits(to fleet.Limits) {
	g.Floor, g.Ceiling, g.size = to.Floor, to.Ceiling, min(max(g.size, to.Floor), to.Ceiling)
}

// scaleIn ends the oldest instances beyond the size, whatever they hold, unless they are protected.
func (c *Cluster) scaleIn(g *group, by Cause) {
	if live := g.live(); !g.protected {
		for _, m := range live[:max(0, len(live)-g.size)] {
			m.gone, m.by = c.now.Add(endingTime), by
		}
	}
}

// runScaler boots and ends a group's instances, and launches those that its size calls for.
func (c *Cluster) runScaler(g *group) {
	g.machines = slices.DeleteFunc(g.machines, func(m *machine) bool {
		if m.ending() && c.due(m.gone) {
			return true
		}
		if !m.joined && !m.hangs && c.due(m.launched.Add(g.Boot)) {
			c.join(g, m)
		}
		return false
	})
	if len(g.live()) >= g.size {
		g.nextLaunch = time.Time{}
		return
	}
	if g.nextLaunch.IsZero() {
		g.nextLaunch = c.now.Add(launchDelay)
	}
	if !c.due(g.nextLaunch) {
		return
	}
	for c.changed(); len(g.live()) < g.size; {
		if g.Launches.Code != "" && len(g.machines) >= g.Launches.Capacity {
			g.failures = append(g.failures[max(0, len(g.failures)-4):], fleet.LaunchFailure{At: c.now, Cause: g.Launches.Code})
			g.nextLaunch = c.now.Add(time.Minute)
			c.emit(Event{Kind: LaunchFailed, Group: g.Name})
			return
		}
		g.machines = append(g.machines, &machine{id: c.newInstance(), launched: c.now, hangs: g.Launches.Hang})
	}
}

// join gives an instance the lowest name that is free, even a retired node's.
func (c *Cluster) join(g *group, m *machine) {
	for number := 1; !m.joined; number++ {
		name := fmt.Sprintf("%s-%d", g.Name, number)
		n := c.nodes[name]
		if n == nil {
			n = &node{name: name, number: number, group: g, retired: true}
			c.nodes[name], g.nodes = n, append(g.nodes, n)
		}
		if n.retired {
			*n = node{name: name, number: number, group: g, power: Up, lastBusy: c.now, machine: m}
			m.joined = true
			c.emit(Event{Kind: NodeJoined, Group: g.Name, Nodes: []string{name}, Instance: m.id})
		}
	}
	slices.SortFunc(g.nodes, func(a, b *node) int { return cmp.Compare(a.number, b.number) })
	c.changed()
}

// runJoined fails the jobs of a node whose instance has gone, and any that come later.
func (c *Cluster) runJoined(n *node) {
	m := n.machine
	if n.retired || !m.ending() || !c.due(m.gone) {
		return
	}
	if n.jobs > 0 {
		c.evict(n, m.by, everyJob)
		c.changed()
	}
	if !n.down && c.due(m.gone.Add(slurmdTimeout)) {
		if n.down = true; !n.drained {
			c.setReason(n, "Not responding")
		}
	}
}

func (c *Cluster) vacate(n *node) error {
	if n.jobs > 0 || n.machine == nil {
		return fmt.Errorf("invalid node state for %s", n.name)
	}
	n.retired, n.down = true, false
	return nil
}

func (c *Cluster) deleteNode(n *node) error {
	if state := c.nodeState(n); n.jobs > 0 || n.machine == nil || state.Fenced || state.Reserved {
		return fmt.Errorf("node %s is busy", n.name)
	}
	c.remove(n, ByScalerd)
	return nil
}

// paidFor counts the instances that a Launched group has or is about to have. A
// replacement isn't counted beside the instance that it replaces.
func (g *group) paidFor() int {
	paid := max(g.size, len(g.live()))
	for _, m := range g.machines {
		if m.ending() && !m.replaced {
			paid++
		}
	}
	return paid
}
