package policy

import (
	"cmp"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
)

// estimateDemand finds what the pending jobs would take from each group.
func (d *decision) estimateDemand() {
	if len(d.Slurm.Pending) == 0 {
		return
	}
	sources := make([]demand.Group, len(d.groups))
	for i, g := range d.groups {
		sources[i] = demand.Group{Nodes: g.members, Max: g.boundary, Room: d.room(g)}
	}
	d.demand = demand.Estimate(demand.Input{Now: d.Now, Slurm: d.Slurm, Groups: sources})

	for i := range d.demand.Claims {
		claim := &d.demand.Claims[i]
		g := d.groups[claim.Group]
		g.claims = append(g.claims, claim)
		for _, node := range claim.Off {
			g.picked.Add(node)
		}
	}
	for i, g := range d.groups {
		g.needed = d.demand.Needed[i]
	}
	d.countUnhelped()
}

// room is how many more nodes the group could start, were its ceiling as high
// as scalerd may set it.
func (d *decision) room(g *group) int {
	most := g.Max
	if d.ceilingIsFixed(g) {
		most = min(most, g.reach())
	}
	startable := g.nodes.Minus(g.awake, g.broken.Minus(d.Slurm.States.Stopping)).Len()
	if g.cloud != nil {
		startable += max(0, most-g.nodes.Len())
	}
	return max(0, min(startable, most-g.awake.Len()))
}

// waited is how long a pending job has been free to start.
func (d *decision) waited(job *cluster.Job) time.Duration {
	if job.Eligible.IsZero() {
		return d.Now.Sub(job.Submit)
	}
	return d.Now.Sub(job.Eligible)
}

func (d *decision) countUnhelped() {
	jobs := map[demand.Cause]int{}
	for _, u := range d.demand.Unhelped {
		jobs[u.Cause] += u.Job.Tasks
	}
	for cause, n := range jobs {
		d.plan.Unhelped = append(d.plan.Unhelped, Unhelped{cause, n, whyUnhelped[cause]})
	}
	slices.SortFunc(d.plan.Unhelped, func(a, b Unhelped) int { return cmp.Compare(a.Cause, b.Cause) })
}

var whyUnhelped = map[demand.Cause]string{
	demand.Held:          "held until someone runs scontrol release",
	demand.Dependency:    "waiting for another job",
	demand.BeginTime:     "waiting for a begin time",
	demand.Licenses:      "waiting for licences",
	demand.Limit:         "held by a QOS, association or partition limit",
	demand.ArrayThrottle: "held by an array's throttle",
	demand.Reservation:   "waiting for a reservation or its nodes",
	demand.PartitionDown: "in a partition that is down",
	demand.NodeBusy:      "waiting for a named node that is taken or out of service",
	demand.TooBig:        "too big for the groups' max",
	demand.NoGroup:       "suited only to nodes that the policy doesn't manage",
	demand.UnknownReason: "pending for a reason that scalerd doesn't know",
}
