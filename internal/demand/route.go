package demand

import (
	"cmp"
	"slices"
	"strings"

	"scalerd/internal/cluster"
)

// A route is the nodes open to a job in one partition, under one choice of its constraint.
type route struct {
	partition *cluster.Partition
	reach
	quotas []quota
	pools  [][]*source // each by rank
}

// A quota is a number of a job's nodes that must come from some of its kinds.
type quota struct {
	reach
	nodes int
}

// A reach is some kinds, and their stocks in the order in which they are used.
type reach struct {
	kinds  []*kind
	levels [][]*stock // each of one tier and weight
}

// A routeKey is all that a job's routes in a partition depend on.
type routeKey struct {
	partition, constraint, reservation string
	overlaps                           int // how many reservations start before the job would end
}

// routeSet is the routes for a key, or the cause of there being none.
type routeSet struct {
	routes []*route
	cause  Cause
	// reserved is set if others' reservations took nodes from the routes.
	reserved bool
}

func (p *packer) inTheWay(r *cluster.Reservation, req *cluster.Request) bool {
	return r.Active || req.TimeLimit == 0 || r.Start.Sub(p.Now) < req.TimeLimit
}

func (p *packer) routesIn(partition string, req *cluster.Request) *routeSet {
	key := routeKey{partition: partition, constraint: req.Constraint, reservation: req.Reservation}
	for _, r := range p.reservations {
		if p.inTheWay(r, req) {
			key.overlaps++
		}
	}
	set := p.routes[key]
	if set == nil {
		set = p.findRoutes(partition, req)
		p.routes[key] = set
	}
	return set
}

func (p *packer) findRoutes(partition string, req *cluster.Request) *routeSet {
	at := slices.IndexFunc(p.Slurm.Partitions, func(part cluster.Partition) bool { return part.Name == partition })
	if at < 0 || !p.Slurm.Partitions[at].Up {
		return &routeSet{cause: PartitionDown}
	}
	part := &p.Slurm.Partitions[at]
	var own *cluster.Reservation
	if req.Reservation != "" {
		if own = p.activeReservation(req.Reservation); own == nil {
			return &routeSet{cause: Reservation}
		}
	}
	set := &routeSet{cause: NoGroup, reserved: own != nil}
	for _, c := range parseConstraint(req.Constraint) {
		var kinds []*kind
		for _, k := range p.kinds {
			switch {
			case !part.Nodes.Has(k.like) || !c.every(k.shape.Features):
			case p.barred(k, own, req):
				set.reserved = true
			default:
				p.takeStock(k)
				kinds = append(kinds, k)
			}
		}
		set.routes = append(set.routes, newRoute(part, kinds, c.counts))
	}
	return set
}

// activeReservation returns the first active one in a job's list.
func (p *packer) activeReservation(names string) *cluster.Reservation {
	for name := range strings.SplitSeq(names, ",") {
		for _, r := range p.reservations {
			if r.Active && r.Name == name {
				return r
			}
		}
	}
	return nil
}

func (p *packer) barred(k *kind, own *cluster.Reservation, req *cluster.Request) bool {
	if own != nil {
		return k.nodes == nil || !k.reservedBy(own)
	}
	return slices.ContainsFunc(p.reservations, func(r *cluster.Reservation) bool {
		return p.inTheWay(r, req) && k.reservedBy(r)
	})
}

func newRoute(part *cluster.Partition, kinds []*kind, counts []count) *route {
	r := &route{partition: part, reach: newReach(kinds)}
	for _, c := range counts {
		passing := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !c.test(k.shape.Features) })
		r.quotas = append(r.quotas, quota{newReach(passing), c.nodes})
	}
	var pooled []*source
	for _, k := range kinds {
		if k.source != nil && k.source.Pool > 0 && !slices.Contains(pooled, k.source) {
			pooled = append(pooled, k.source)
		}
	}
	slices.SortStableFunc(pooled, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Rank, b.Rank))
	})
	r.pools = runs(pooled, func(a, b *source) bool { return a.Pool == b.Pool })
	return r
}

func newReach(kinds []*kind) reach {
	stocks := make([]*stock, 0, 3*len(kinds))
	for t := range tiers {
		start := len(stocks)
		for _, k := range kinds {
			if k.stocks[t] != nil {
				stocks = append(stocks, k.stocks[t])
			}
		}
		slices.SortStableFunc(stocks[start:], func(a, b *stock) int {
			if a.late != b.late {
				if a.late {
					return 1
				}
				return -1
			}
			return cmp.Or(cmp.Compare(a.kind.shape.Weight, b.kind.shape.Weight), cmp.Compare(a.kind.like, b.kind.like))
		})
	}
	return reach{kinds, runs(stocks, func(a, b *stock) bool {
		return a.tier == b.tier && a.late == b.late && a.kind.shape.Weight == b.kind.shape.Weight
	})}
}

// runs cuts a slice wherever two neighbours aren't alike.
func runs[T any](items []T, alike func(a, b T) bool) (cut [][]T) {
	start := 0
	for i := 1; i <= len(items); i++ {
		if i == len(items) || !alike(items[i-1], items[i]) {
			cut, start = append(cut, items[start:i]), i
		}
	}
	return cut
}
