package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/fleet"
)

// Cloud is a service like PCS, as scalerd's client for it sees it.
type Cloud struct{ c *Cluster }

// Cloud returns scalerd's way to the groups that are neither Fixed nor Launched.
func (c *Cluster) Cloud() Cloud { return Cloud{c} }

// keptTokens is how many idempotency tokens a group remembers.
const keptTokens = 16

type update struct {
	to       fleet.Limits
	strategy string
	by       Cause
	ends     time.Time
}

// lateUpdate is a request that is still on its way to the cloud.
type lateUpdate struct {
	fleet.Update
	arrives time.Time
}

func refuse(fault fleet.Fault, format string, args ...any) error {
	return &fleet.Error{Fault: fault, Err: fmt.Errorf(format, args...)}
}

func (c *Cluster) cloudGroup(name string) (*group, error) {
	if g := c.group(name); g != nil && !g.Fixed && !g.Launched {
		return g, nil
	}
	return nil, refuse(fleet.NotFound, "the cloud has no group %q", name)
}

// Read returns the named groups. One that is updating shows its old limits.
func (p Cloud) Read(_ context.Context, names []string) (fleet.Fleet, error) {
	c := p.c
	read := fleet.Fleet{Groups: make(map[string]fleet.Group, len(names)), NodeLimit: c.spec.NodeLimit}
	err := c.serve(ReadCloud, func() error {
		for _, name := range names {
			if g, err := c.cloudGroup(name); err != nil {
				read.Groups[name] = fleet.Group{Err: err}
			} else {
				read.Groups[name] = fleet.Group{Limits: g.limits(), Status: g.status(), Detail: g.failure, Spot: g.Spot, Strategy: g.Strategy}
			}
		}
		for _, g := range c.groups {
			if g.Fixed || g.Launched || slices.Contains(names, g.Name) {
				continue
			}
			read.Unnamed += g.Ceiling
			if g.update != nil {
				read.Busy = fmt.Sprintf("group %s is updating", g.Name)
			}
		}
		return nil
	})
	if err != nil {
		return fleet.Fleet{}, err
	}
	return read, nil
}

func (g *group) status() fleet.Status {
	switch {
	case g.update != nil:
		return fleet.Updating
	case g.failure != "":
		return fleet.Failed
	}
	return fleet.Ready
}

// Update starts a change if the group is still as u.From says.
func (p Cloud) Update(_ context.Context, u fleet.Update) error {
	c := p.c
	return c.serveLate(Event{Call: UpdateCloud, Update: u}, func(late time.Duration) error {
		c.emit(Event{Kind: UpdateAsked, Group: u.Group, Update: u})
		g, err := c.cloudGroup(u.Group)
		switch {
		case err != nil:
			return err
		case g.update != nil:
			return refuse(fleet.Conflict, "group %s is updating", g.Name)
		case g.limits() == u.To && cmp.Or(u.Strategy, g.Strategy) == g.Strategy:
			return nil
		case g.limits() != u.From:
			return refuse(fleet.Changed, "group %s is at %d/%d", g.Name, g.Floor, g.Ceiling)
		case late > 0:
			c.late = append(c.late, lateUpdate{u, c.now.Add(late)})
			c.changed()
			return nil
		}
		return c.receive(g, u, false)
	})
}

// arrives delivers a late request when its time has come. The check of From was
// the client's, so the cloud applies it to whatever limits the group has by now.
func (c *Cluster) arrives(u lateUpdate) bool {
	if !c.due(u.arrives) {
		return false
	}
	g := c.group(u.Group)
	u.From = g.limits()
	_ = c.receive(g, u.Update, true) // no one waits for the answer
	return true
}

func (c *Cluster) receive(g *group, u fleet.Update, late bool) error {
	if u.Token != "" && slices.Contains(g.tokens, u.Token) {
		return nil // a repeat gets the first answer, and starts nothing
	}
	if err := c.beginUpdate(g, Event{Update: u, By: ByScalerd, Late: late}); err != nil {
		return err
	}
	g.tokens = append(g.tokens[max(0, len(g.tokens)-keptTokens):], u.Token)
	return nil
}

