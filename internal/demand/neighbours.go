package demand

import (
	"cmp"
	"math/bits"
	"slices"
)

// maxStretches bounds the work of following Slurm's search for neighbours. A
// level that is more broken up than this is packed by tightest fit.
const maxStretches = 12

// A stretch is one slot, or unused nodes whose indexes follow each other.
type stretch struct {
	first, nodes int
	stock        *stock
	slot         *slot
	most         work // of each node
}

// A block is stretches with no gap between them.
type block struct {
	stretches []stretch
	nodes     int
	most      work
}

// holdNeighbours takes a level's nodes as Slurm's cons_tres does: from the
// smallest block of consecutive nodes that is enough, or else the largest. So
// it passes over a partly used node that lies between full ones.
func (g *gathering) holdNeighbours(level []*stock) {
	if level[0].tier >= virtual || !g.findStretches(level) {
		return
	}
	blocks := g.findBlocks()
	for len(blocks) > 0 && !g.done() {
		best := 0
		for i := range blocks {
			if g.better(&blocks[i], &blocks[best]) {
				best = i
			}
		}
		g.holdBlock(blocks[best].stretches)
		blocks = slices.Delete(blocks, best, best+1)
	}
}

func (g *gathering) better(b, than *block) bool {
	suffices := func(b *block) bool { return g.nodes+b.nodes >= g.goal && (!g.finishing || b.most.covers(g.left)) }
	if suffices(b) {
		return !suffices(than) || b.most[tasks] < than.most[tasks]
	}
	return !suffices(than) && b.most[tasks] > than.most[tasks]
}

func (g *gathering) holdBlock(stretches []stretch) {
	if g.finishing && g.nodes+1 >= g.goal {
		var tightest *stretch
		for i := range stretches {
			if s := &stretches[i]; s.most.covers(g.left) && (tightest == nil || s.most[tasks] < tightest.most[tasks]) {
				tightest = s
			}
		}
		if tightest != nil {
			g.holdStretch(tightest)
		}
	}
	for i := range stretches {
		g.holdStretch(&stretches[i])
	}
}

func (g *gathering) holdStretch(s *stretch) {
	for ; s.nodes > 0 && !g.done() && s.most.covers(g.need()); s.nodes-- {
		if s.slot == nil && g.available(s.stock) <= 0 || g.allowance(s.stock) <= 0 {
			return
		}
		g.hold(pick{stock: s.stock, slot: s.slot, from: s.first}, s.most)
	}
}

// findStretches lists the level's nodes that could serve, unless there are too many.
func (g *gathering) findStretches(level []*stock) bool {
	g.stretches = g.stretches[:0]
	for _, st := range level {
		if !g.exclusive && !g.findSlots(st) || !g.findUnused(st) {
			return false
		}
	}
	slices.SortFunc(g.stretches, func(a, b stretch) int { return cmp.Compare(a.first, b.first) })
	return true
}

func (g *gathering) findSlots(st *stock) bool {
	bins, seen := st.used.from(int(g.floor[tasks])*g.cpusPerTask), 0
	for i := range bins {
		if seen += len(bins[i].slots); seen > maxStretches {
			return false
		}
	}
	for _, b := range bins {
		for _, s := range b.slots {
			if most := g.capacity(st.kind.shape, &s.space); most.covers(g.floor) && g.mayHave(s) {
				g.stretches = append(g.stretches, stretch{s.node, 1, st, s, most})
			}
		}
	}
	return true
}

func (g *gathering) findUnused(st *stock) bool {
	if g.available(st) <= 0 {
		return true
	}
	most := g.capacity(st.kind.shape, &st.kind.empty)
	end := -1
	for w, left := st.emptied, st.count; left > 0 && w < len(st.nodes) && most.covers(g.floor); w++ {
		left -= bits.OnesCount64(st.nodes[w])
		for free := st.nodes[w] &^ word(g.excluded, w); free != 0; {
			at := bits.TrailingZeros64(free)
			n := bits.TrailingZeros64(^(free >> at))
			free &^= (1<<n - 1) << at
			if first := w*64 + at; first == end {
				g.stretches[len(g.stretches)-1].nodes += n
			} else if g.stretches = append(g.stretches, stretch{first, n, st, nil, most}); len(g.stretches) > maxStretches {
				return false
			}
			end = w*64 + at + n
		}
	}
	return true
}

func (g *gathering) findBlocks() []block {
	g.blocks = g.blocks[:0]
	start := 0
	for i, s := range g.stretches {
		if i == 0 || g.stretches[i-1].first+g.stretches[i-1].nodes != s.first {
			g.blocks, start = append(g.blocks, block{}), i
		}
		b := &g.blocks[len(g.blocks)-1]
		b.stretches, b.nodes = g.stretches[start:i+1], b.nodes+s.nodes
		for d := range b.most {
			b.most[d] += int64(s.nodes) * s.most[d]
		}
	}
	return g.blocks
}
