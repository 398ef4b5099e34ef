package setup

import (
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/policy"
)

// examineWidths looks for queues that have too few nodes at base_max. Slurm may
// reject a job that is wider than its partition, and scalerd never sees that demand.
func (e *exam) examineWidths() {
	members := policy.Members(e.Policy.Groups, e.slurm.Nodes)
	for _, p := range e.slurm.Partitions {
		atRest, atMost := p.Nodes.Len(), p.Nodes.Len()
		var elastic []string
		for i, g := range e.Policy.Groups {
			if g.Provider.Lever() != config.LeverLimits || g.Mode == config.ModeOff || !p.Nodes.Overlaps(members[i]) {
				continue
			}
			now := p.Nodes.Intersect(members[i]).Len()
			atRest, atMost = atRest-now+g.BaseMax, atMost-now+g.Max
			if g.BaseMax < g.Max {
				elastic = append(elastic, g.Name)
			}
		}
		if p.MaxNodes > 0 {
			atMost = min(atMost, p.MaxNodes)
		}
		if atRest < atMost {
			e.examineWidth(p, atRest, atMost, strings.Join(elastic, " or "))
		}
	}
	e.pass(checkWidth, "", "base_max narrows no queue")
}

func (e *exam) examineWidth(p cluster.Partition, atRest, atMost int, groups string) {
	switch widest := min(e.widestJob(p), atMost); {
	case widest > atRest:
		e.add(Warn, checkWidth, "", "queue %s has a job of %d nodes, but a width of %d at base_max, where Slurm may reject such a job at submit; raise base_max of %s by %d",
			p.Name, widest, atRest, groups, widest-atRest)
	case e.slurm.Settings.EnforcesLimits:
		e.add(Warn, checkWidth, "", "with EnforcePartLimits, queue %s rejects a job wider than %d at base_max, though max allows %d; "+
			"raise base_max of %s to fit the widest job, or set the queue's MaxNodes to %[2]d", p.Name, atRest, atMost, groups)
	default:
		e.add(OK, checkWidth, "", "queue %s has no job wider than %d, its width at base_max; Slurm may reject a wider one at submit", p.Name, atRest)
	}
}

func (e *exam) widestJob(p cluster.Partition) (nodes int) {
	for _, job := range e.slurm.Pending {
		if slices.Contains(job.Request.Partitions, p.Name) {
			nodes = max(nodes, job.Request.MinNodes)
		}
	}
	for _, job := range e.slurm.Running {
		if !slices.ContainsFunc(job.Nodes, func(node int) bool { return !p.Nodes.Has(node) }) {
			nodes = max(nodes, len(job.Nodes))
		}
	}
	return nodes
}
