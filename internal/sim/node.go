package sim

import (
	"time"

	"scalerd/internal/cluster"
)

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
	launch   launch
	paid     bool // from its waking until it is off again
	lastBusy time.Time
	leaving  bool // power_down_asap is waiting for its jobs

	drained, down bool
	exempt        bool
	reason        string
	reasonAt      time.Time

	jobs, usedCPUs int

	machine *machine // of a node that has joined
	retired bool     // it has been made a placeholder
}

func (n *node) inFloor() bool { return n.machine == nil && n.number <= n.group.floorEnd(n.group.Floor) }

// floorEnd is the number of a floor's last node. A floor is a group's first
// nodes, whose numbers can have gaps after a shrink.
func (g *group) floorEnd(floor int) int {
	if floor = min(floor, len(g.nodes)); floor == 0 {
		return 0
	}
	return g.nodes[floor-1].number
}

func (n *node) takesJobs() bool {
	return n.power != Stopping && !n.leaving && !n.drained && !n.down && !n.retired
}

// runNode is Slurm's power saving, and the cloud's care for the floor.
func (c *Cluster) runNode(n *node) {
	if n.machine != nil {
		c.runJoined(n)
		return
	}
	switch n.power {
	case Off:
		if n.inFloor() && n.takesJobs() {
			c.wake(n, true)
		}
	case Booting:
		c.runBoot(n)
	case Up:
		if n.jobs == 0 && (n.leaving || c.idledOut(n)) {
			c.stop(n)
		}
	case Stopping:
		if c.due(n.since.Add(c.spec.SuspendTimeout)) {
			n.power, n.paid = Off, false
			c.changed()
		}
	}
}

func (c *Cluster) runBoot(n *node) {
	if n.launch.at.IsZero() && n.inFloor() {
		c.wake(n, true)
	}
	switch l := n.launch; {
	case l.failure != "" && c.due(l.at.Add(refusalTime)):
		c.failLaunch(n)
	case l.instance != "" && !l.hangs && c.due(l.at.Add(n.group.Boot)):
		n.power, n.lastBusy = Up, c.now
		c.changed()
	case c.due(n.since.Add(c.spec.ResumeTimeout)):
		reason := cluster.MissedBootReason
		if n.drained || n.leaving {
			reason, n.drained = n.reason+" : "+reason, false
		}
		c.setDown(n, reason, ByResumeTimeout)
	}
}

func (c *Cluster) idledOut(n *node) bool {
	return c.spec.SuspendTime > 0 && !n.exempt && !n.inFloor() && c.due(n.lastBusy.Add(c.spec.SuspendTime))
}

// wake makes an off node boot. Unless it is launched, it never comes up.
func (c *Cluster) wake(n *node, launch bool) {
	if n.power == Off {
		n.power, n.paid, n.since = Booting, true, c.now
		c.emit(Event{Kind: NodeWoken, Group: n.group.Name, Nodes: []string{n.name}})
	}
	if n.power == Booting && launch && n.launch.at.IsZero() {
		c.launch(n)
	}
	c.changed()
}

func (c *Cluster) stop(n *node) {
	if n.leaving {
		// Whoever set them, power_down_asap clears these.
		n.leaving, n.drained, n.down = false, false, false
		c.setReason(n, "")
	}
	n.power, n.since, n.launch = Stopping, c.now, launch{}
	c.emit(Event{Kind: NodeStopped, Group: n.group.Name, Nodes: []string{n.name}})
	c.changed()
}

func (c *Cluster) setDown(n *node, reason string, by Cause) {
	c.evict(n, by, everyJob)
	if n.down = true; n.machine == nil {
		n.power, n.paid, n.launch, n.leaving = Off, false, launch{}, false
	}
	c.setReason(n, reason)
	c.changed()
}

// drain requeues the jobs that wait for the node to boot.
func (c *Cluster) drain(n *node, reason string, by Cause) {
	n.drained = true
	c.setReason(n, reason)
	if n.power == Booting {
		c.evict(n, by, func(j *job) bool { return j.started.IsZero() })
	}
}

func (c *Cluster) setReason(n *node, reason string) {
	if n.reason, n.reasonAt = reason, c.now; reason == "" {
		n.reasonAt = time.Time{}
	}
}
