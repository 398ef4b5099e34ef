package policy

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
)

// latePatience is how many boots a job waits unbound before Slurm may bind it.
const latePatience = 2

// bindLate fences the nodes that aren't up, so that a job stays pending and takes
// whichever is free first, and wakes the nodes that Slurm would have woken. It
// comes after every limit, and wakes nothing that one of them keeps fenced.
func (d *decision) bindLate(g *group) {
	if g.Binding != config.BindLate || !d.canWake(g) {
		return
	}
	f := &g.fences[causeLate]
	if f.opening = d.whyBindEarly(g); f.opening != "" {
		return
	}
	states := &d.Slurm.States
	f.wish(g.nodes.Minus(states.Up, d.reserved), "binding is late, so jobs take only nodes that are up")
	if g.picked.Empty() {
		return
	}
	nodes := d.openPicks().Intersect(f.want).Intersect(states.Off).Minus(g.waking())
	g.wakes = append(g.wakes, wake{nodes: nodes, reason: "waiting jobs need them, and binding is late"})
}

// lateAwaitsTrial reports whether late binding is asked for, and off until
// power_up has been seen to work.
func (d *decision) lateAwaitsTrial(g *group) bool {
	return g.Binding == config.BindLate && d.powers(g) && !d.canWake(g)
}

// whyBindEarly says why Slurm should choose for itself now, if it should. Late
// binding must never hold a job that plain power saving would start.
func (d *decision) whyBindEarly(g *group) string {
	switch {
	case d.Slurm.Unreadable > 0:
		return "a job can't be read, so scalerd can't wake nodes for it"
	case g.overflows():
		return "the group is full, and only Slurm knows which jobs may pass the first"
	case d.keptWaiting(g):
		return "a job has waited for " + count(latePatience, "boot")
	}
	return ""
}

// keptWaiting finds a job that narrower ones keep overtaking, or that Slurm
// won't start where the estimate has it.
func (d *decision) keptWaiting(g *group) bool {
	var elsewhere map[uint32]bool // jobs that wait for something other than a node
	for i := range d.pending {
		job := &d.pending[i]
		if d.waited(job) < latePatience*g.lead || !d.mayUse(job, g) {
			continue
		}
		if elsewhere == nil {
			elsewhere = map[uint32]bool{}
			for _, u := range d.demand.Unhelped {
				elsewhere[u.Job.ID] = u.Cause != demand.UnknownReason
			}
		}
		if !elsewhere[job.ID] {
			return true
		}
	}
	return false
}

func (d *decision) mayUse(job *cluster.Job, g *group) bool {
	return slices.ContainsFunc(d.Slurm.Partitions, func(p cluster.Partition) bool {
		return slices.Contains(job.Request.Partitions, p.Name) && p.Nodes.Overlaps(g.nodes)
	})
}

// openPicks are the new nodes of the jobs that no limit denies any of them.
func (d *decision) openPicks() nodeset.Set {
	var closed, open nodeset.Set
	for _, g := range d.groups {
		for c := range causeLate {
			closed = closed.Union(g.fences[c].want, g.fences[c].nodes())
		}
	}
	denied := func(u unit) bool {
		return slices.ContainsFunc(u.claims, func(claim demand.Claim) bool {
			return len(u.picks(claim)) < claim.Nodes || slices.ContainsFunc(u.picks(claim), closed.Has)
		})
	}
	for _, u := range splitUnits(d.demand.Claims) {
		for ; u.done < u.claims[0].Repeat && len(u.picks(u.claims[0])) > 0; u.done++ {
			if denied(u) {
				continue
			}
			for _, claim := range u.claims {
				for _, node := range u.picks(claim) {
					open.Add(node)
				}
			}
		}
	}
	return open
}

func (d *decision) noteLate(g *group) {
	switch {
	case !d.lateAwaitsTrial(g):
	case g.mem.Trial.Verdict == Ignored:
		d.note(g.Name, TopicLateBinding, "binding stays early, because the cloud launched nothing for power_up; set binding = \"early\" to end the weekly trial")
	default:
		d.note(g.Name, TopicLateBinding, "binding stays early until power_up has been seen to launch a node")
	}
}
