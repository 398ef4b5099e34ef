package demand

import "slices"

// A gathering collects the nodes for one part of a job.
type gathering struct {
	*packer
	*part
	overflowing bool
	largest     work // the most that any one node could take
	floor       work // the least that a node must be able to take
	left        work
	nodes       int
	goal        int  // how many nodes it is after for now
	finishing   bool // whether it must also place all the work that is left
}

// gather holds nodes for a part, or holds none and returns false.
func (p *packer) gather(pt *part, r *route, overflowing bool) bool {
	g := gathering{packer: p, part: pt, overflowing: overflowing, floor: pt.least}
	if pt.maxNodes > 1 && pt.maxNodes < unlimited {
		for _, k := range r.kinds {
			for i, n := range pt.capacity(k.shape, &k.empty) {
				g.largest[i] = max(g.largest[i], n)
			}
		}
	}
	if g.try(r) {
		return true
	}
	if pt.maxNodes == 1 || pt.maxNodes == unlimited {
		return false
	}
	// It may have spent its nodes on scraps: take only those good for an even share.
	for i, n := range pt.total {
		g.floor[i] = max(g.floor[i], (n+int64(pt.maxNodes)-1)/int64(pt.maxNodes))
	}
	return g.floor != pt.least && g.try(r)
}

func (g *gathering) try(r *route) bool {
	start := len(g.picks)
	g.left, g.nodes, g.finishing = g.total, 0, false
	ok := g.holdNamed(r)
	for i := 0; ok && i < len(r.quotas); i++ {
		q := &r.quotas[i]
		g.goal = g.nodes + q.nodes
		for _, pk := range g.picks[start:] {
			if slices.Contains(q.kinds, pk.stock.kind) {
				g.goal -= pk.nodes
			}
		}
		g.walk(q.levels)
		ok = g.nodes >= g.goal
	}
	if ok {
		g.goal, g.finishing = g.wantNodes, true
		// Slurm goes on from a named node to its neighbours, whatever their weight.
		if len(g.Named) > 0 && g.picks[start].slot == nil {
			g.holdUnused(g.picks[start].stock)
		}
		g.walk(r.levels)
	}
	if !ok || !g.enough() {
		g.release(start)
		return false
	}
	return true
}

func (g *gathering) enough() bool { return g.nodes >= g.minNodes && work{}.covers(g.left) }

func (g *gathering) done() bool {
	return g.nodes >= g.maxNodes || g.nodes >= g.goal && (!g.finishing || work{}.covers(g.left))
}

// walk takes nodes level by level.
func (g *gathering) walk(levels [][]*stock) {
	for _, level := range levels {
		t := level[0].tier
		// The top of a range is worth no node that isn't there to be woken.
		if g.done() || t > off && g.finishing && g.enough() || t == overflow && !g.overflowing {
			return
		}
		if !spent(level) {
			g.holdLevel(level)
		}
	}
}

func (g *gathering) holdLevel(level []*stock) {
	// Slurm prefers the nodes on which a job could use the most GPUs. Unless it
	// asks per socket, any node that has all of them is as good as another.
	if g.seeksGPUs {
		if !g.perSocket && g.finishing && g.nodes == 0 && g.goal == 1 && g.holdLast(level) {
			return
		}
		for _, st := range level {
			g.holdUnused(st)
		}
	} else if g.maxNodes > 1 {
		g.holdNeighbours(level)
	}
	if g.done() || g.finishing && g.nodes+1 >= g.goal && g.holdLast(level) || g.finishing && g.nodes+1 == g.maxNodes {
		return
	}
	for _, st := range level {
		g.holdSlots(st)
	}
	for _, st := range level {
		g.holdUnused(st)
	}
}

func spent(level []*stock) bool {
	return !slices.ContainsFunc(level, func(st *stock) bool { return st.count > 0 || len(st.used.bins) > 0 })
}

// need is the least that the next node must take for the rest to fit on the
// nodes that the job may still have.
func (g *gathering) need() work {
	need := g.floor
	if g.maxNodes < unlimited {
		for i := range need {
			need[i] = max(need[i], g.left[i]-int64(g.maxNodes-g.nodes-1)*g.largest[i])
		}
	}
	return need
}

func (g *gathering) holdLast(level []*stock) bool {
	var need work
	for i := range need {
		need[i] = max(g.left[i], g.least[i])
	}
	var best *slot
	var unused *stock
	cpus := unlimited
	for _, st := range level {
		if s := g.tightest(st, need); s != nil && s.cpus < cpus {
			best, cpus = s, s.cpus
		}
	}
	for _, st := range level {
		if k := st.kind; k.empty.cpus < cpus && g.available(st) > 0 && g.capacity(k.shape, &k.empty).covers(need) {
			unused, cpus = st, k.empty.cpus
		}
	}
	switch {
	case unused != nil:
		g.hold(pick{stock: unused}, need)
	case best != nil:
		g.hold(pick{stock: best.stock, slot: best}, need)
	}
	return cpus < unlimited
}

