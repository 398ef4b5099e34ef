package learn

import (
	"encoding/json"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"
)

// The deck starts full, as it is after some months, and its own size is left out.
func TestNothingButTheDeckGrowsOverAMonth(t *testing.T) {
	group, random := newBench(16), rand.New(rand.NewPCG(1, 2))
	group.r.Interval, group.deck.examples = 5*time.Minute, make([]example, deckSize)
	footprintAfter := func(days int) (heap, state int) {
		for range days * 24 * 12 {
			if running := len(group.r.Slurm.Running); running > random.IntN(16) {
				group.endOldest()
			} else {
				group.start(1+random.IntN(4), int(group.jobs)%16)
			}
			group.after(group.r.Interval)
		}
		saved, err := json.Marshal(&group.Learner)
		if err != nil {
			t.Fatal(err)
		}
		state = len(saved)
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool lasts for two
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc), state
	}
	earlyHeap, earlyState := footprintAfter(5)
	heap, state := footprintAfter(26)
	// Its 3,700 jobs would take 500 kB if they were kept.
	if heap > earlyHeap+50_000 || state > earlyState*11/10 || len(group.deck.examples) != deckSize || group.steps == 0 {
		t.Errorf("the heap went from %d to %d bytes and the state from %d to %d, in %d steps of training", earlyHeap, heap, earlyState, state, group.steps)
	}
}

func TestOtherGroupsJobsAreNotTracked(t *testing.T) {
	group := newBench(4)
	group.r.Nodes.Remove(3)
	group.start(4, 2, 3)
	group.start(4, 3)
	if group.after(time.Second); len(group.tracker.jobs) != 1 || group.tracker.size != 1 {
		t.Errorf("it tracks %d jobs, on %v nodes", len(group.tracker.jobs), group.tracker.size)
	}
}

func TestManyGroupsShareTheMemoryOfTwo(t *testing.T) {
	for groups, want := range map[int]int{1: deckSize, 2: deckSize, 10: 2 * deckSize / 10} {
		var d deck
		for range 20 * deckSize {
			d.add(&lesson{rows: []row{{outcome: outcome{1}}}}, deckRoom(groups))
		}
		if len(d.examples) != want {
			t.Errorf("one of %d groups keeps %d examples, want %d", groups, len(d.examples), want)
		}
	}
}
