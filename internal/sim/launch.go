package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/fleet"
)

// Launches says what becomes of a group's launches. The zero value is that they work.
type Launches struct {
	// Code is the error with which those beyond Capacity fail.
	Code     string
	Capacity int
	// Hang gives instances that never join Slurm.
	Hang bool
}

// NoCapacity is how a Spot group runs dry.
var NoCapacity = Launches{Code: "InsufficientInstanceCapacity"}

// refusalTime is how long a cloud takes to give up on a launch.
const refusalTime = 20 * time.Second

// launch is one try to start a node's instance.
type launch struct {
	at       time.Time // zero if there has been no try
	instance string    // empty if it fails
	failure  string
	hangs    bool
}

func (c *Cluster) launch(n *node) {
	g := n.group
	if g.Launches.Code != "" && len(g.instances()) >= g.Launches.Capacity {
		n.launch = launch{at: c.now, failure: fmt.Sprintf("Failed to launch backing instance (Error Code: %s)", g.Launches.Code)}
		return
	}
	n.launch = launch{at: c.now, instance: c.newInstance(), hangs: g.Launches.Hang}
}

func (c *Cluster) newInstance() string {
	c.lastInstance++
	return fmt.Sprintf("i-%08x", c.lastInstance)
}

func (g *group) instances() []fleet.Instance {
	all := slices.Clone(g.orphans)
	for _, n := range g.nodes {
		if n.launch.instance != "" {
			all = append(all, fleet.Instance{ID: n.launch.instance, Launched: n.launch.at})
		}
	}
	return all
}

// failLaunch is what PCS does when no instance comes: the node powers down with
// a reason, and is not DOWN.
func (c *Cluster) failLaunch(n *node) {
	failure := n.launch.failure
	c.emit(Event{Kind: LaunchFailed, Group: n.group.Name, Nodes: []string{n.name}})
	c.evict(n, ByCloud, everyJob)
	c.stop(n)
	if !n.drained {
		c.setReason(n, failure)
	}
}

// SetLaunches decides the fate of a group's launches from now on.
func (c *Cluster) SetLaunches(name string, launches Launches) error {
	return c.editGroup(name, func(g *group) { g.Launches = launches })
}

// SetPrice changes what a group's nodes cost, those that run included.
func (c *Cluster) SetPrice(name string, price float64) error {
	return c.editGroup(name, func(g *group) {
		if price > g.Price {
			c.emit(Event{Kind: PriceRose, Group: name})
		}
		g.Price = price
	})
}

// Reclaim takes a Spot node's instance away, and requeues its jobs.
func (c *Cluster) Reclaim(name string) error {
	return c.edit(func() error {
		n := c.nodes[name]
		if n == nil || !n.group.Spot || n.power != Up {
			return fmt.Errorf("%s is not a Spot node that is up", name)
		}
		if m := n.machine; m != nil {
			if !m.ending() {
				m.gone, m.by, m.replaced = c.now, ByCloud, true
			}
			return nil
		}
		n.group.interruptions = append(n.group.interruptions, c.now)
		c.evict(n, ByCloud, everyJob)
		c.stop(n)
		return nil
	})
}

// Orphan starts an instance of a group that no node will ever stand for.
func (c *Cluster) Orphan(name string) error {
	return c.editGroup(name, func(g *group) {
		g.orphans = append(g.orphans, fleet.Instance{ID: c.newInstance(), Launched: c.now})
	})
}

// Advise tells of prices and instances, or of nothing but the fault that it met.
func (p Cloud) Advise(_ context.Context, names []string) map[string]fleet.Advice {
	c := p.c
	advice := make(map[string]fleet.Advice, len(names))
	err := c.serve(AskAdvice, func() error {
		for _, name := range names {
			if g, err := c.cloudGroup(name); err == nil {
				advice[name] = c.advice(g)
			}
		}
		return nil
	})
	if err != nil {
		for _, name := range names {
			advice[name] = fleet.Advice{Problems: []string{"prices and instances are unknown: " + err.Error()}}
		}
	}
	return advice
}

func (c *Cluster) advice(g *group) fleet.Advice {
	// EC2 forgets an instance about an hour after its end, and is late to show a new one.
	g.interruptions = slices.DeleteFunc(g.interruptions, func(at time.Time) bool { return c.now.Sub(at) > time.Hour })
	shown := slices.DeleteFunc(g.instances(), func(i fleet.Instance) bool { return c.now.Sub(i.Launched) < c.spec.InstanceLag })
	a := fleet.Advice{
		Price: g.Price, VCPUs: g.CPUs,
		Instances: shown, InstancesAt: c.now.Add(c.skew), Interruptions: slices.Clone(g.interruptions),
	}
	if g.Spot && g.OnDemandPrice > 0 {
		a.SpotPercent = 100 * g.Price / g.OnDemandPrice
	}
	return a
}

// charge adds the cost of the time until then to each group's bill.
func (c *Cluster) charge(until time.Time) {
	hours := until.Sub(c.now).Hours()
	for _, g := range c.groups {
		if g.Price == 0 || hours <= 0 {
			continue
		}
		g.spent += g.Price * hours * float64(len(g.machines))
		for _, n := range g.nodes {
			if n.paid {
				g.spent += g.Price * hours
			}
		}
	}
}
