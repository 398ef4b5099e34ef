package demand_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
)

// A scenario is jobs on newSite, as changed by setup, and their outcome.
type scenario struct {
	name  string
	jobs  []job
	want  string
	setup func(*site)
}

func run(t *testing.T, scenarios ...scenario) {
	t.Helper()
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			s := newSite()
			if sc.setup != nil {
				sc.setup(s)
			}
			if got := s.submit(sc.jobs...).outcome(); got != sc.want {
				t.Errorf("got %q, want %q", got, sc.want)
			}
		})
	}
}

func TestCPUs(t *testing.T) {
	threads := func(s *site) { s.Slurm.Settings.WholeCores, s.Slurm.Nodes[spot1].Shape.ThreadsPerCore = true, 2 }
	run(t,
		scenario{"no jobs", nil, "", nil},
		scenario{"small jobs share", each(cpus(8), cpus(4), cpus(4), cpus(1)), "spot=2", nil},
		scenario{"tightest fit", each(cpus(10), cpus(12), cpus(4), cpus(6)), "spot=2", nil},
		scenario{"tasks spread", one(req{Tasks: 40}), "spot=3", nil},
		scenario{"CPUs alone", one(req{CPUs: 40}), "spot=3", nil},
		scenario{"a task isn't split", one(req{Tasks: 5, CPUsPerTask: 6}), "spot=3", nil},
		scenario{"tasks per node", one(req{Tasks: 12, TasksPerNode: 4}), "spot=3", nil},
		scenario{"CPUs per node", array(3, req{CPUsPerNode: 9}), "spot=3", nil},
		scenario{"whole cores", array(5, cpus(3)), "spot=2", threads},
		scenario{"one thread of each core", one(req{Tasks: 20, ThreadsPerCore: 1}), "spot=3", threads},
		scenario{"exclusive", array(3, whole(1)), "spot=3", nil},
		scenario{"exclusive partition", array(3, cpus(1)), "spot=3", func(s *site) { s.partition("batch").Exclusive = true }},
		scenario{"select/linear", array(2, cpus(1)), "spot=2", func(s *site) { s.Slurm.Settings.WholeNodes = true; s.up(1, od1) }},
		scenario{"tasks aren't a range", one(req{MinNodes: 1, MaxNodes: 12, Tasks: 12}), "spot=1", nil},
		scenario{"neighbours before scraps", each(cpus(1), whole(1), req{MinNodes: 2, MaxNodes: 2}), "spot=4", nil},
		scenario{"a range takes its top", one(req{MinNodes: 2, MaxNodes: 5}), "spot=5", nil},
		scenario{"a range takes what there is", one(req{MinNodes: 2, MaxNodes: 9, Constraint: "spot"}), "spot=8", func(s *site) { s.Groups[spot].Max, s.Groups[spot].Room = 20, 20 }},
		scenario{"a range without room asks for its bottom", one(req{MinNodes: 2, MaxNodes: 5}), "spot=2", func(s *site) { s.Groups[spot].Room, s.Groups[od].Room = 0, 0 }},
		scenario{"scraps too small to finish", one(req{MinNodes: 2, MaxNodes: 2, Tasks: 30}), "spot=2", func(s *site) { s.up(12, od1, od1+1) }},
	)
}

func TestMemory(t *testing.T) {
	run(t,
		scenario{"per node", array(3, req{Memory: memory(30, cluster.PerNode)}), "spot=2", nil},
		scenario{"per CPU", one(req{Tasks: 20, Memory: memory(8, cluster.PerCPU)}), "spot=3", nil},
		scenario{"per GPU", one(req{GRES: gpus(6, cluster.PerJob), Memory: memory(32, cluster.PerGPU)}), "gpu=3", nil},
		scenario{"per CPU of a whole node", one(req{Exclusive: true, Memory: memory(8, cluster.PerCPU)}), "od=1", nil},
		scenario{"all of it", array(2, req{Memory: allMemory}), "spot=2", nil},
		scenario{"not consumable", array(3, req{Memory: memory(60, cluster.PerNode)}), "spot=1", func(s *site) { s.Slurm.Settings.CountsMemory = false }},
		scenario{"in use", one(req{Memory: memory(8, cluster.PerNode)}), "spot=1", func(s *site) { s.up(1, spot1); s.Slurm.Nodes[spot1].UsedMemory = 60 * gib }},
	)
}

