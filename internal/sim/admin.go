package sim

import "scalerd/internal/fleet"

func (c *Cluster) editNode(name string, change func(*node)) error {
	return c.edit(func() error {
		nodes, err := c.lookUp([]string{name})
		if err == nil {
			change(nodes[0])
		}
		return err
	})
}

// Drain drains a node, which requeues the jobs that wait for it to boot.
func (c *Cluster) Drain(name, reason string) error {
	return c.editNode(name, func(n *node) {
		n.drained, n.reason = true, reason
		if n.power == Booting {
			c.evict(n, ByAdmin, func(j *job) bool { return j.started.IsZero() })
		}
	})
}

// SetDown marks a node DOWN, which ends its instance and requeues its jobs.
func (c *Cluster) SetDown(name, reason string) error {
	return c.editNode(name, func(n *node) { c.setDown(n, reason, ByAdmin) })
}

// Resume clears a node's DRAIN and DOWN.
func (c *Cluster) Resume(name string) error {
	return c.editNode(name, func(n *node) { n.drained, n.down, n.reason = false, false, "" })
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

// ChangeLimits starts an update that isn't scalerd's. It takes as long as any.
func (c *Cluster) ChangeLimits(name string, to fleet.Limits) error {
	return c.edit(func() error {
		g, err := c.cloudGroup(name)
		if err != nil {
			return err
		}
		return c.beginUpdate(g, fleet.Update{Group: name, From: g.limits(), To: to}, ByAdmin)
	})
}

// DoomUpdate makes the next update of a group to end, end in failure.
func (c *Cluster) DoomUpdate(name, failure string) error {
	return c.edit(func() error {
		g, err := c.cloudGroup(name)
		if err == nil {
			g.doomed = failure
		}
		return err
	})
}
