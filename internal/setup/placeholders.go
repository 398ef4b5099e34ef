package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/policy"
)

// SlurmConfAdvice introduces the lines of Draft.SlurmConf.
const SlurmConfAdvice = `So that jobs can queue for a group that has no node, add these lines to slurm.conf, ` +
	`with the CPUs, RealMemory and any Gres that "slurmd -C" shows on a node, and restart slurmctld:`

// slurmConf gives each group a placeholder for every node that it may have, and a queue.
func slurmConf(s *cluster.Snapshot, groups []group) (lines []string) {
	unknown := strings.NewReplacer("CPUs=0", "CPUs=CPUS", "RealMemory=0", "RealMemory=MIB")
	nodes := len(s.Nodes)
	for _, g := range groups {
		g.shape.CPUs = cmp.Or(g.shape.CPUs, g.cpus)
		for _, line := range policy.Placeholders(&config.Group{Name: g.name, Max: g.Ceiling}, g.shape) {
			lines = append(lines, unknown.Replace(line))
		}
		lines = append(lines, fmt.Sprintf("PartitionName=%s Nodes=%[1]s SuspendTime=INFINITE", g.name))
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
		future := nodes.Intersect(e.slurm.States.Future)
		if !g.Provider.Lever().NodesJoin() || future.Empty() { // the plan has a notice for a group with none
			continue
		}
		most := len(e.slurm.Nodes) + g.Max - joined(e.slurm, g.Name)
		switch queues := queuesOf(e.slurm, nodes); {
		case len(queues) == 0:
			e.add(Fail, checkPlaceholders, g.Name, "they are in no queue; add them to a partition in slurm.conf, and restart slurmctld")
		case nodes.Len() < g.Max:
			e.add(Warn, checkPlaceholders, g.Name, "there are %d for a max of %d, so Slurm may reject a wider job; extend their NodeName line to %[2]d",
				future.Len(), g.Max)
		case firstNode(e.slurm, future).Shape.Memory <= 1:
			e.add(Warn, checkPlaceholders, g.Name, `they have no RealMemory, so Slurm rejects jobs that ask for memory; set what "slurmd -C" shows on a node`)
		case e.slurm.Settings.MaxNodeCount < most:
			e.add(Warn, checkPlaceholders, g.Name, `MaxNodeCount leaves too little room for nodes that join with "slurmd -Z"; set it to at least %d in slurm.conf`, most)
		default:
			e.add(OK, checkPlaceholders, g.Name, "jobs can queue for it in %s", strings.Join(queues, " and "))
		}
	}
}

// joined counts the real nodes that have a group's feature.
func joined(s *cluster.Snapshot, group string) (nodes int) {
	for i, n := range s.Nodes {
		if !s.States.Future.Has(i) && slices.Contains(n.Shape.Features, group) {
			nodes++
		}
	}
	return nodes
}
