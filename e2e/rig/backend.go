//go:build e2e

package rig

import (
	"fmt"
	"slices"
	"strings"

	"scalerd/e2e/lab"
	"scalerd/internal/fleet/pcs/pcstest"
)

// backend does to a lab what PCS does to its Slurm.
type backend struct{ lab *lab.Lab }

// Apply restarts the controller whenever the nodes change, since Slurm takes a
// new list of nodes in no other way.
func (b backend) Apply(c pcstest.Change) error {
	names := func(numbers []int) (nodes []string) {
		for _, n := range numbers {
			nodes = append(nodes, fmt.Sprint(c.Group, "-", n))
		}
		return nodes
	}
	freed := slices.DeleteFunc(slices.Clone(c.Terminate), func(n int) bool { return !slices.Contains(c.Nodes, n) })
	err := b.set("power_down_force", names(freed))
	switch {
	case err != nil:
	case c.Resized:
		err = b.lab.SetNodes(c.Group, c.Nodes)
	case c.RestartController:
		err = b.lab.RestartController()
	}
	if err != nil {
		return err
	}
	return b.set("power_up", names(c.Static))
}

// Instances has one machine for each time that Slurm resumed a node.
func (b backend) Instances() (instances []pcstest.Instance) {
	running := map[string]int{} // by node, an index into instances
	for _, e := range b.lab.PowerLog() {
		i, runs := running[e.Node]
		switch {
		case e.Resume && !runs:
			running[e.Node] = len(instances)
			instances = append(instances, pcstest.Instance{ID: lab.InstanceID(e.Node), Group: e.Group(), Address: "127.0.0.1", Launched: e.At})
		case !e.Resume && runs:
			instances[i].Ended = e.At
			delete(running, e.Node)
		}
	}
	return instances
}

func (b backend) set(state string, nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	_, err := b.lab.Try(lab.Root, "scontrol", "update", "nodename="+strings.Join(nodes, ","), "state="+state)
	return err
}
