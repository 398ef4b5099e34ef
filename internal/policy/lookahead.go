package policy

import (
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
)

// raiseTime is allowed for a cloud to raise a ceiling ahead of a job.
const raiseTime = 10 * time.Minute

// lookAhead finds the nodes that reservations and jobs with a begin time will
// want soon: those to wake, those to keep, and how far to raise the ceiling.
func (d *decision) lookAhead() {
	if d.exhausted {
		return
	}
	for _, r := range d.Slurm.Reservations {
		// Waking stops at the start, or Slurm's idle timer would make a loop of it.
		if r.Maintenance || !r.Start.After(d.Now) || cluster.IsFence(r.Name) {
			continue
		}
		for _, g := range d.groups {
			if r.Start.Sub(d.Now) <= d.wakeLead(g) {
				g.ahead = g.ahead.Union(r.Nodes.Intersect(g.nodes).Minus(g.awake, d.inUseByOthers))
			}
		}
	}

	var lead time.Duration
	for _, g := range d.groups {
		lead = max(lead, d.wakeLead(g))
	}
	begins := map[uint32]time.Duration{}
	var coming []cluster.Job
	for _, u := range d.demand.Unhelped {
		if in := u.Job.Eligible.Sub(d.Now); u.Cause == demand.BeginTime && in > 0 && in <= lead+raiseTime && (u.Job.Restarts == 0 || !d.delayed(u.Job)) {
			job := *u.Job
			begins[job.ID], job.Eligible = in, d.Now
			coming = append(coming, job)
		}
	}
	if len(coming) == 0 {
		return
	}
	slices.SortStableFunc(coming, func(a, b cluster.Job) int { return int(min(max(begins[a.ID]-begins[b.ID], -1), 1)) })
	result := d.packAffordable(slices.Concat(d.pending, coming))
	for _, claim := range result.Claims {
		in, soon := begins[claim.Job.ID]
		if !soon || claim.Overflow {
			continue
		}
		g := d.groups[claim.Group]
		g.coming += claim.Nodes * claim.Repeat
		for _, node := range claim.Off {
			if in <= d.wakeLead(g) {
				g.ahead.Add(node)
			}
		}
	}
	for _, g := range d.groups {
		g.held = result.Filled.Intersect(g.nodes).Minus(d.demand.Filled, g.busy)
	}
}

// wakeLead is the group's lead, cut short where Slurm would power the node down
// again before it is wanted.
func (d *decision) wakeLead(g *group) time.Duration {
	if suspend := d.suspendTime(g.nodes); suspend > 0 {
		return min(g.lead, g.mem.Launches.BootTime+suspend*3/4)
	}
	return g.lead
}
