package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"scalerd/internal/cluster"
)

func gres(name, kind string, count int64, per cluster.Per) cluster.GRESRequest {
	return cluster.GRESRequest{GRES: cluster.GRES{Name: name, Type: kind, Count: count}, Per: per}
}

func TestRequests(t *testing.T) {
	type request = cluster.Request
	for id, c := range map[uint32]struct {
		options string
		differs func(*request) // from one task with the default memory
	}{
		4: {"-c4 --mem=3G -t 90", func(r *request) {
			r.CPUs, r.CPUsPerNode, r.CPUsPerTask, r.Memory, r.TimeLimit = 4, 4, 4, cluster.Memory{MiB: 3072}, 90*time.Minute
		}},
		5: {"--mem-per-cpu=1536 --exclusive", func(r *request) { r.Exclusive, r.Memory.MiB = true, 1536 }},
		6: {"--mem=1536 --exclusive", func(r *request) { r.Exclusive, r.Memory = true, cluster.Memory{MiB: 1536} }},
		7: {"-n12", func(r *request) { r.CPUs, r.Tasks = 12, 12 }},
		8: {"-N1 -n12", func(r *request) { r.CPUs, r.Tasks, r.MaxNodes = 12, 12, 1 }},
		9: {"-N2-4 --mem-per-cpu=2G -C c|g", func(r *request) {
			r.MinNodes, r.MaxNodes, r.CPUs, r.Tasks, r.Memory.MiB, r.Constraint = 2, 4, 2, 2, 2048, "c|g"
		}},
		10: {"-n12 --ntasks-per-node=4 -c2", func(r *request) {
			r.MinNodes, r.CPUs, r.CPUsPerNode, r.Tasks, r.TasksPerNode, r.CPUsPerTask = 3, 24, 8, 12, 4, 2
		}},
		11: {"-N2 --mincpus=6 --mem=0", func(r *request) {
			r.MinNodes, r.MaxNodes, r.CPUs, r.CPUsPerNode, r.Tasks, r.Memory = 2, 2, 12, 6, 2, cluster.Memory{}
		}},
		12: {"-w c-[2-3] -x c-5 -N2", func(r *request) {
			r.MinNodes, r.MaxNodes, r.CPUs, r.Tasks, r.Named, r.Excluded = 2, 2, 2, 2, []int{1, 2}, []int{4}
		}},
		19: {"-p gpu -n4 --threads-per-core=1", func(r *request) {
			r.Partitions, r.CPUs, r.Tasks, r.ThreadsPerCore = []string{"gpu"}, 4, 4, 1
		}},
	} {
		t.Run(c.options, func(t *testing.T) {
			everyVersion(t, func(t *testing.T, r *recorded) {
				want := request{
					Partitions: []string{"batch"}, MinNodes: 1, CPUs: 1, CPUsPerNode: 1, Tasks: 1, CPUsPerTask: 1,
					Memory: cluster.Memory{MiB: 1024, Per: cluster.PerCPU},
				}
				c.differs(&want)
				got := *pending(t, r.read(t), id).Request
				if want.MaxNodes == 0 && got.MaxNodes*max(1, got.TasksPerNode) == got.Tasks && (got.Tasks > 1 || id == 4) {
					got.MaxNodes = 0 // its tasks couldn't fill more nodes anyway
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestEveryWayToAskForGPUsIsReadAndNodeCountIsALowerBound(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		s := r.read(t)
		for id, want := range map[uint32][]cluster.GRESRequest{
			13: {gres("gpu", "", 12, cluster.PerJob)},
			14: {gres("gpu", "a10", 6, cluster.PerJob)},
			15: {gres("gpu", "", 1, cluster.PerTask)},
			16: {gres("gpu", "", 1, cluster.PerNode), gres("fpga", "", 1024, cluster.PerNode)},
			17: {gres("gpu", "", 2, cluster.PerSocket)}, // one on each of two sockets
			18: {gres("gpu", "", 4, cluster.PerJob)},    // eight tasks, two to a GPU
		} {
			if got := pending(t, s, id).Request.GRES; !slices.Equal(got, want) {
				t.Errorf("job %d asks for %v, want %v", id, got, want)
			}
		}
		if got := pending(t, s, 13).Request; got.MinNodes != 1 || got.MaxNodes != 0 {
			t.Errorf("--gpus=12 takes %d to %d nodes, want 1 to any", got.MinNodes, got.MaxNodes)
		}
		if got := pending(t, s, 14).Request; got.CPUsPerGPU != 2 || got.Memory != (cluster.Memory{MiB: 8192, Per: cluster.PerGPU}) {
			t.Errorf("got %d CPUs per GPU and the memory %v", got.CPUsPerGPU, got.Memory)
		}
	})
}

func TestAJobInTwoPartitionsIsOneJob(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		jobs := slices.DeleteFunc(r.read(t).Pending, func(j cluster.Job) bool { return j.ID != 20 })
		if len(jobs) != 1 || !slices.Equal(slices.Sorted(slices.Values(jobs[0].Request.Partitions)), []string{"batch", "gpu"}) {
			t.Errorf("got %+v", jobs)
		}
	})
}

func TestArraysHeterogeneousJobsAndJobsThatHoldNodes(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		s := r.read(t)
		if job := pending(t, s, 20); job.ArrayID != 20 || job.Tasks != 301 || job.Throttle != 5 {
			t.Errorf("the array is %+v", job)
		}
		if a, b := pending(t, s, 21), pending(t, s, 22); a.HetID != 21 || b.HetID != 21 || a.ArrayID != 0 || a.Submit.IsZero() {
			t.Errorf("the components are %+v and %+v", a, b)
		}
		var got []string
		for _, job := range s.Running {
			got = append(got, fmt.Sprint(job.ID, job.Nodes, job.Configuring, job.Requeueable, job.Start.IsZero()))
		}
		if want := []string{"1 [0] false false false", "2 [10] false true false", "3 [16] true true false"}; !slices.Equal(got, want) {
			t.Errorf("running = %q, want %q", got, want)
		}
	})
}

func TestPendingJobsAreInSlurmsOrder(t *testing.T) {
	r := load(t, "24.11")
	r.setField(t, 9, jobColumns+colReservation, "repair")
	r.setField(t, 12, colPriority, "4294967293")
	var got []uint32
	for _, job := range r.read(t).Pending {
		got = append(got, job.ID)
	}
	// The reservation, the gpu partition's higher tier, the high priority, then by age.
	if want := []uint32{9, 13, 14, 15, 16, 17, 18, 19, 20, 22, 12, 4, 5, 6, 7, 8, 10, 11, 21, 23}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAJobThatMakesNoSenseIsCountedAndKeepsItsNodes(t *testing.T) {
	everyVersion(t, func(t *testing.T, r *recorded) {
		r.setField(t, 1, jobColumns+colCPUs, "many") // suspended, so its node looks idle
		r.setField(t, 4, colArrayTasks, "1,3,...%5")
		s := r.read(t)
		if s.Unreadable != 2 || len(s.Pending) != 19 || !s.States.Busy.Has(0) {
			t.Errorf("got %d unreadable, %d pending, and the busy nodes %v", s.Unreadable, len(s.Pending), s.Names(s.States.Busy))
		}
	})
}

func TestNoTextInAFieldForgesHidesOrBreaksARow(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "|", ",", " ", "=", "@", "@MARK", "\xff", "\x1f", "PENDING", "ReqNodeNotAvail, UnavailableNodes:c-[1,3]"})
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(rt, "text"), "")
		r := load(t, "24.11")
		r.setField(t, 5, jobColumns+colConstraint, text)
		r.setField(t, 4, colReason, text)
		s := r.read(t)
		if len(s.Pending) != 20 || s.Unreadable != 0 || pending(t, s, 4).Reason != text || pending(t, s, 5).Request.Constraint != text {
			rt.Fatalf("got %d pending and %d unreadable jobs", len(s.Pending), s.Unreadable)
		}
	})
}

