package demand_test

import (
	"slices"
	"testing"
	"time"

	"scalerd/internal/cluster"
)

// These are faults that users of other autoscalers have met.

func because(reason string) []job { return []job{{Reason: reason, Request: &req{}}} }

func TestDependentAndOversizedJobsBuyNothing(t *testing.T) {
	run(t,
		scenario{"dependent", because("Dependency"), "dependency", nil},
		scenario{"too many nodes", one(whole(17)), "too-big", nil},
		scenario{"too many tasks", one(req{Tasks: 257}), "too-big", nil},
		scenario{"too many CPUs on a node", one(cpus(17)), "too-big", nil},
	)
}

func TestJobsWaitingForLicencesBuyNothing(t *testing.T) {
	run(t, scenario{"licences", because("Licenses"), "licenses", nil})
}

func TestEveryReasonIsClassified(t *testing.T) {
	for want, reasons := range map[string][]string{
		"spot=1": {
			"None", "Resources", "Priority", "NodeDown", "BeginTime", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
			"ReqNodeNotAvail, May be reserved for other job", "ReqNodeNotAvail, UnavailableNodes:held-[1-2]",
			"Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
		},
		"held":           {"JobHeldUser", "JobHeldAdmin", "JobHoldMaxRequeue", "launch failed requeued held", "job requeued in held state"},
		"dependency":     {"DependencyNeverSatisfied", "BurstBufferStageIn"},
		"limit":          {"QOSMaxJobsPerUserLimit", "AssocGrpGRES", "AssociationJobLimit", "MaxCpuPerAccount", "PartitionTimeLimit", "InvalidQOS"},
		"partition-down": {"PartitionDown", "PartitionInactive"},
		"reservation":    {"ReservationDeleted"},
		"unknown-reason": {"SomethingNew"},
	} {
		for _, reason := range reasons {
			run(t, scenario{reason, because(reason), want, nil})
		}
	}
}

func TestBeginTimeIsComparedWithNow(t *testing.T) {
	begins := func(in time.Duration) []job {
		return []job{{Reason: "BeginTime", Eligible: now.Add(in), Request: &req{}}}
	}
	run(t,
		scenario{"ahead", begins(time.Second), "begin-time", nil},
		scenario{"passed", begins(-time.Second), "spot=1", nil},
	)
}

func TestEveryTaskOfAnArrayCounts(t *testing.T) {
	run(t,
		scenario{"within Max", array(40, cpus(4)), "spot=8 od=2", nil},
		scenario{"a million", array(1e6, cpus(4)), "spot=249992 od=8", nil},
		scenario{"after many nodes with scraps", append(slices.Repeat(one(cpus(12)), 1000), array(5000, cpus(4))...), "spot=1992 od=8", nil},
		scenario{"a million that straddle nodes", array(1e6, req{MinNodes: 2, MaxNodes: 2, Tasks: 20}), "spot=1249993 od=7", nil},
	)
}

func TestAnArrayNeedsAtMostItsThrottleLessWhatRuns(t *testing.T) {
	r := whole(3)
	throttled := job{ArrayID: 7, Tasks: 100, Throttle: 2, Reason: "JobArrayTaskLimit", Request: &r}
	running := func(n int) func(*site) {
		return func(s *site) {
			for range n {
				s.Slurm.Running = append(s.Slurm.Running, job{ArrayID: 7})
			}
		}
	}
	run(t,
		scenario{"none runs", []job{throttled}, "spot=6", nil},
		scenario{"one runs", []job{throttled}, "spot=3", running(1)},
		scenario{"two run", []job{throttled}, "array-throttle", running(2)},
		scenario{"rows share it", []job{throttled, throttled}, "spot=6 array-throttle", nil},
	)
}

func TestAMultiNodeJobGetsAllItsNodes(t *testing.T) {
	run(t,
		scenario{"one CPU on each", one(req{MinNodes: 5, MaxNodes: 5}), "spot=5", nil},
		scenario{"across groups", one(whole(10)), "spot=8 od=2", nil},
	)
}

func TestEveryWayToAskForGPUsSetsTheNodeCount(t *testing.T) {
	typed := func(name string) []job {
		return one(req{GRES: []cluster.GRESRequest{{GRES: cluster.GRES{Name: "gpu", Type: name, Count: 1}}}})
	}
	run(t,
		scenario{"per job", one(req{MinNodes: 1, Tasks: 1, GRES: gpus(12, cluster.PerJob)}), "gpu=3", nil},
		scenario{"per task", one(req{Tasks: 5, GRES: gpus(2, cluster.PerTask)}), "gpu=3", nil},
		scenario{"per node", array(3, req{GRES: gpus(2, cluster.PerNode)}), "gpu=2", nil},
		scenario{"per socket, on the emptiest nodes", array(3, req{GRES: gpus(2, cluster.PerSocket)}), "gpu=3", nil},
		scenario{"CPUs per GPU", one(req{GRES: gpus(6, cluster.PerJob), CPUsPerGPU: 8}), "gpu=3", nil},
		scenario{"of its type", typed("a10"), "gpu=1", nil},
		scenario{"of another type", typed("h100"), "too-big", nil},
		scenario{"in use", typed("a10"), "gpu=1", func(s *site) {
			s.up(1, gpu1)
			s.Slurm.Nodes[gpu1].UsedGRES = []cluster.GRES{{Name: "gpu", Type: "a10", Count: 4}}
		}},
	)
}

func TestAHighMemoryJobFindsTheShapeThatIsOff(t *testing.T) {
	run(t, scenario{"beside idle small nodes", one(req{Memory: memory(100, cluster.PerNode)}), "od=1", func(s *site) { s.up(0, spot1) }})
}

func TestAJobInSeveralPartitionsIsBoughtOnce(t *testing.T) {
	either := one(req{Partitions: []string{"gpu", "batch"}})
	run(t,
		scenario{"in its first", either, "gpu=1", nil},
		scenario{"in the higher tier", either, "spot=1", func(s *site) { s.partition("batch").Tier = 2 }},
		scenario{"where there is room", either, "spot=1", func(s *site) { s.Groups[gpu].Room = 0 }},
		scenario{"in the one that is up", either, "spot=1", func(s *site) { s.partition("gpu").Up = false }},
	)
}
