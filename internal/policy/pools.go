package policy

import (
	"fmt"
	"math"
	"slices"

	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
)

// pool is a [pool] table with its groups, in order of preference.
type pool struct {
	*config.Pool
	groups []*group
}

func poolOf(p *config.Policy, group string) (pool *config.Pool, rank int) {
	for i := range p.Pools {
		if rank := slices.Index(p.Pools[i].Groups, group); rank >= 0 {
			return &p.Pools[i], rank
		}
	}
	return nil, 0
}

func (d *decision) joinPools() {
	d.pools = make([]pool, len(d.Policy.Pools))
	for i := range d.pools {
		p := &d.pools[i]
		p.Pool = &d.Policy.Pools[i]
		for _, name := range p.Groups {
			g := d.groups[slices.IndexFunc(d.groups, func(g *group) bool { return g.Name == name })]
			g.pool, g.rank = p, len(p.groups)
			p.groups = append(p.groups, g)
		}
	}
}

// preferred are the groups before this one in its pool.
func (g *group) preferred() []*group {
	if g.pool == nil {
		return nil
	}
	return g.pool.groups[:g.rank]
}

func (g *group) hasFallback() bool { return g.pool != nil && g.rank < len(g.pool.groups)-1 }

// spot reports whether the group runs on Spot. Without a cloud to say so, that
// is every group of a pool but the last.
func (g *group) spot() bool {
	if g.cloud != nil && g.known() {
		return g.cloud.Spot
	}
	return g.hasFallback()
}

func (p *pool) mixed() bool { return p.SpotShare < 100 || p.OnDemandBase > 0 }

// rank tells the packer in which order a pool's groups open, and when.
func (d *decision) rank(sources []demand.Group) {
	for i, p := range d.pools {
		for _, g := range p.groups {
			source := &sources[g.index]
			source.Pool, source.Rank = i+1, g.rank
			switch {
			case slices.ContainsFunc(g.preferred(), (*group).inMaintenance):
				source.OpenAfter = math.MaxInt64
			case slices.ContainsFunc(g.preferred(), func(g *group) bool { return g.health != Pricey }):
				source.OpenAfter = p.FallbackAfter // a price is not worth waiting for
			}
		}
	}
}

// mix returns the sources narrowed so that new launches bring the pool to its
// share of Spot, or nil if they should all go to the first choice.
func (p *pool) mix(sources []demand.Group, needed []int) []demand.Group {
	launches, awake, onDemand := 0, 0, 0
	for _, g := range p.groups {
		if g.inMaintenance() {
			return nil
		}
		launches += min(needed[g.index], math.MaxInt32)
		up := g.awake.Minus(g.stalled).Len()
		if awake += up; !g.spot() {
			onDemand += up
		}
	}
	base := min(awake+launches, p.OnDemandBase)
	target := base + int(math.Ceil(float64(awake+launches-base)*(100-p.SpotShare)/100))
	onDemand = min(target-onDemand, launches)
	if onDemand <= 0 {
		return nil
	}
	narrowed, spot := slices.Clone(sources), launches-onDemand
	for _, g := range p.groups {
		source, quota := &narrowed[g.index], &spot
		if !g.spot() {
			source.OpenAfter, quota = 0, &onDemand
		}
		source.Room = min(source.Room, *quota)
		*quota -= source.Room
	}
	return narrowed
}

// served reports whether any job gets new nodes from the pool.
func (d *decision) served(p *pool, result demand.Result) bool {
	return slices.ContainsFunc(result.Claims, func(c demand.Claim) bool { return !c.Overflow && d.groups[c.Group].pool == p })
}

// keepFromFallback makes the jobs of a group in maintenance wait for it. Slurm
// has none of its nodes, so they are known by their partition.
func (d *decision) keepFromFallback(claim *demand.Claim) {
	request := claim.Job.Request
	for _, g := range d.groups[claim.Group].preferred() {
		if g.inMaintenance() && g.members.Empty() && request.Constraint == "" && len(request.Named) == 0 &&
			(g.mem.Partitions == nil || slices.ContainsFunc(request.Partitions, func(name string) bool { return slices.Contains(g.mem.Partitions, name) })) {
			claim.Overflow, claim.Off = true, nil
			d.groups[claim.Group].cramped = Hold{LimitMaintenance, "the pool's group " + g.Name + " is at 0/0, which causes no fallback"}
		}
	}
}

