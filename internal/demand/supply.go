package demand

import (
	"math/bits"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// A tier says how ready nodes are. Jobs take them in this order.
type tier uint8

const (
	up tier = iota
	booting
	off
	stopping
	virtual  // under the group's Max, but not in Slurm yet
	overflow // beyond the group's room
	tiers
)

func (t tier) live() bool { return t <= booting }

// A source is a group while it is being packed.
type source struct {
	*Group
	index int
	room  int
	// Of the job that is being placed: its nodes here, and the new ones among them.
	held, heldNew int
	closed        bool // its pool gives the job new nodes from another group
}

// A kind is the nodes that no request tells apart, except by name: they share
// a shape, a group, partitions and reservations.
type kind struct {
	shape  *cluster.Shape
	empty  space
	source *source // nil outside every group
	nodes  nodeset.Set
	like   int // a node with the same partitions
	size   int // the most nodes that it can ever have
	held   int

	stocked bool
	stocks  [tiers]*stock
}

// A stock is the nodes of one kind and tier.
type stock struct {
	kind  *kind
	tier  tier
	late  bool        // it comes after the rest of its tier, whatever its weight
	count int         // of unused nodes
	nodes nodeset.Set // which those are, if Slurm has them
	held  int
	used  shelf

	emptied int // leading words of nodes that are known to be empty
}

// survey sorts the nodes into kinds. It visits each node once, and does the
// rest on whole sets.
func (p *packer) survey() {
	s := p.Slurm
	for i := range s.Reservations {
		if r := &s.Reservations[i]; !cluster.IsFence(r.Name) && (r.Active || r.End.After(p.Now)) {
			p.reservations = append(p.reservations, r)
		}
	}
	p.sources = make([]source, len(p.Groups))
	p.nextVirtual = len(s.Nodes)
	live := s.States.Up.Union(s.States.Booting)
	for i := range p.Groups {
		g := &p.Groups[i]
		p.sources[i] = source{Group: g, index: i, room: max(0, min(g.Room, g.Max-countBoth(g.Nodes, live)))}
	}

	byShape, used, full := scanNodes(s.Nodes)
	used = used.Union(s.States.Busy)
	if s.Settings.WholeNodes {
		full = used
	}
	p.unusable = s.States.Down.Union(s.States.Drained.Minus(s.States.Stopping), full.Intersect(live))
	p.used = used.Intersect(live)
	for _, nodes := range byShape {
		for !nodes.Empty() {
			k := p.splitKind(nodes)
			if k.size = k.nodes.Len() - countBoth(k.nodes, s.States.Future); k.size > 0 {
				p.kinds = append(p.kinds, k)
			}
		}
	}
	for i := range p.sources {
		p.addVirtual(&p.sources[i])
	}
}

func scanNodes(nodes []cluster.Node) (byShape []nodeset.Set, used, full nodeset.Set) {
	words := (len(nodes) + 63) / 64
	used, full = make(nodeset.Set, words), make(nodeset.Set, words)
	index := map[*cluster.Shape]int{}
	for i := 0; i < len(nodes); {
		shape := nodes[i].Shape
		at, known := index[shape]
		if !known {
			at, index[shape] = len(byShape), len(byShape)
			byShape = append(byShape, make(nodeset.Set, words))
		}
		for alike := byShape[at]; i < len(nodes) && nodes[i].Shape == shape; {
			var alikeBits, usedBits, fullBits uint64
			word, cpus := i/64, shape.CPUs
			for bit := uint64(1) << (i % 64); bit != 0 && i < len(nodes) && nodes[i].Shape == shape; bit, i = bit<<1, i+1 {
				alikeBits |= bit
				if n := nodes[i].UsedCPUs; n >= cpus {
					fullBits |= bit
				} else if n > 0 {
					usedBits |= bit
				}
			}
			alike[word] |= alikeBits
			used[word] |= usedBits | fullBits
			full[word] |= fullBits
		}
	}
	return byShape, used, full
}

// splitKind removes the first node from a set of one shape, with all of its kind.
func (p *packer) splitKind(nodes nodeset.Set) *kind {
	first := lowest(nodes)
	k := newKind(p.Slurm.Nodes[first].Shape, first)
	k.nodes = slices.Clone(nodes)
	for i := range p.sources {
		if p.sources[i].Nodes.Has(first) {
			k.source = &p.sources[i]
			keepSide(k.nodes, k.source.Nodes, first)
			break
		}
	}
	for i := 0; k.source == nil && i < len(p.sources); i++ {
		keepSide(k.nodes, p.sources[i].Nodes, first)
	}
	for i := range p.Slurm.Partitions {
		keepSide(k.nodes, p.Slurm.Partitions[i].Nodes, first)
	}
	for _, r := range p.reservations {
		keepSide(k.nodes, r.Nodes, first)
	}
	for w := range nodes {
		nodes[w] &^= k.nodes[w]
	}
	return k
}

func newKind(shape *cluster.Shape, like int) *kind {
	k := &kind{shape: shape, like: like, empty: space{cpus: shape.CPUs, memory: shape.Memory}}
	for _, g := range shape.GRES {
		k.empty.gres = append(k.empty.gres, g.Count)
	}
	return k
}

// takeStock fills a kind's stocks, the first time that a job could use it.
func (p *packer) takeStock(k *kind) {
	if k.stocked {
		return
	}
	k.stocked = true
	states := &p.Slurm.States
	p.stockNodes(k, up, states.Up)
	p.stockNodes(k, booting, states.Booting)
	if k.source == nil {
		return
	}
	p.stockNodes(k, off, states.Off)
	// Slurm 22.05 wakes nodes of a kind that is all off before any others.
	if st := k.stocks[off]; st != nil && strings.HasPrefix(p.Slurm.Settings.Version, "22.") {
		st.late = k.nodes.Overlaps(states.Up) || k.nodes.Overlaps(states.Booting)
	}
	p.stockNodes(k, stopping, states.Stopping)
	k.stocks[overflow] = &stock{kind: k, tier: overflow, count: unlimited}
	// More nodes don't enlarge a reservation.
	if slices.ContainsFunc(p.reservations, func(r *cluster.Reservation) bool { return r.Active && k.reservedBy(r) }) {
		k.stocks[overflow].count = countBoth(k.nodes, states.Off.Union(states.Stopping).Minus(p.unusable))
	}
}

func (p *packer) stockNodes(k *kind, t tier, state nodeset.Set) {
	if countBoth(k.nodes, state) == 0 {
		return
	}
	st := &stock{kind: k, tier: t, nodes: k.nodes.Intersect(state)}
	for w := range st.nodes {
		st.nodes[w] &^= word(p.unusable, w)
		for partly := st.nodes[w] & word(p.used, w); partly != 0; partly &= partly - 1 {
			i := w*64 + bits.TrailingZeros64(partly)
			node, s := &p.Slurm.Nodes[i], p.newSlot(st, i)
			s.cpus -= node.UsedCPUs
			if p.Slurm.Settings.CountsMemory {
				s.memory -= node.UsedMemory
			}
			for g := range node.UsedGRES {
				takeGRES(k.shape, s.gres, &node.UsedGRES[g], node.UsedGRES[g].Count)
			}
			st.used.add(s)
		}
		st.nodes[w] &^= word(p.used, w)
	}
	if st.count = st.nodes.Len(); st.count > 0 || len(st.used.bins) > 0 {
		k.stocks[t] = st
	}
}

// addVirtual adds the nodes that a group can have beyond those in Slurm.
func (p *packer) addVirtual(src *source) {
	missing := src.Max - src.Nodes.Len() + countBoth(src.Nodes, p.Slurm.States.Future)
	if missing <= 0 || src.Nodes.Empty() {
		return
	}
	last := highest(src.Nodes)
	k := newKind(p.Slurm.Nodes[last].Shape, last)
	k.source, k.size = src, missing
	k.stocks[virtual] = &stock{kind: k, tier: virtual, count: missing}
	p.kinds = append(p.kinds, k)
}

// reservedBy takes maintenance of a whole group to cover its future nodes too.
func (k *kind) reservedBy(r *cluster.Reservation) bool {
	if k.nodes == nil {
		return r.Maintenance && r.Nodes.Covers(k.source.Nodes)
	}
	return r.Nodes.Has(k.like)
}

// newSlot returns an empty node. Slots are allocated in growing batches.
func (p *packer) newSlot(st *stock, node int) *slot {
	if len(p.batch) == cap(p.batch) {
		p.batch = make([]slot, 0, min(2*cap(p.batch)+4, 512))
	}
	p.batch = append(p.batch, slot{space: st.kind.empty, node: node, stock: st})
	s := &p.batch[len(p.batch)-1]
	s.gres = slices.Clone(s.gres)
	if p.slots != nil && node < len(p.Slurm.Nodes) {
		p.slots[node] = s
	}
	return s
}
