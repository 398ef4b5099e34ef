package simtest_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/sim"
	"scalerd/internal/web"
)

const monthPolicy = `
[pcs]
cluster = "simulated"
[group.spot]
base_max = 4
max = 8
warm = 1
[group.od]
max = 4
warm = 1
binding = "late"
[pool.both]
groups = ["spot", "od"]
[budget]
per_hour = 10
per_month = 100000
`

// What a daemon holds is what the heap loses when it is dropped, so the
// simulation's own records don't count. The learner has a test of its own.
func TestADaemonHoldsNoMoreAfterAMonthThanAfterTenDays(t *testing.T) {
	earlyHeap, earlyState := footprint(t, 10)
	heap, state := footprint(t, 31)
	t.Logf("after 10 days, %d bytes of heap and %d of state; after 31, %d and %d", earlyHeap, earlyState, heap, state)
	if earlyHeap <= 0 || heap > earlyHeap*11/10 || state > earlyState*11/10 {
		t.Error("it has grown by more than a tenth")
	}
}

func footprint(t *testing.T, days int) (heap, state int) {
	const step = 5 * time.Minute
	cluster := sim.New(sim.Spec{Groups: []sim.Group{
		{Name: "spot", Ceiling: 4, Spot: true, Price: 0.5, OnDemandPrice: 1}, {Name: "od", Ceiling: 4, Price: 1, Weight: 2},
	}})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	p, err := config.Parse("policy.toml", []byte(monthPolicy))
	must(err)
	controller, err := control.New(t.Context(), p, cluster.Options(zap.NewNop()))
	must(err)
	history, random := &web.History{}, rand.New(rand.NewPCG(1, 2))
	for end := cluster.Now().AddDate(0, 0, days); cluster.Now().Before(end); cluster.Advance(step) {
		launches, hour := sim.Launches{}, cluster.Now().Hour()
		if hour == 15 {
			launches = sim.NoCapacity
		}
		must(cluster.SetLaunches("spot", launches))
		if hour >= 8 && hour < 18 {
			_, err := cluster.Submit(sim.Job{Run: time.Duration(1+random.IntN(50)) * time.Minute, Nodes: 1 + random.IntN(2), CPUs: 1 + random.IntN(4)})
			must(err)
		}
		for again, n := true, 0; again && n <= control.MaxFollowUps; n++ {
			controller.SyncClouds(t.Context())
			again, err = controller.Cycle(t.Context())
			must(err)
			history.Record(controller.Report())
		}
	}
	if r := controller.Report(); len(r.Taken) < 8 {
		t.Fatalf("the days were too quiet: %v", r.Taken)
	}
	saved, err := cluster.Store().Load()
	must(err)
	heap = liveHeap()
	runtime.KeepAlive(controller)
	runtime.KeepAlive(history)
	heap -= liveHeap()
	runtime.KeepAlive(cluster)
	return heap, len(saved)
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool lasts for two
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
