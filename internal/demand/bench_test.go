package demand_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
)

// busySite has ten groups in five partitions. Half of its nodes are up, with from none to all of their CPUs free.
func busySite(nodes int, random *rand.Rand) *site {
	s := emptySite()
	for g := range 10 {
		shape := cluster.Shape{CPUs: 32 << (g % 2), Memory: 256 * gib, Weight: g, Features: []string{fmt.Sprint("f", g%2)}}
		if g < 2 {
			shape.GRES = []cluster.GRES{{Name: "gpu", Count: 8}}
		}
		first := len(s.Slurm.Nodes)
		s.group(fmt.Sprint("g", g), fmt.Sprint("p", g/2), (nodes+g)/10, shape)
		for node := first; node < first+nodes/20; node++ {
			s.up(min(shape.CPUs, random.IntN(4*shape.CPUs)), node)
		}
	}
	return s
}

func mixedRequest(random *rand.Rand) *req {
	r := cpus(1 + random.IntN(32))
	partition := 1 + random.IntN(4)
	switch random.IntN(10) {
	case 0:
		r = whole(1 + random.IntN(8))
	case 1:
		r = req{Tasks: 1 + random.IntN(128)}
	case 2:
		r.Constraint = "f1"
	case 3, 4:
		r.GRES, partition = gpus(1+random.Int64N(4), cluster.PerNode), 0
	}
	r.Partitions = []string{fmt.Sprint("p", partition)}
	r.Memory = cluster.Memory{MiB: 1 + random.Int64N(8*gib), Per: cluster.PerCPU}
	return &r
}

func benchmark(b *testing.B, s *site) {
	b.ReportAllocs()
	for b.Loop() {
		demand.Estimate(s.Input)
	}
}

// Every job has a shape of its own.
func BenchmarkEstimate(b *testing.B) {
	for _, size := range []struct{ jobs, nodes int }{{0, 2048}, {5, 2048}, {16384, 2048}, {163840, 20480}} {
		b.Run(fmt.Sprintf("jobs=%d/nodes=%d", size.jobs, size.nodes), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			s := busySite(size.nodes, random)
			for range size.jobs {
				s.submit(job{Request: mixedRequest(random)})
			}
			benchmark(b, s)
		})
	}
}

func BenchmarkFewJobsOnOneGroup(b *testing.B) {
	s := emptySite()
	s.group("cpu", "batch", 2000, cluster.Shape{CPUs: 4, Memory: gib})
	for node := range 1000 {
		s.up(4, node)
	}
	benchmark(b, s.submit(each(whole(1), whole(16), cpus(1), whole(4), cpus(2))...))
}

func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{1e3, 1e6} {
		b.Run(fmt.Sprint("tasks=", tasks), func(b *testing.B) { benchmark(b, newSite().submit(array(tasks, cpus(4))...)) })
	}
}