// tightest returns the slot with the fewest free CPUs that can take that much.
func (g *gathering) tightest(st *stock, need work) *slot {
	if len(st.used.bins) == 0 || g.exclusive || g.allowance(st) <= 0 {
		return nil
	}
	memory := g.leastMemory(need[tasks])
	bins := st.used.from(int(need[tasks]) * g.cpusPerTask)
	for i := range bins {
		if b := &bins[i]; b.memory >= memory && b.gres >= g.leastGRES {
			if s := g.search(b, 0, need); s != nil {
				return s
			}
		}
	}
	return nil
}

// search looks below a place in a bin's heap, past slots that the job can't have.
func (g *gathering) search(b *bin, at int, need work) *slot {
	if at >= len(b.slots) {
		return nil
	}
	s := b.slots[at]
	if !g.capacity(s.stock.kind.shape, &s.space).covers(need) {
		return nil
	}
	if g.mayHave(s) {
		return s
	}
	if s = g.search(b, 2*at+1, need); s != nil {
		return s
	}
	return g.search(b, 2*at+2, need)
}

func (g *gathering) mayHave(s *slot) bool { return !s.held && !g.excluded.Has(s.node) }

func (g *gathering) holdSlots(st *stock) {
	if g.exclusive {
		return
	}
	least := g.need()[tasks]
	memory := g.leastMemory(least)
	bins := st.used.from(int(least) * g.cpusPerTask)
	for i := range bins {
		if b := &bins[i]; b.memory >= memory && b.gres >= g.leastGRES {
			g.holdBelow(st, b, 0)
		}
	}
}

func (g *gathering) holdBelow(st *stock, b *bin, at int) {
	if at >= len(b.slots) || g.done() || g.allowance(st) <= 0 {
		return
	}
	s := b.slots[at]
	most := g.capacity(st.kind.shape, &s.space)
	if !most.covers(g.need()) {
		return
	}
	if g.mayHave(s) {
		g.hold(pick{stock: st, slot: s}, most)
	}
	g.holdBelow(st, b, 2*at+1)
	g.holdBelow(st, b, 2*at+2)
}

func (g *gathering) holdUnused(st *stock) {
	n := g.available(st)
	if n <= 0 || g.done() {
		return
	}
	most := g.capacity(st.kind.shape, &st.kind.empty)
	for ; n > 0 && !g.done() && most.covers(g.need()); n-- {
		if st.tier > off && g.finishing && g.enough() {
			return
		}
		g.hold(pick{stock: st}, most)
	}
}

// allowance is how many more nodes of a stock one job could ever have.
func (g *gathering) allowance(st *stock) int {
	if st.tier.live() {
		return unlimited
	}
	k := st.kind
	return min(k.size-k.held, k.source.Max-k.source.held)
}

// available is how many of a stock's unused nodes the job may take.
func (g *gathering) available(st *stock) int {
	n := st.count - st.held
	if src := st.kind.source; !st.tier.live() && n > 0 {
		if src.closed || g.overflowing != (st.tier == overflow) || slices.Contains(g.tooDear, src.index) {
			return 0
		}
		if !g.overflowing {
			n = min(n, src.room-src.heldNew)
		}
	}
	if len(g.excluded) > 0 {
		n = min(n, st.count-st.held-countBoth(st.nodes, g.excluded))
	}
	return min(n, g.allowance(st))
}

// holdNamed holds the nodes that the job must have.
func (g *gathering) holdNamed(r *route) bool {
	for _, node := range g.Named {
		st, s := g.locate(node)
		if st == nil || !slices.Contains(r.kinds, st.kind) {
			return false
		}
		free := &st.kind.empty
		switch src := st.kind.source; {
		case s != nil:
			if free = &s.space; s.held || g.exclusive {
				return false
			}
		case st.tier.live():
		case slices.Contains(g.tooDear, src.index):
			return false
		case g.overflowing:
			st = st.kind.stocks[overflow]
		case src.room <= src.heldNew:
			return false
		}
		most := g.capacity(st.kind.shape, free)
		if !most.covers(g.least) || g.allowance(st) <= 0 || s != nil && s.stock.tier == overflow && !g.overflowing {
			return false
		}
		g.hold(pick{stock: st, slot: s, from: node, named: true}, most)
	}
	return true
}

// hold gives one more node as much of the work as it can take, less what the
// nodes still to come must have.
func (g *gathering) hold(pk pick, most work) {
	g.nodes++
	var share work
	for i := range share {
		share[i] = max(g.least[i], min(most[i], g.left[i]-int64(max(g.minNodes-g.nodes, 0))*g.least[i]))
		g.left[i] -= share[i]
	}
	pk.part, pk.nodes, pk.share = g.part, 1, share
	pk.count(1)
	if n := len(g.picks); n > 0 && pk.slot == nil && !pk.named {
		if last := &g.picks[n-1]; last.stock == pk.stock && last.from == pk.from && last.slot == nil && !last.named && last.part == g.part && last.share == share {
			last.nodes++
			return
		}
	}
	g.picks = append(g.picks, pk)
}
