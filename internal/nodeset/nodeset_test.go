package nodeset_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"scalerd/internal/nodeset"
)

func TestSetsAgreeWithLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOfDistinct(rapid.IntRange(0, 200), rapid.ID)
		a, b := slices.Sorted(slices.Values(list.Draw(t, "a"))), list.Draw(t, "b")
		s, u := nodeset.Of(a...), nodeset.Of(b...)
		inB := func(n int) bool { return slices.Contains(b, n) }
		onlyA := slices.DeleteFunc(slices.Clone(a), inB)
		both := slices.DeleteFunc(slices.Clone(a), func(n int) bool { return !inB(n) })
		n := rapid.IntRange(0, len(a)).Draw(t, "n")

		holds := func(name string, got nodeset.Set, want []int) {
			slices.Sort(want)
			if !slices.Equal(slices.Collect(got.All()), want) || got.Len() != len(want) ||
				got.Empty() != (len(want) == 0) || !got.Equal(nodeset.Of(want...)) {
				t.Fatalf("%s = %v, want %v", name, slices.Collect(got.All()), want)
			}
		}
		holds("minus", s.Minus(u), onlyA)
		holds("intersect", s.Intersect(u), both)
		holds("union", s.Union(u), slices.Concat(onlyA, b))
		holds("first", s.First(n), a[:n])
		if s.Overlaps(u) != (len(both) > 0) || u.Covers(s) != (len(onlyA) == 0) {
			t.Fatalf("Overlaps = %v, Covers = %v", s.Overlaps(u), u.Covers(s))
		}
		for _, node := range b {
			s.Remove(node)
		}
		holds("remove", s, onlyA)
	})
}