func (c *Cluster) beginUpdate(g *group, begun Event) error {
	u := begun.Update
	total := u.To.Ceiling
	for _, other := range c.groups {
		if other.update != nil && (other == g || !c.spec.ParallelUpdates) {
			return refuse(fleet.Conflict, "group %s is updating", other.Name)
		}
		if other != g && !other.Fixed && !other.Launched {
			total += other.claim()
		}
	}
	if u.To.Floor < 0 || u.To.Floor > u.To.Ceiling {
		return refuse(fleet.Invalid, "a floor of %d doesn't fit a ceiling of %d", u.To.Floor, u.To.Ceiling)
	}
	if u.Strategy != "" && !g.Spot {
		return refuse(fleet.Invalid, "group %s is not a Spot group", g.Name)
	}
	if c.spec.NodeLimit > 0 && total > c.spec.NodeLimit {
		return refuse(fleet.Quota, "the ceilings would add up to %d, and the cluster allows %d", total, c.spec.NodeLimit)
	}
	begun.Kind, begun.Group = UpdateBegun, g.Name
	c.emit(begun)
	g.update, g.failure = &update{to: u.To, strategy: u.Strategy, by: begun.By, ends: c.now.Add(c.spec.UpdateTime)}, ""
	c.changed()
	return nil
}

// claim is the group's part of the cluster's node limit.
func (g *group) claim() int {
	if g.update != nil {
		return max(g.Ceiling, g.update.to.Ceiling)
	}
	return g.Ceiling
}

func (c *Cluster) finishUpdate(g *group) {
	u, from := g.update, g.limits()
	g.update, g.failure, g.doomed = nil, g.doomed, ""
	if g.failure == "" {
		c.applyLimits(g, u)
		c.awayUntil = c.now.Add(c.spec.UpdateOutage)
	}
	c.emit(Event{Kind: UpdateEnded, Group: g.Name, By: u.by, Update: fleet.Update{Group: g.Name, From: from, To: g.limits()}})
}

func (c *Cluster) applyLimits(g *group, u *update) {
	if c.spec.FloorKills {
		for _, n := range g.nodes {
			if n.inFloor() && n.number > g.floorEnd(u.to.Floor) && (n.power == Up || n.power == Booting) {
				c.evict(n, u.by, everyJob)
				c.stop(n)
			}
		}
	}
	if u.to.Ceiling < g.Ceiling {
		g.removalAt, g.removalBy = c.now.Add(c.spec.RemovalLag), u.by
	}
	g.Floor, g.Ceiling, g.Strategy = u.to.Floor, u.to.Ceiling, cmp.Or(u.strategy, g.Strategy)
	c.addNodes(g)
}

// surplus picks the nodes that are beyond a group's ceiling.
func (c *Cluster) surplus(g *group) []*node {
	nodes := slices.DeleteFunc(slices.Clone(g.nodes), (*node).inFloor)
	switch c.spec.Removal {
	case RemoveHighest:
		slices.Reverse(nodes)
	case RemoveBusiest:
		slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(b.jobs, a.jobs) })
	case RemoveLowest:
	}
	return nodes[:max(0, len(g.nodes)-g.Ceiling)]
}

// remove deletes a node from Slurm, without a drain.
func (c *Cluster) remove(n *node, by Cause) {
	c.evict(n, by, everyJob)
	c.pending = slices.DeleteFunc(c.pending, func(j *job) bool {
		lost := slices.Contains(j.Named, n.name)
		if lost {
			c.emit(Event{Kind: JobLost, Job: j.id, Group: n.group.Name, Nodes: []string{n.name}, By: by})
		}
		return lost
	})
	for i, r := range c.reservations {
		// Snapshots and states that are already out share the old list.
		c.reservations[i].Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(name string) bool { return name == n.name })
	}
	c.reservations = slices.DeleteFunc(c.reservations, func(r Reservation) bool { return len(r.Nodes) == 0 })
	n.group.nodes = slices.DeleteFunc(n.group.nodes, func(other *node) bool { return other == n })
	delete(c.nodes, n.name)
}
