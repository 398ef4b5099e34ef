package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"spot-[1-4,7],gpu-1", "r[1-2]n[01-16]", "a[9-11] b007", "a[0-262144]", "a[999999999999999999]", "[", "a1,a01,a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if len(names) > Limit {
			t.Fatalf("%d names", len(names))
		}
		if err != nil || len(names) > 1000 {
			return
		}
		slices.SortFunc(names, Compare)
		again, err := Expand(Compress(names))
		if err != nil || !slices.Equal(again, slices.Compact(names)) {
			t.Errorf("%q came back as %q, %v", names, again, err)
		}
	})
}

func TestListsThatWouldTakeLongAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		"a[1-262144]" + strings.Repeat("[1]", 200): "more than 8 brackets",
		strings.Repeat("a", 250) + "[100000]":      "longer than 255",
	} {
		if _, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
