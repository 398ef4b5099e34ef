package sim

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
)

// Cluster is a Slurm controller, its nodes and the cloud behind them. Its own
// methods are what users and administrators do; Slurm, Cloud and Store are what
// scalerd sees. Nothing is scheduled, booted or ended except by Advance. It is
// safe for concurrent use.
type Cluster struct {
	mu   sync.Mutex
	spec Spec
	now  time.Time
	next time.Time // nothing happens by itself before then

	groups       []*group // by name
	nodes        map[string]*node
	pending      []*job
	running      []*job
	lastJob      uint32
	reservations []Reservation
	awayUntil    time.Time     // the controller is restarting
	skew         time.Duration // of scalerd's clock
	late         []lateUpdate
	lateCalls    []lateCall
	lastInstance int
	files        Files

	intercept func(Call) Fault
	faults    map[Call][]Fault
}

type group struct {
	Group
	scaled
	shape   *cluster.Shape
	nodes   []*node // by number
	update  *update
	tokens  []string // of the last updates that were accepted
	failure string   // of the last update
	doomed  string   // the failure that awaits the next update
	stalled bool     // no update of it ends

	// Nodes above the ceiling go then, for the sake of whoever lowered it.
	removalAt time.Time
	removalBy Cause

	orphans       []fleet.Instance
	interruptions []time.Time
	spent         float64
}

// nodeMemory is in MiB. Jobs here don't compete for it.
const nodeMemory = 16 << 10

// New returns a cluster with the floors' nodes up and every other node off.
func New(spec Spec) *Cluster {
	spec = spec.withDefaults()
	c := &Cluster{
		spec: spec, now: spec.Start, next: spec.Start, lastJob: spec.LastJob,
		nodes: map[string]*node{}, faults: map[Call][]Fault{},
	}
	for _, described := range spec.Groups {
		g := &group{Group: described.withDefaults()}
		g.shape = &cluster.Shape{
			CPUs: g.CPUs, Sockets: 1, ThreadsPerCore: 1, Memory: nodeMemory, Features: g.Features, Weight: g.Weight,
		}
		c.groups = append(c.groups, g)
		if g.Launched {
			g.size = g.Floor
			continue
		}
		c.addNodes(g)
		for _, n := range g.nodes[:g.Floor] {
			n.power, n.paid, n.lastBusy = Up, true, c.now
			n.launch = launch{at: c.now, instance: c.newInstance()}
		}
	}
	slices.SortFunc(c.groups, func(a, b *group) int { return cmp.Compare(a.Name, b.Name) })
	return c
}

// Now is the virtual time.
func (c *Cluster) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// HostTime is what the clock of scalerd's host says.
func (c *Cluster) HostTime() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now.Add(c.skew)
}

// Advance lets time pass. Advance(0) runs the scheduler.
func (c *Cluster) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	end := c.now.Add(d)
	for !c.next.After(end) {
		c.charge(c.next)
		c.now, c.next = c.next, c.next.Add(24*time.Hour)
		c.settle()
	}
	c.charge(end)
	c.now = end
}

// settle does everything that is due now.
func (c *Cluster) settle() {
	c.late = slices.DeleteFunc(c.late, c.arrives)
	c.lateCalls = slices.DeleteFunc(c.lateCalls, func(call lateCall) bool {
		arrived := c.due(call.arrives)
		if arrived {
			call.do()
		}
		return arrived
	})
	for _, g := range c.groups {
		if g.Launched {
			c.runScaler(g)
			continue
		}
		if g.update != nil && !g.stalled && c.due(g.update.ends) {
			c.finishUpdate(g)
		}
		if len(g.nodes) > g.Ceiling && c.due(g.removalAt) {
			for _, n := range c.surplus(g) {
				c.remove(n, g.removalBy)
			}
		}
	}
	c.reservations = slices.DeleteFunc(c.reservations, func(r Reservation) bool {
		over := c.due(r.End)
		if over {
			c.emit(Event{Kind: FenceLapsed, Fence: r.Name})
		}
		return over
	})
	c.runJobs()
	for _, g := range c.groups {
		for _, n := range g.nodes {
			c.runNode(n)
		}
	}
	if c.due(c.awayUntil) {
		c.schedule()
	}
}

// due reports whether a time has come. If not, Advance will stop there.
func (c *Cluster) due(t time.Time) bool {
	if !t.After(c.now) {
		return true
	}
	if t.Before(c.next) {
		c.next = t
	}
	return false
}

// changed asks for another round of settle at this instant.
func (c *Cluster) changed() { c.next = c.now }

// edit makes a change from outside the simulation's own course.
func (c *Cluster) edit(change func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed()
	return change()
}

func (c *Cluster) group(name string) *group {
	for _, g := range c.groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// lookUp finds all of the nodes or, as scontrol does, none.
func (c *Cluster) lookUp(names []string) ([]*node, error) {
	nodes := make([]*node, len(names))
	for i, name := range names {
		if nodes[i] = c.nodes[name]; nodes[i] == nil {
			return nil, fmt.Errorf("invalid node name %q", name)
		}
	}
	return nodes, nil
}

// addNodes fills a group up to its ceiling, with the lowest free numbers that
// leave its floor as it is.
func (c *Cluster) addNodes(g *group) {
	for number := g.floorEnd(g.Floor) + 1; len(g.nodes) < g.Ceiling; number++ {
		name := fmt.Sprintf("%s-%d", g.Name, number)
		if c.nodes[name] == nil {
			c.nodes[name] = &node{name: name, number: number, group: g, power: Off}
			g.nodes = append(g.nodes, c.nodes[name])
		}
	}
	slices.SortFunc(g.nodes, func(a, b *node) int { return cmp.Compare(a.number, b.number) })
}
