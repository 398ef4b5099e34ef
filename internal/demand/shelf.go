package demand

import (
	"cmp"
	"container/heap"
	"slices"
	"sort"
)

// A slot is a node that is partly used.
type slot struct {
	space
	node  int // its index, or above every index if Slurm doesn't have it
	stock *stock
	at    int  // its place in its bin
	held  bool // by the job that is being placed
}

// A shelf finds the tightest fit among slots in a time that depends on their
// shape and not on their number. Its bins are sorted by what is free.
type shelf struct {
	bins  []bin
	spare [][]*slot // of bins that emptied
}

// A bin holds the slots that have the same CPUs and GRES free, as a heap with
// the most free memory on top: if a job doesn't fit there, it fits nowhere in the bin.
type bin struct {
	cpus   int
	memory int64 // of the top slot
	gres   int64 // of all names together
	slots  []*slot
}

func (b *bin) Len() int { return len(b.slots) }

func (b *bin) Less(i, j int) bool {
	s, t := b.slots[i], b.slots[j]
	return s.memory > t.memory || s.memory == t.memory && s.node < t.node
}

func (b *bin) Swap(i, j int) {
	b.slots[i], b.slots[j] = b.slots[j], b.slots[i]
	b.slots[i].at, b.slots[j].at = i, j
}

func (b *bin) Push(x any) {
	s := x.(*slot)
	s.at = len(b.slots)
	b.slots = append(b.slots, s)
}

func (b *bin) Pop() any {
	b.slots = b.slots[:len(b.slots)-1]
	return nil
}

func (h *shelf) find(s *slot) (at int, found bool) {
	for at = len(h.bins) - len(h.from(s.cpus)); at < len(h.bins) && h.bins[at].cpus == s.cpus; at++ {
		order := cmp.Compare(h.bins[at].gres, sum(s.gres))
		if order == 0 && len(s.gres) > 1 {
			order = slices.Compare(h.bins[at].slots[0].gres, s.gres)
		}
		if order >= 0 {
			return at, order == 0
		}
	}
	return at, false
}

func sum(amounts []int64) (total int64) {
	for _, n := range amounts {
		total += n
	}
	return total
}

// add shelves a slot, unless it is full.
func (h *shelf) add(s *slot) {
	if s.cpus <= 0 {
		return
	}
	i, found := h.find(s)
	if !found {
		h.bins = slices.Insert(h.bins, i, bin{cpus: s.cpus, gres: sum(s.gres)})
		if last := len(h.spare) - 1; last >= 0 {
			h.bins[i].slots, h.spare = h.spare[last], h.spare[:last]
		}
	}
	b := &h.bins[i]
	heap.Push(b, s)
	b.memory = b.slots[0].memory
}

func (h *shelf) remove(s *slot) {
	i, _ := h.find(s)
	b := &h.bins[i]
	if heap.Remove(b, s.at); len(b.slots) > 0 {
		b.memory = b.slots[0].memory
		return
	}
	h.spare = append(h.spare, b.slots)
	h.bins = slices.Delete(h.bins, i, i+1)
}

// from returns the bins that have at least that many CPUs free.
func (h *shelf) from(cpus int) []bin {
	return h.bins[sort.Search(len(h.bins), func(i int) bool { return h.bins[i].cpus >= cpus }):]
}