func TestConstraints(t *testing.T) {
	on := func(nodes int, constraint string) []job {
		return one(req{MinNodes: nodes, MaxNodes: nodes, Constraint: constraint})
	}
	run(t,
		scenario{"and", on(1, "x86&od"), "od=1", nil},
		scenario{"or mixes", on(10, "spot|od"), "spot=8 od=2", nil},
		scenario{"left to right", on(1, "spot|od&od"), "od=1", nil},
		scenario{"parentheses", on(1, "spot|(od&od)"), "spot=1", nil},
		scenario{"brackets don't mix", on(4, "[spot|od]"), "od=4", func(s *site) { s.Groups[spot].Room = 3 }},
		scenario{"brackets, too wide for either", on(10, "[spot|od]"), "too-big", nil},
		scenario{"counts", on(5, "[spot*2&od*3]"), "spot=2 od=3", nil},
		scenario{"a count and the rest", on(5, "od*2"), "spot=3 od=2", nil},
		scenario{"a count too high", on(10, "od*9"), "too-big", nil},
		scenario{"no such feature", on(1, "arm"), "no-group", nil},
		scenario{"unbalanced", on(1, "(spot"), "no-group", nil},
		scenario{"too deep", on(1, strings.Repeat("(", 1e6)+"spot"+strings.Repeat(")", 1e6)), "no-group", nil},
		scenario{"too many choices", on(1, strings.Repeat("[spot|od]&", 40)+"x86"), "no-group", nil},
	)
}

func TestNamedNodes(t *testing.T) {
	run(t,
		scenario{"named", one(req{MinNodes: 3, MaxNodes: 3, Named: []int{od1}}), "od=3", nil},
		scenario{"named twice", array(2, req{Named: []int{od1}}), "od=1", nil},
		scenario{"taken by an earlier job", each(whole(1), req{Named: []int{spot1}}), "spot=1 node-busy", nil},
		scenario{"partly used", one(req{Named: []int{od1}}), "", func(s *site) { s.up(15, od1) }},
		scenario{"busy", one(req{Named: []int{od1}}), "node-busy", func(s *site) { s.up(16, od1) }},
		scenario{"drained", one(req{Named: []int{od1}}), "node-busy", func(s *site) { s.Slurm.States.Drained.Add(od1) }},
		scenario{"named without room", array(2, req{Named: []int{od1}}), "od=1", func(s *site) { s.Groups[od].Room = 0 }},
		scenario{"named without room, by a long array", array(1e6, req{Named: []int{od1}, Exclusive: true}), "od=1", func(s *site) { s.Groups[od].Room = 0 }},
		scenario{"excluded", one(req{Excluded: []int{od1}}), "spot=1", func(s *site) { s.up(1, od1) }},
		scenario{"a group excluded", one(req{Excluded: []int{0, 1, 2, 3, 4, 5, 6, 7}}), "od=1", nil},
	)
}

func TestSupply(t *testing.T) {
	static := func(used int) func(*site) {
		return func(s *site) { s.nodes("batch", 1, cluster.Shape{CPUs: 64, Memory: gib}); s.up(used, 20) }
	}
	run(t,
		scenario{"up before off", one(cpus(8)), "", func(s *site) { s.up(8, od1) }},
		scenario{"22.05 wakes a kind that is all off", one(cpus(1)), "od=1", func(s *site) { s.up(16, spot1); s.Slurm.Settings.Version = "22.05.8" }},
		scenario{"booting", array(3, cpus(8)), "spot=1", func(s *site) { s.move(&s.Slurm.States.Booting, od1) }},
		scenario{"down", one(cpus(1)), "spot=1", func(s *site) { s.up(0, od1); s.Slurm.States.Down.Add(od1) }},
		scenario{"drained", one(cpus(1)), "spot=1", func(s *site) { s.up(0, od1); s.Slurm.States.Drained.Add(od1) }},
		scenario{"outside every group", one(cpus(8)), "", static(8)},
		scenario{"only outside every group", one(cpus(32)), "no-group", static(40)},
		scenario{"from zero", one(req{GRES: gpus(6, cluster.PerJob)}), "gpu=2", func(s *site) { s.move(&s.Slurm.States.Future, 16, 17, 18, 19) }},
		scenario{"beyond Slurm's nodes", one(whole(30)), "spot=22 od=8", func(s *site) { s.Groups[spot].Max, s.Groups[spot].Room = 40, 40 }},
		scenario{"beyond Max", array(100, whole(1)), "spot=92 od=8", nil},
		scenario{"Max below Slurm's nodes", one(whole(11)), "too-big", func(s *site) { s.Groups[spot].Max = 2 }},
		scenario{"shapes differ in a group", one(cpus(32)), "od=1", func(s *site) { s.Slurm.Nodes[od1+3].Shape = &cluster.Shape{CPUs: 32, Memory: gib} }},
	)
}

func TestPartitions(t *testing.T) {
	run(t,
		scenario{"down", one(cpus(1)), "partition-down", func(s *site) { s.partition("batch").Up = false }},
		scenario{"MaxNodes", one(whole(3)), "limit", func(s *site) { s.partition("batch").MaxNodes = 2 }},
		scenario{"MaxNodes, by tasks", one(req{Tasks: 40}), "limit", func(s *site) { s.partition("batch").MaxNodes = 2 }},
		scenario{"MinNodes", one(cpus(1)), "limit", func(s *site) { s.partition("batch").MinNodes = 2 }},
		scenario{"MaxTime", one(req{TimeLimit: time.Hour}), "limit", func(s *site) { s.partition("batch").MaxTime = time.Minute }},
	)
}

