package sim

import (
	"fmt"
	"time"

	"scalerd/internal/fleet"
)

func (c *Cluster) editNode(name string, change func(*node)) error {
	return c.edit(func() error {
		nodes, err := c.lookUp([]string{name})
		if err == nil {
			c.emit(Event{Kind: NodeEdited, Group: nodes[0].group.Name, Nodes: []string{name}, By: ByAdmin})
			change(nodes[0])
		}
		return err
	})
}

func (c *Cluster) editGroup(name string, change func(*group)) error {
	return c.edit(func() error {
		g := c.group(name)
		if g == nil {
			return fmt.Errorf("there is no group %q", name)
		}
		change(g)
		return nil
	})
}

// Drain drains a node, which requeues the jobs that wait for it to boot.
func (c *Cluster) Drain(name, reason string) error {
	return c.editNode(name, func(n *node) { c.drain(n, reason, ByAdmin) })
}

// SetDown marks a node DOWN, which ends its instance and requeues its jobs.
func (c *Cluster) SetDown(name, reason string) error {
	return c.editNode(name, func(n *node) { c.setDown(n, reason, ByAdmin) })
}

// Resume clears a node's DRAIN and DOWN.
func (c *Cluster) Resume(name string) error {
	return c.editNode(name, func(n *node) {
		n.drained, n.down = false, false
		c.setReason(n, "")
	})
}

// SetExempt puts a node in SuspendExcNodes, or takes it out.
func (c *Cluster) SetExempt(name string, exempt bool) error {
	return c.editNode(name, func(n *node) { n.exempt = exempt })
}

// Reserve makes a reservation.
func (c *Cluster) Reserve(r Reservation) error {
	return c.edit(func() error {
		if _, err := c.lookUp(r.Nodes); err != nil {
			return err
		}
		return c.reserve(r)
	})
}

// Unreserve deletes a reservation.
func (c *Cluster) Unreserve(name string) error {
	return c.edit(func() error { return c.unreserve(name) })
}

// ChangeLimits starts an update that isn't scalerd's. It takes as long as any.
func (c *Cluster) ChangeLimits(name string, to fleet.Limits) error {
	return c.edit(func() error {
		if g := c.group(name); g != nil && g.Launched {
			g.setLimits(to)
			c.emit(Event{Kind: Resized, Group: name, By: ByAdmin})
			c.scaleIn(g, ByAdmin)
			return nil
		}
		g, err := c.cloudGroup(name)
		if err != nil {
			return err
		}
		return c.beginUpdate(g, Event{Update: fleet.Update{Group: name, From: g.limits(), To: to}, By: ByAdmin})
	})
}

// DoomUpdate makes the next update of a group to end, end in failure.
func (c *Cluster) DoomUpdate(name, failure string) error {
	return c.editGroup(name, func(g *group) { g.doomed = failure })
}

// StallUpdates keeps a group's updates from ending, or lets them end again.
func (c *Cluster) StallUpdates(name string, stalled bool) error {
	return c.editGroup(name, func(g *group) { g.stalled = stalled })
}

// RestartSlurm takes the controller away for a time.
func (c *Cluster) RestartSlurm(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awayUntil = c.now.Add(d)
	c.changed()
}

// SetSkew sets the clock of scalerd's host so far ahead of everyone else's.
func (c *Cluster) SetSkew(skew time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skew = skew
	c.emit(Event{Kind: ClockSet, Until: c.now.Add(skew)})
}
