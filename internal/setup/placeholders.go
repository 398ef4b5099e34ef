package setup

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// SlurmConfAdvice introduces the lines of Draft.SlurmConf.
const SlurmConfAdvice = `So that jobs can queue for a group that has no node, add these lines to slurm.conf, ` +
	`with the CPUs, RealMemory and any Gres that "slurmd -C" shows on a node, and restart slurmctld:`

// slurmConf gives each group a placeholder for every node that it may have, and a queue.
func slurmConf(s *cluster.Snapshot, groups []group) (lines []string) {
	nodes := len(s.Nodes)
	for _, g := range groups {
		cpus := "CPUS"
		if known := cmp.Or(g.shape.CPUs, g.cpus); known > 0 {
			cpus = strconv.Itoa(known)
		}
		lines = append(lines,
			fmt.Sprintf("NodeName=%s-[1-%d] State=FUTURE CPUs=%s RealMemory=MIB Features=%[1]s", g.name, g.Ceiling, cpus),
			fmt.Sprintf("NodeSet=%s-nodes Feature=%[1]s", g.name),
			fmt.Sprintf("PartitionName=%s Nodes=%[1]s-nodes", g.name))
		nodes += 2 * g.Ceiling // a node that joins stands beside its placeholder
	}
	if len(lines) > 0 && s.Settings.MaxNodeCount < nodes {
		lines = append(lines, fmt.Sprint("MaxNodeCount=", nodes))
	}
	return lines
}

// examinePlaceholders checks that jobs can queue for each group whose nodes
// exist only once they have joined.
func (e *exam) examinePlaceholders() {
	for i, nodes := range policy.Members(e.Policy.Groups, e.slurm.Nodes) {
		g := &e.Policy.Groups[i]
		if !g.Provider.Lever().NodesJoin() || g.Max == 0 {
			continue
		}
		future := nodes.Intersect(e.slurm.States.Future)
		switch queues := queuesOf(e.slurm, nodes); {
		case future.Empty() && nodes.Len() < g.Max:
			lines := slurmConf(e.slurm, []group{{name: g.Name, Limits: fleet.Limits{Ceiling: g.Max}}})
			e.add(Fail, checkPlaceholders, g.Name, "it has none. %s %s", SlurmConfAdvice, strings.Join(lines, "; "))
		case len(queues) == 0:
			e.add(Fail, checkPlaceholders, g.Name, "they are in no queue; add them to a partition in slurm.conf, and restart slurmctld")
		case nodes.Len() < g.Max:
			e.add(Warn, checkPlaceholders, g.Name, "there are %d for a max of %d, so Slurm may reject a wider job; extend their NodeName line to %[2]d",
				future.Len(), g.Max)
		case !future.Empty() && firstNode(e.slurm, future).Shape.Memory <= 1:
			e.add(Warn, checkPlaceholders, g.Name, `they have no RealMemory, so Slurm rejects jobs that ask for memory; set what "slurmd -C" shows on a node`)
		case e.slurm.Settings.MaxNodeCount <= len(e.slurm.Nodes) && !future.Empty():
			e.add(Warn, checkPlaceholders, g.Name, `MaxNodeCount leaves no room for a node that joins with "slurmd -Z"; set it to at least %d in slurm.conf`,
				len(e.slurm.Nodes)+g.Max)
		default:
			e.add(OK, checkPlaceholders, g.Name, "jobs can queue for it in %s", strings.Join(queues, " and "))
		}
	}
}
