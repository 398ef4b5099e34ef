package demand

import (
	"cmp"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// A part is a job, or a component of a heterogeneous one, on its way to nodes.
type part struct {
	ask
	job      *cluster.Job
	excluded nodeset.Set
	tooDear  []int
	routes   []*route // those on which it could ever run, in the order in which Slurm tries them
	reserved bool
}

// prepare finds a job's routes, or the cause of its having none.
func (p *packer) prepare(pt *part, job *cluster.Job) Cause {
	req := job.Request
	pt.job, pt.routes, pt.reserved, pt.excluded = job, pt.routes[:0], false, pt.excluded[:0]
	pt.tooDear = p.TooDear[job.ID]
	for _, node := range req.Excluded {
		pt.excluded.Add(node)
	}
	cause := PartitionDown
	for _, name := range req.Partitions {
		set := p.routesIn(name, req)
		if len(set.routes) == 0 && set.cause != PartitionDown {
			cause = set.cause
		}
		pt.reserved = pt.reserved || set.reserved
		for _, r := range set.routes {
			pt.set(req, r.partition, &p.Slurm.Settings)
			switch limit := r.partition.MaxTime; {
			case limit > 0 && req.TimeLimit > limit, pt.minNodes > pt.maxNodes:
				cause = Limit
			case pt.couldRun(r):
				pt.routes = append(pt.routes, r)
			default:
				cause = pt.whyNever(r, set)
			}
		}
	}
	if len(pt.routes) == 0 {
		return cause
	}
	if len(req.Partitions) > 1 {
		slices.SortStableFunc(pt.routes, func(a, b *route) int { return cmp.Compare(b.partition.Tier, a.partition.Tier) })
	}
	return runnable
}

func (pt *part) whyNever(r *route, set *routeSet) Cause {
	if set.reserved {
		return Reservation
	}
	if !slices.ContainsFunc(r.kinds, func(k *kind) bool { return k.source != nil }) {
		return NoGroup
	}
	if pt.maxNodes == r.partition.MaxNodes {
		if pt.maxNodes = unlimited; pt.couldRun(r) {
			return Limit
		}
	}
	return TooBig
}

// couldRun reports whether the job would fit if the route's nodes were all
// empty and every group at its Max.
func (pt *part) couldRun(r *route) bool {
	for i := range r.quotas {
		if nodes, _ := pt.most(r.quotas[i].kinds, nil); nodes < r.quotas[i].nodes {
			return false
		}
	}
	return pt.couldHold(r, nil)
}

// couldHold is couldRun without the rest of a pool, given one of its groups.
func (pt *part) couldHold(r *route, only *source) bool {
	nodes, most := pt.most(r.kinds, only)
	return nodes >= pt.minNodes && most.covers(pt.total)
}

// most bounds the nodes and the work that the kinds could give to the job.
func (pt *part) most(kinds []*kind, only *source) (nodes int, total work) {
	var largest work
	for _, k := range kinds {
		src := k.source
		if src != nil && (slices.Contains(pt.tooDear, src.index) || only != nil && src != only && src.Pool == only.Pool) {
			continue
		}
		each := pt.capacity(k.shape, &k.empty)
		n := k.size - countBoth(k.nodes, pt.excluded)
		if src != nil {
			n = min(n, src.Max)
		}
		if each[tasks] == 0 || n <= 0 {
			continue
		}
		if pt.maxNodes == 1 {
			if each.covers(pt.total) {
				return 1, each
			}
			continue
		}
		nodes += n
		for i := range total {
			total[i] += int64(n) * each[i]
			largest[i] = max(largest[i], each[i])
		}
	}
	for i := range total {
		total[i] = min(total[i], int64(pt.maxNodes)*largest[i])
	}
	return nodes, total
}

// place holds nodes for all the parts of a job, or for none.
func (p *packer) place(parts []part, overflowing bool) bool {
	for i := range parts {
		pt := &parts[i]
		if !slices.ContainsFunc(pt.routes, func(r *route) bool { return p.placeOn(pt, r, overflowing) }) {
			p.release(0)
			return false
		}
	}
	return true
}

// placeOn tries a route with the first group of each pool, then the second, and so on.
func (p *packer) placeOn(pt *part, r *route, overflowing bool) bool {
	if len(pt.routes) > 1 || len(pt.Partitions) > 1 || pt.Constraint != "" {
		pt.set(pt.Request, r.partition, pt.settings)
	}
	// Counted features choose the groups themselves.
	if len(r.pools) == 0 || len(r.quotas) > 0 {
		return p.gather(pt, r, overflowing)
	}
	for turn, more := 0, true; more; turn++ {
		more = false
		for _, pool := range r.pools {
			more = p.openOne(pt, r, pool, turn) || more
		}
		ok := p.gather(pt, r, overflowing)
		for i := range p.sources {
			p.sources[i].closed = false
		}
		if ok {
			return true
		}
	}
	return false
}

// openOne closes every group of a pool but the one whose turn it is, and
// reports whether another's turn is to come.
func (p *packer) openOne(pt *part, r *route, pool []*source, turn int) (more bool) {
	var chosen *source
	open := 0
	for _, src := range pool {
		src.closed = true
		if more || open > 0 && p.waited(pt.job) < src.OpenAfter || !pt.couldHold(r, src) {
			continue
		}
		if more = open > turn; !more {
			chosen = src
		}
		open++
	}
	if chosen != nil {
		chosen.closed = false
	}
	return more
}

func (p *packer) waited(job *cluster.Job) time.Duration {
	if job.Eligible.IsZero() {
		return p.Now.Sub(job.Submit)
	}
	return p.Now.Sub(job.Eligible)
}

// whyNotNow names the cause for a job that found no nodes, even beyond the groups' room.
func (pt *part) whyNotNow() Cause {
	grouped, outside := false, false
	for _, r := range pt.routes {
		pt.set(pt.Request, r.partition, pt.settings)
		for _, k := range r.kinds {
			if each := pt.capacity(k.shape, &k.empty); each[tasks] > 0 && (pt.maxNodes > 1 || each.covers(pt.total)) {
				grouped, outside = grouped || k.source != nil, outside || k.source == nil
			}
		}
	}
	switch {
	case !grouped:
		return NoGroup
	case len(pt.Named) > 0:
		return NodeBusy
	case pt.reserved:
		return Reservation
	case outside:
		return NoGroup
	}
	return TooBig
}
