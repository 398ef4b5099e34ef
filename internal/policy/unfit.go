package policy

import (
	"fmt"
	"slices"
	"time"

	"scalerd/internal/nodeset"
)

// checkTime is how long a site's health check may keep a new node drained.
const checkTime = time.Minute

// watchArrivals notes the new nodes that are drained. Where the cloud has named no
// instance for them yet, they are taken to be those that were drained last.
func (j *Joins) watchArrivals(in Input, r *roll, arrivals int) {
	nodes := in.Slurm.Nodes
	drained := slices.SortedFunc(r.live.Union(r.strangers).Intersect(in.Slurm.States.Drained).All(), func(a, b int) int { return nodes[b].ReasonAt.Compare(nodes[a].ReasonAt) })
	for i, n := range drained {
		arrived := i < arrivals && in.Now.Sub(nodes[n].ReasonAt) < checkTime
		if instance := r.instances[n]; instance != nil {
			arrived = j.Nodes[nodes[n].Name] != instance.ID
		}
		if arrived {
			if j.Unfit == nil {
				j.Unfit = map[string]time.Time{}
			}
			j.Unfit[nodes[n].Name] = in.Now
		}
	}
}

// judgeUnfit fails the launches whose nodes joined drained and stayed so. Such a
// node is no supply, so one job would otherwise launch the group up to its max.
func (j *Joins) judgeUnfit(in Input, roll *roll, r *round) {
	if len(j.Unfit) == 0 {
		return
	}
	states, unfit := &in.Slurm.States, map[string]time.Time{}
	r.succeeded = false
	for n := range roll.live.Union(roll.strangers).All() {
		node := &in.Slurm.Nodes[n]
		switch since, watched := j.Unfit[node.Name]; {
		case !watched:
		case !states.Drained.Has(n):
			r.succeeded = true
		case states.Invalid.Has(n) || in.Now.Sub(since).Abs() >= checkTime:
			r.fail(fmt.Sprintf("node %s joined drained: %s", node.Name, node.Reason))
			r.missed = true
		default:
			unfit[node.Name] = since
		}
	}
	j.Unfit = unfit
}

// unusable are the nodes that have been silent for join_timeout, or that Slurm
// has rejected from the start. Neither state is a person's doing.
func (d *decision) unusable(g *group) nodeset.Set {
	states := &d.Slurm.States
	var nodes nodeset.Set
	for n := range g.roll.live.Intersect(g.broken).Minus(states.Exempt, g.busy, d.reserved).All() {
		node := &d.Slurm.Nodes[n]
		silent := !states.Drained.Has(n) && node.Reason == silentReason
		rejected := states.Invalid.Has(n) && node.ReasonAt.Sub(g.roll.instances[n].Launched) < g.JoinTimeout
		if (silent || rejected) && d.Now.Sub(node.ReasonAt) >= g.JoinTimeout {
			nodes.Add(n)
		}
	}
	return nodes
}

func (g *group) whyUnusable() string {
	return "their slurmd has not answered, or Slurm has rejected it, for " + span(g.JoinTimeout)
}
