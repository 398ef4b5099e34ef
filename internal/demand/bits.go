package demand

import (
	"math/bits"

	"scalerd/internal/nodeset"
)

// These work in place, where nodeset's methods would allocate.

func word(s nodeset.Set, w int) uint64 {
	if w < len(s) {
		return s[w]
	}
	return 0
}

func countBoth(s, t nodeset.Set) (n int) {
	for w := range min(len(s), len(t)) {
		n += bits.OnesCount64(s[w] & t[w])
	}
	return n
}

// keepSide keeps the nodes that are on the same side of a border as the given one.
func keepSide(nodes, border nodeset.Set, node int) {
	var flip uint64
	if !border.Has(node) {
		flip = ^flip
	}
	for w := node / 64; w < len(nodes); w++ {
		nodes[w] &= word(border, w) ^ flip
	}
}

// lowest returns the first node, or -1 if there is none.
func lowest(s nodeset.Set) int {
	for node := range s.All() {
		return node
	}
	return -1
}

// highest returns the last node, or -1 if there is none.
func highest(s nodeset.Set) int {
	for w := len(s) - 1; w >= 0; w-- {
		if s[w] != 0 {
			return w*64 + bits.Len64(s[w]) - 1
		}
	}
	return -1
}