func TestLikeRequestsAreShared(t *testing.T) {
	s := large(t, 4, 200).read(t)
	distinct := map[*cluster.Request]bool{}
	for _, job := range s.Pending {
		distinct[job.Request] = true
	}
	if len(s.Pending) != 150 || len(distinct) != 48 {
		t.Errorf("%d jobs have %d requests, want 150 with 48", len(s.Pending), len(distinct))
	}
}

func TestArrayTasks(t *testing.T) {
	for text, want := range map[string][2]int{"7": {1, 0}, "3-100%2": {98, 2}, "0-900:3": {301, 0}, "1,4,230-231%5": {4, 5}, "0-3999999": {4e6, 0}} {
		var v values
		if tasks, throttle := v.arrayTasks(text); v.err != nil || [2]int{tasks, throttle} != want {
			t.Errorf("%q has %d tasks and the throttle %d, %v; want %v", text, tasks, throttle, v.err, want)
		}
	}
}

func TestGRESSpellings(t *testing.T) {
	var v values
	got := slices.Concat(
		v.nodeGRES("gpu:1g.5gb:7(S:0,1),gpu:(null):2(IDX:0,3),lustre:no_consume:4M,fpga:0"),
		v.jobGRES("cpu=2,gres/gpu:a100=2,license/x=1,gres:gpu:1g.5gb"))
	want := []cluster.GRES{
		{Name: "gpu", Type: "1g.5gb", Count: 7}, {Name: "gpu", Count: 2}, {Name: "lustre", Count: 4 << 20},
		{Name: "gpu", Type: "a100", Count: 2}, {Name: "gpu", Type: "1g.5gb", Count: 1},
	}
	if v.err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, v.err, want)
	}
}