// steerPool fences the off nodes that Slurm should not wake next. The first
// group stays open, so that its jobs don't wait for a cycle.
func (d *decision) steerPool(g *group) {
	p := g.pool
	if p == nil || !d.steered(g) {
		return
	}
	closed := g.nodes.Minus(g.awake, g.picked)
	var reason string
	switch {
	case g.rank > 0:
		reason = fmt.Sprintf("pool %s opens them only for jobs that %s can't take", p.Name, p.groups[0].Name)
		closed = closed.Union(d.handBack(g))
	case p.mixed():
		reason = fmt.Sprintf("pool %s opens them as its share of Spot allows", p.Name)
	case slices.ContainsFunc(p.groups[1:], (*group).opensWide):
		reason = fmt.Sprintf("a job of several nodes gets all of them from one group of pool %s", p.Name)
	default:
		return
	}
	g.fences[causePool].wish(closed, reason)
	if !g.picked.Empty() && g.rank > 0 {
		g.fences[causePool].opening = g.whyOpened()
	}
}

func (g *group) opensWide() bool {
	return slices.ContainsFunc(g.claims, func(c *demand.Claim) bool { return !c.Overflow && c.Nodes > 1 })
}

func (g *group) whyOpened() string {
	first := g.pool.groups[0]
	switch {
	case first.health != Healthy:
		return fmt.Sprintf("jobs fall back from %s, where %s", first.Name, first.ailment().Reason)
	case g.pool.mixed():
		return fmt.Sprintf("jobs need them, within pool %s's mix of Spot and On-Demand", g.pool.Name)
	}
	return fmt.Sprintf("jobs need them, and %s is full or doesn't suit them", first.Name)
}

// handBack sends new work back to a preferred group that has recovered. It
// returns the fallback's nodes that should take no more, which go once idle.
func (d *decision) handBack(g *group) nodeset.Set {
	recovered := slices.IndexFunc(g.preferred(), func(first *group) bool {
		// Where scalerd can't wake a probe, a job must be one.
		return first.room > 0 && (first.health == Healthy || first.health == Probing && !d.canWake(first))
	})
	if !g.mem.FellBack || recovered < 0 || g.Mode != config.ModeOn {
		return nil
	}
	keep := pick(g.keptInPool(), g.floorNodes(), g.busy, g.awake)
	keep = keep.Union(g.expiring, pick(g.Warm, d.spareUp(g).Minus(g.expiring), g.free.Minus(g.expiring)))
	rest := g.awake.Minus(keep, g.floorNodes(), d.demand.Filled, d.gathered(g), g.held)
	g.dismiss(rest, "new work has returned to "+g.pool.groups[recovered].Name)
	if g.pool.SpotShare < 100 {
		return nil
	}
	return rest
}

func (g *group) keptInPool() int { return max(g.Min, g.Warm, g.pool.OnDemandBase) }

// observePools notes which groups are standing in for another, and what is
// needed to know a group's jobs when its nodes are gone.
func (m *Memory) observePools(in Input) {
	for _, facts := range in.Groups {
		c, g := facts.Config, m.Groups[facts.Config.Name]
		p, rank := poolOf(in.Policy, c.Name)
		if p == nil {
			g.FellBack, g.Partitions = false, nil
			continue
		}
		states := &in.Slurm.States
		failing := slices.ContainsFunc(p.Groups[:rank], func(name string) bool { return m.group(name).Launches.Strikes > 0 })
		awake := facts.Nodes.Minus(states.Off, states.Stopping, states.Future).Len()
		g.FellBack = failing && facts.Nodes.Overlaps(states.Busy) || g.FellBack && awake > max(c.Min, c.Warm, p.OnDemandBase)
		if !facts.Nodes.Empty() {
			g.Partitions = nil
		}
		for _, partition := range in.Slurm.Partitions {
			if partition.Nodes.Overlaps(facts.Nodes) {
				g.Partitions = append(g.Partitions, partition.Name)
			}
		}
	}
}
