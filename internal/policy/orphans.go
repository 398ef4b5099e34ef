package policy

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// orphanGrace is how long an instance has to join Slurm.
const orphanGrace = 15 * time.Minute

// observeInstances notes since when each instance has run with no Slurm node.
func (g *GroupMemory) observeInstances(in Input, facts Facts) {
	instances := facts.Cloud.Advice.Instances
	if len(instances) == 0 || facts.roll != nil {
		g.Strays = nil
		return
	}
	byID, byAddress := map[string]int{}, map[string]int{}
	// A node that matches no instance could be any of them.
	anonymous := facts.Nodes.Minus(in.Slurm.States.Off, in.Slurm.States.Future)
	for i := range anonymous.All() {
		if node := &in.Slurm.Nodes[i]; node.InstanceID != "" {
			byID[node.InstanceID] = i
		} else {
			byAddress[node.Address] = i
		}
	}
	var unmatched []string
	for _, instance := range instances {
		node, matched := byID[instance.ID]
		if !matched && instance.Address != "" {
			node, matched = byAddress[instance.Address]
		}
		if matched {
			anonymous.Remove(node)
		} else if in.Now.Sub(instance.Launched) >= orphanGrace {
			unmatched = append(unmatched, instance.ID)
		}
	}
	for _, node := range byID {
		anonymous.Remove(node)
	}
	slices.Sort(unmatched)
	strays := map[string]time.Time{}
	for _, id := range unmatched[:max(0, len(unmatched)-anonymous.Len())] {
		if strays[id] = g.Strays[id]; strays[id].IsZero() {
			strays[id] = in.Now
		}
	}
	g.Strays = strays
}

// findOrphans returns the stray instances that were still running well after
// they were found: the list of instances is older than the read of Slurm.
func (d *decision) findOrphans(g *group) {
	if g.cloud == nil {
		return
	}
	for _, problem := range g.cloud.Advice.Problems {
		d.note(g.Name, TopicAdvice, "%s", problem)
	}
	orphans := slices.DeleteFunc(slices.Sorted(maps.Keys(g.mem.Strays)), func(id string) bool {
		return g.cloud.Advice.InstancesAt.Sub(g.mem.Strays[id]) <= d.Slurm.Settings.SuspendTimeout
	})
	if g.orphans = len(orphans); g.orphans > 0 {
		d.note(g.Name, TopicOrphans, "%s running with no Slurm node, which scalerd leaves for you to end: %s",
			count(g.orphans, "instance"), strings.Join(orphans[:min(len(orphans), 10)], " "))
	}
}
