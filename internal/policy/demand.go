package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
)

// OverBudget is the cause of a job whose nodes alone would pass the budget.
const OverBudget demand.Cause = "over-budget"

// estimateDemand finds what the pending jobs would take from each group.
func (d *decision) estimateDemand() {
	if len(d.Slurm.Pending) == 0 && len(d.pools) == 0 {
		return
	}
	d.sources = make([]demand.Group, len(d.groups))
	for i, g := range d.groups {
		g.room = d.room(g)
		d.sources[i] = demand.Group{Nodes: g.members, Max: g.boundary, Room: g.room}
	}
	d.rank(d.sources)
	d.pending = d.restoreWaits()
	d.demand = d.packAffordable(d.pending)
	d.narrowToProbes()
	d.mixPools()
	for i, u := range d.demand.Unhelped {
		if d.barred[u.Job.ID] != nil {
			d.demand.Unhelped[i].Cause = OverBudget
		}
	}

	for i := range d.demand.Claims {
		claim := &d.demand.Claims[i]
		d.keepFromFallback(claim)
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

// pack places jobs on the cluster, without the boots that can't be counted on.
func (d *decision) pack(jobs []cluster.Job, sources []demand.Group) demand.Result {
	view := *d.Slurm
	view.Pending = jobs
	for _, g := range d.groups {
		if !g.stalled.Empty() {
			view.States.Drained = view.States.Drained.Union(g.stalled)
		}
	}
	return demand.Estimate(demand.Input{Now: d.Now, Slurm: &view, Groups: sources, TooDear: d.barred})
}

// narrowToProbes leaves a group that is coming out of back-off room for one job.
func (d *decision) narrowToProbes() {
	narrowed := false
	for i, g := range d.groups {
		if g.health != Probing || g.room == 0 {
			continue
		}
		d.sources[i].Room, narrowed = 1, true
		for _, u := range splitUnits(d.demand.Claims) {
			if nodes := u.newNodes(i); nodes > 0 {
				d.sources[i].Room = nodes
				break
			}
		}
	}
	if narrowed {
		d.demand = d.pack(d.pending, d.sources)
	}
}

// mixPools holds new launches to each pool's mix, unless that would start no
// job at all, as when the one that waits is too wide to be split.
func (d *decision) mixPools() {
	sources := d.sources
	for i := range d.pools {
		p := &d.pools[i]
		if !p.mixed() {
			continue
		}
		if narrowed := p.mix(sources, d.demand.Needed); narrowed != nil {
			if result := d.pack(d.pending, narrowed); d.served(p, result) {
				sources, d.demand = narrowed, result
			}
		}
	}
}

// room is how many more nodes the group could start, were its ceiling as high
// as scalerd may set it. It notes what would hold back any more.
func (d *decision) room(g *group) int {
	if g.health != Healthy && d.steered(g) {
		if g.cramped = g.ailment(); g.closed() || g.inProgress > 0 {
			return 0
		}
	}
	if why, blocked := d.cannotLaunch(g); blocked {
		g.cramped = why
		return 0
	}
	most := g.Max
	switch {
	case d.ceilingIsFixed(g):
		most = min(most, g.reach())
	case g.cloud == nil || !g.hasFallback():
		// Only a group with a fallback need admit that a raise won't come.
	case g.mem.Failures > 1 && d.Now.Before(g.mem.RetryAt) && g.reach() < most:
		most, g.cramped = g.reach(), Hold{LimitUpdateFailed, "its ceiling can't be raised: " + g.mem.Failure}
	case d.clusterAllows(g) < most:
		most, g.cramped = d.clusterAllows(g), Hold{LimitCluster, fmt.Sprintf("the ceilings of all groups may add up to %d", g.cloud.Service.NodeLimit)}
	}
	startable := g.nodes.Minus(g.awake, g.broken.Minus(d.Slurm.States.Stopping)).Len()
	if g.mirrored() {
		startable += max(0, most-g.nodes.Len())
	}
	return max(0, min(startable, most-g.awake.Len()))
}

// eligible is when a job became free to start.
func eligible(job *cluster.Job) time.Time {
	if job.Eligible.IsZero() {
		return job.Submit
	}
	return job.Eligible
}

func (d *decision) waited(job *cluster.Job) time.Duration { return d.Now.Sub(eligible(job)) }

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
	OverBudget:           "too big for the budget, beside the floors",
	demand.UnknownReason: "pending for a reason that scalerd doesn't know",
}
