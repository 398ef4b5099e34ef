// Package nodeset holds sets of nodes, each named by its index in one snapshot.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// Set is a bit set; the zero value is empty. Only Add and Remove change a set,
// and every other method returns one that shares no memory with its operands.
type Set []uint64

const wordSize = 64

// Of returns the set of the given nodes.
func Of(nodes ...int) Set {
	var s Set
	for _, n := range nodes {
		s.Add(n)
	}
	return s
}

// Add puts a node in the set.
func (s *Set) Add(node int) {
	if missing := node/wordSize + 1 - len(*s); missing > 0 {
		*s = append(*s, make(Set, missing)...)
	}
	(*s)[node/wordSize] |= 1 << (node % wordSize)
}

// Remove takes a node out of the set.
func (s *Set) Remove(node int) {
	if node/wordSize < len(*s) {
		(*s)[node/wordSize] &^= 1 << (node % wordSize)
	}
}

// Has reports whether the node is in the set.
func (s Set) Has(node int) bool {
	return node/wordSize < len(s) && s[node/wordSize]&(1<<(node%wordSize)) != 0
}

// Len counts the nodes.
func (s Set) Len() int {
	n := 0
	for _, w := range s {
		n += bits.OnesCount64(w)
	}
	return n
}

// Empty reports whether the set has no node.
func (s Set) Empty() bool { return len(s.trimmed()) == 0 }

// Overlaps reports whether a node is in both sets.
func (s Set) Overlaps(t Set) bool {
	for i := range min(len(s), len(t)) {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

// Covers reports whether every node of t is in s.
func (s Set) Covers(t Set) bool {
	for i, w := range t {
		if i < len(s) {
			w &^= s[i]
		}
		if w != 0 {
			return false
		}
	}
	return true
}

// Equal reports whether the sets hold the same nodes.
func (s Set) Equal(t Set) bool { return slices.Equal(s.trimmed(), t.trimmed()) }

// Union returns the nodes that are in s or in any of the others.
func (s Set) Union(others ...Set) Set {
	size := len(s)
	for _, t := range others {
		size = max(size, len(t))
	}
	out := make(Set, size)
	copy(out, s)
	for _, t := range others {
		for i, w := range t {
			out[i] |= w
		}
	}
	return out
}

// Intersect returns the nodes that are in both sets.
func (s Set) Intersect(t Set) Set {
	if !s.Overlaps(t) {
		return nil
	}
	out := make(Set, min(len(s), len(t)))
	for i := range out {
		out[i] = s[i] & t[i]
	}
	return out.trimmed()
}

// Minus returns the nodes of s that are in none of the others.
func (s Set) Minus(others ...Set) Set {
	// A result that is empty, as most are, costs no allocation.
	for s = s.trimmed(); len(s) > 0; s = s[:len(s)-1] {
		last := len(s) - 1
		w := s[last]
		for _, t := range others {
			if last < len(t) {
				w &^= t[last]
			}
		}
		if w != 0 {
			break
		}
	}
	if len(s) == 0 {
		return nil
	}
	out := make(Set, len(s))
	copy(out, s)
	for _, t := range others {
		for i := range min(len(out), len(t)) {
			out[i] &^= t[i]
		}
	}
	return out
}

// First returns the n lowest nodes, or all of them if there are fewer.
func (s Set) First(n int) Set {
	if n <= 0 {
		return nil
	}
	for i, w := range s {
		if n -= bits.OnesCount64(w); n <= 0 {
			out := slices.Clone(s[:i+1])
			for ; n < 0; n++ {
				out[i] &^= 1 << (bits.Len64(out[i]) - 1)
			}
			return out
		}
	}
	return slices.Clone(s.trimmed())
}

// All yields the nodes in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, w := range s {
			for ; w != 0; w &= w - 1 {
				if !yield(i*wordSize + bits.TrailingZeros64(w)) {
					return
				}
			}
		}
	}
}

func (s Set) trimmed() Set {
	for len(s) > 0 && s[len(s)-1] == 0 {
		s = s[:len(s)-1]
	}
	return s
}
