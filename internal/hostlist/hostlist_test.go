package hostlist

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                     "",
		"a-[1-3,7],b":          "a-1 a-2 a-3 a-7 b",
		"n[08-10]":             "n08 n09 n10",
		"r[1-2]n[1-2]-ib":      "r1n1-ib r1n2-ib r2n1-ib r2n2-ib",
		" a[1, 3 - 4], b\r\nc": "a1 a3 a4 b c",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestExpandRefusesBadLists(t *testing.T) {
	for _, list := range []string{"a[1", "a1]", "a[]", "a[3-1]", "a[x]", "a[1-]", "a[[1]]", "a[-1]", strings.Repeat("a", 300)} {
		if got, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) = %q, want an error", list, got)
		}
	}
	for _, list := range []string{"a[0-999999999999999]", "a[1-999]b[1-999]c[1-999]", "a[1-262144],b"} {
		if _, err := Expand(list); !errors.Is(err, ErrTooLarge) {
			t.Errorf("Expand(%q): %v, want ErrTooLarge", list, err)
		}
	}
}

func TestCompress(t *testing.T) {
	got := Compress(strings.Fields("a-10 b a-9 a-1 a-2 a-2 n09 n10 c7"))
	if want := "a-[1-2,9-10],b,c7,n[09-10]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

var name = rapid.StringMatching(`(a|b-|r[0-2]n)[019]{0,3}x?`)

func TestExpandUndoesCompress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(name).Draw(t, "names")
		want := slices.Compact(slices.SortedFunc(slices.Values(names), Compare))
		if got, err := Expand(Compress(names)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q expands to %q, %v; want %q", Compress(names), got, err, want)
		}
	})
}

func TestCompareIsATotalOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(name).Draw(t, "names")
		slices.SortFunc(names, Compare)
		for i, a := range names {
			for _, b := range names[i:] {
				if order := Compare(a, b); order > 0 || order != -Compare(b, a) || (order == 0) != (a == b) {
					t.Fatalf("Compare(%q, %q) = %d", a, b, order)
				}
			}
		}
	})
}