func TestReservations(t *testing.T) {
	allSpot := func(name string, startsIn time.Duration) func(*site) {
		return func(s *site) { s.reserve(name, startsIn, s.Groups[spot].Nodes) }
	}
	course := func(s *site) { s.reserve("course", 0, nodeset.Of(od1, od1+1)) }
	run(t,
		scenario{"a fence is lifted", one(cpus(1)), "spot=1", allSpot("scalerd-spot-max", 0)},
		scenario{"someone else's", one(cpus(1)), "od=1", allSpot("course", 0)},
		scenario{"ends before it", one(req{TimeLimit: time.Minute}), "spot=1", allSpot("course", time.Hour)},
		scenario{"would overlap it", one(req{TimeLimit: 2 * time.Hour}), "od=1", allSpot("course", time.Hour)},
		scenario{"nothing else suits", one(req{Constraint: "spot"}), "reservation", allSpot("course", 0)},
		scenario{"its own", array(50, req{Reservation: "course", Exclusive: true}), "od=2", course},
		scenario{"its own, without room", array(50, req{Reservation: "course", Exclusive: true}), "od=2", func(s *site) { course(s); s.Groups[od].Room = 0 }},
		scenario{"its own, still to come", one(req{Reservation: "course"}), "reservation", allSpot("course", time.Hour)},
		scenario{"maintenance covers new nodes", one(req{Constraint: "spot"}), "reservation", func(s *site) {
			allSpot("upgrade", 0)(s)
			s.Slurm.Reservations[0].Maintenance, s.Groups[spot].Max = true, 20
		}},
	)
}

func TestHeterogeneousJobs(t *testing.T) {
	het := func(requests ...req) []job {
		jobs := each(requests...)
		for i := range jobs {
			jobs[i].HetID = 1
		}
		return jobs
	}
	run(t,
		scenario{"all", het(cpus(2), req{GRES: gpus(1, cluster.PerNode)}), "spot=1 gpu=1", nil},
		scenario{"or none", het(cpus(2), req{GRES: gpus(9, cluster.PerNode)}), "too-big too-big", nil},
		scenario{"components share no node", het(cpus(2), cpus(2)), "spot=2", nil},
		scenario{"too wide together", het(whole(9), whole(9)), "too-big too-big", nil},
	)
}

func TestPools(t *testing.T) {
	odFirst := func(room int) func(*site) {
		return func(s *site) { s.pool(time.Minute, od, spot); s.Groups[od].Room = room }
	}
	since := func(submit, eligible time.Duration, r req) []job {
		return []job{{Request: &r, Submit: now.Add(-submit), Eligible: now.Add(-eligible)}}
	}
	run(t,
		scenario{"rank, not weight", one(whole(2)), "od=2", odFirst(8)},
		scenario{"the next isn't open yet", since(time.Hour, time.Second, whole(2)), "od=2", odFirst(1)},
		scenario{"the next takes the whole job", since(time.Hour, time.Minute, whole(2)), "spot=2", odFirst(1)},
		scenario{"waited since submit", []job{{Request: &req{}, Submit: now.Add(-time.Hour)}}, "spot=1", odFirst(0)},
		scenario{"the first could never hold it", one(whole(4)), "spot=4", func(s *site) { odFirst(3)(s); s.Groups[od].Max = 3 }},
		scenario{"no group could", one(whole(9)), "too-big", odFirst(8)},
	)
}

func TestClaims(t *testing.T) {
	s := newSite()
	s.up(0, od1)
	s.Slurm.States.Down.Add(spot1)
	s.move(&s.Slurm.States.Stopping, spot1+1)
	s.Slurm.States.Drained.Add(spot1 + 1)
	s.Groups[spot].Max, s.Groups[od].Room = 9, 0
	s.submit(each(whole(3))...).submit(array(5, whole(2))...)

	first, second := &s.Slurm.Pending[0], &s.Slurm.Pending[1]
	want := demand.Result{Needed: []int{12, 0, 0}, Filled: nodeset.Of(od1), Claims: []demand.Claim{
		{Job: first, Group: spot, Nodes: 2, Repeat: 1, Off: []int{2, 3}, Beside: []int{od1}},
		{Job: second, Group: spot, Nodes: 2, Repeat: 3, Off: []int{4, 5, 6, 7, 1}},
		{Job: second, Group: spot, Nodes: 2, Repeat: 2, Overflow: true},
	}}
	if diff := cmp.Diff(want, demand.Estimate(s.Input), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}
