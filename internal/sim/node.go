package sim

import "time"

// Power is a node's power state.
type Power int

// The power states, in the order in which the scheduler prefers them.
const (
	Up Power = iota
	Booting
	Off
	Stopping
)

func (p Power) String() string { return [...]string{"up", "booting", "off", "stopping"}[p] }

// requeueDelay is how long Slurm holds back a job that it has requeued.
const requeueDelay = 2 * time.Minute

type node struct {
	name   string
	number int
	group  *group

	power    Power
	since    time.Time // when it began to boot or stop
	launched time.Time // when its instance was started; zero if it wasn't
	lastBusy time.Time
	leaving  bool // power_down_asap is waiting for its jobs

	drained, down bool
	exempt        bool
	reason        string

	jobs, usedCPUs int
}

func (n *node) inFloor() bool { return n.number <= n.group.floorEnd(n.group.Floor) }

// floorEnd is the number of a floor's last node. A floor is a group's first
// nodes, whose numbers can have gaps after a shrink.
func (g *group) floorEnd(floor int) int {
	if floor = min(floor, len(g.nodes)); floor == 0 {
		return 0
	}
	return g.nodes[floor-1].number
}

func (n *node) takesJobs() bool {
	return n.power != Stopping && !n.leaving && !n.drained && !n.down
}

// runNode is Slurm's power saving, and the cloud's care for the floor.
func (c *Cluster) runNode(n *node) {
	switch n.power {
	case Off:
		if n.inFloor() && n.takesJobs() {
			c.wake(n, true)
		}
	case Booting:
		if n.launched.IsZero() && n.inFloor() {
			c.wake(n, true)
		}
		if !n.launched.IsZero() && c.due(n.launched.Add(n.group.Boot)) {
			n.power, n.lastBusy = Up, c.now
			c.changed()
		} else if c.due(n.since.Add(c.spec.ResumeTimeout)) {
			c.setDown(n, "ResumeTimeout reached", ByResumeTimeout)
		}
	case Up:
		if n.jobs == 0 && (n.leaving || c.idledOut(n)) {
			c.stop(n)
		}
	case Stopping:
		if c.due(n.since.Add(c.spec.SuspendTimeout)) {
			n.power = Off
			c.changed()
		}
	}
}

func (c *Cluster) idledOut(n *node) bool {
	return c.spec.SuspendTime > 0 && !n.exempt && !n.inFloor() && c.due(n.lastBusy.Add(c.spec.SuspendTime))
}

// wake makes an off node boot. Unless it is launched, it never comes up.
func (c *Cluster) wake(n *node, launch bool) {
	if n.power == Off {
		n.power, n.since, n.launched = Booting, c.now, time.Time{}
		c.emit(Event{Kind: NodeWoken, Group: n.group.Name, Nodes: []string{n.name}})
	}
	if n.power == Booting && launch && n.launched.IsZero() {
		n.launched = c.now
	}
	c.changed()
}

func (c *Cluster) stop(n *node) {
	if n.leaving {
		// Whoever set them, power_down_asap clears these.
		n.leaving, n.drained, n.down, n.reason = false, false, false, ""
	}
	n.power, n.since = Stopping, c.now
	c.emit(Event{Kind: NodeStopped, Group: n.group.Name, Nodes: []string{n.name}})
	c.changed()
}

func (c *Cluster) setDown(n *node, reason string, by Cause) {
	c.evict(n, by, func(*job) bool { return true })
	n.power, n.down, n.leaving, n.reason = Off, true, false, reason
	c.changed()
}
