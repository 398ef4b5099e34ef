package slurm

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"unsafe"
	"weak"

	"github.com/google/go-cmp/cmp"
)

func TestASnapshotKeepsNoLargeListingInMemory(t *testing.T) {
	for _, r := range []*recorded{load(t, "22.05"), load(t, "26.05"), workload{nodes: 40, jobs: 100, shapes: 50}.listings(t)} {
		client := r.client()
		s, err := client.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		listings := map[string]weak.Pointer[byte]{}
		for _, name := range []string{"nodes", "node", "squeue", "jobs"} {
			listings[name] = weak.Make(unsafe.StringData(r.outputs[name]))
		}
		r.outputs, r.calls = nil, nil
		runtime.GC()
		for name, listing := range listings {
			if listing.Value() != nil {
				t.Errorf("%s.txt is still held", name)
			}
		}
		runtime.KeepAlive(s)
		runtime.KeepAlive(client)
	}
}

func TestASnapshotIsTheSameWhereverItsListingsAreCut(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		whole := r.read(t)
		for _, size := range []int{1, 7, 1000} {
			client := r.client()
			run := client.run
			client.run = func(ctx context.Context, c call) (rest string, err error) {
				text, err := run(ctx, c)
				if c.digest == nil {
					return text, err
				}
				for piece := range slices.Chunk([]byte(text), size) {
					rest = c.digest(rest) + string(piece)
				}
				return rest, err
			}
			s, err := client.Read(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			s.Taken = whole.Taken
			if diff := cmp.Diff(whole, s); diff != "" {
				t.Errorf("in pieces of %d bytes:\n%s", size, diff)
			}
		}
	})
}

func TestDigestedOutputIsNeverHeldWhole(t *testing.T) {
	const line, lines = "0123456789\n", 200_000
	var digested []byte
	longest := 0
	out := limitedText{limit: len(line) * lines, digest: func(text string) string {
		longest = max(longest, len(text))
		used := len(text) / 7 * 7
		digested = append(digested, text[:used]...)
		return text[used:]
	}}
	for range lines {
		fmt.Fprint(&out, line)
	}
	if all := append(digested, out.text.String()...); !slices.Equal(all, slices.Repeat([]byte(line), lines)) || longest > 2*digestSize {
		t.Errorf("%d bytes came through, %d of them at once", len(all), longest)
	}
	if _, err := fmt.Fprint(&out, line); err == nil {
		t.Error("what was digested didn't count toward the limit")
	}
}
