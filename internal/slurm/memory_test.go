package slurm

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"unsafe"
	"weak"
)

func TestASnapshotKeepsNoLargeListingInMemory(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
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
	})
}

func TestDetailsAreTheSameWhereverTheListingIsCut(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		r.edit(t, "jobs", "JobId=7 JobName=", "JobId=7 JobName=x\nJobId=8 JobName=")
		parse := func(pieceSize int) map[uint32]detail {
			var jobs []uint32
			for id := range uint32(64) {
				jobs = append(jobs, id)
			}
			p := newDetailParser(jobs, fixtureMark)
			rest := ""
			for piece := range slices.Chunk([]byte(r.outputs["jobs"]), pieceSize) {
				rest = p.digest(rest) + string(piece)
			}
			details, err := p.finish(rest)
			if err != nil {
				t.Fatal(err)
			}
			return details.byJob
		}
		whole := parse(len(r.outputs["jobs"]))
		if !whole[1].known || whole[7].known {
			t.Fatalf("job 1 has %+v, and job 7 %+v", whole[1], whole[7])
		}
		for _, size := range []int{1, 7, 1000, 4096} {
			if got := parse(size); !maps.Equal(got, whole) {
				t.Errorf("in pieces of %d bytes: %v, want %v", size, got, whole)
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
