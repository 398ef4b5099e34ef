package simtest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

// Each of these tests is a fault that users have reported of other autoscalers.

var shortJob = sim.Job{Exclusive: true, Run: 5 * time.Minute}

const (
	fallbackAfter = 3 * time.Minute
	spotPool      = `
		group.spot = {max = 4, backoff = "3m"}
		group.od = {max = 4}
		pool.batch = {groups = ["spot", "od"], fallback_after = "3m"}`
)

// pooled returns a pool whose Spot group Slurm itself would choose for ever.
func pooled(t *testing.T, launches sim.Launches) *simtest.Rig {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{
		{Name: "spot", Ceiling: 4, Spot: true, Price: 1, Launches: launches},
		{Name: "od", Ceiling: 4, Weight: 2, Price: 3},
	}}, spotPool)
	r.Run(time.Minute)
	return r
}

// startedOn returns the first node of each job that has started.
func startedOn(r *simtest.Rig) (nodes []string) {
	for _, e := range r.Events {
		if e.Kind == sim.JobStarted {
			nodes = append(nodes, e.Nodes[0])
		}
	}
	return nodes
}

func starts(r *simtest.Rig, job sim.Job, within time.Duration) (node string) {
	before := r.Count(sim.JobStarted)
	r.Queue(1, job)
	r.Until("the job starts", within, func() bool { return r.Count(sim.JobStarted) > before })
	return startedOn(r)[before]
}

// inTime is how long a job may take to start on the next group of a pool.
func inTime(r *simtest.Rig) time.Duration {
	return fallbackAfter + sim.DefaultBoot + 3*r.Policy.Daemon.Interval
}

// https://github.com/aws/aws-parallelcluster/issues/5670
func TestAnyErrorCodeBacksAGroupOff(t *testing.T) {
	r := pooled(t, sim.Launches{Code: "SomethingThatNoListHas"})
	if node := starts(r, shortJob, inTime(r)); node != "od-1" || r.Count(sim.LaunchFailed) > 2 {
		t.Errorf("the job started on %s, after %d failed launches", node, r.Count(sim.LaunchFailed))
	}
}

// https://github.com/aws/aws-parallelcluster/issues/3785
func TestJobsFallBackWhileSpotIsDryAndThenReturn(t *testing.T) {
	r := pooled(t, sim.NoCapacity)
	if node := starts(r, longJob, inTime(r)); node != "od-1" {
		t.Errorf("the first job started on %s", node)
	}
	r.Must(r.SetLaunches("spot", sim.Launches{}))
	r.Until("Spot is trusted again", 15*time.Minute, func() bool { return r.Plan("spot").Health == policy.Healthy })
	if node := starts(r, shortJob, inTime(r)); !strings.HasPrefix(node, "spot-") {
		t.Errorf("the second job started on %s", node)
	}
}

func TestOnlyARequeueableJobIsMovedOffABootThatHangs(t *testing.T) {
	r := pooled(t, sim.Launches{Hang: true})
	r.Queue(1, sim.Job{Exclusive: true, Run: time.Minute, NoRequeue: true})
	if node := starts(r, shortJob, inTime(r)); node != "od-1" || r.Count(sim.JobLost) > 0 || r.Notice(policy.TopicOverdueBoot) == "" {
		t.Errorf("the job started on %s, and %d were lost\n%s", node, r.Count(sim.JobLost), r.Describe())
	}
}

func TestWithScalerdDeadInABackOffJobsRunAgain(t *testing.T) {
	r := pooled(t, sim.NoCapacity)
	r.Queue(1, shortJob)
	r.Until("the back-off begins", time.Minute, func() bool { return r.Plan("spot").Health == policy.BackingOff })
	r.Kill()
	r.Must(r.SetLaunches("spot", sim.Launches{}))
	r.Until("the job starts", 10*time.Minute+sim.DefaultBoot, func() bool { return r.Count(sim.JobStarted) == 1 })
}

// https://github.com/aws/aws-parallelcluster-node/pull/702
func TestBootsThatKeepHangingTripTheBreaker(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 2, Launches: sim.Launches{Hang: true}}}}, "daemon.interval = '20s'\ngroup.g = {max = 2}")
	r.Queue(1, shortJob)
	r.Until("the breaker trips", 6*time.Hour, func() bool { return r.Notice(policy.TopicBreaker) != "" })
	woken := r.Count(sim.NodeWoken)
	if r.Run(4 * time.Hour); r.Count(sim.NodeWoken) > woken {
		t.Errorf("%d more nodes were woken", r.Count(sim.NodeWoken)-woken)
	}
}

// https://github.com/Azure/cyclecloud-slurm/issues/51
func TestANodeThatMissedItsBootComesBackButOneThatSomeoneDownedDoesNot(t *testing.T) {
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 2, Launches: sim.Launches{Hang: true}}}}, "group.g = {max = 2}")
	r.Must(r.SetDown("g-2", "pcs-healthcheck: bad GPU"))
	r.Queue(1, shortJob)
	r.Run(time.Minute)
	r.Must(r.SetLaunches("g", sim.Launches{}))
	r.Until("the job is done", time.Hour, func() bool { return r.Count(sim.JobCompleted) == 1 })
	if n, _ := r.State().Node("g-2"); !n.Down {
		t.Errorf("g-2 is %+v", n)
	}
}

// https://github.com/aws-samples/aws-eda-slurm-cluster/issues/55
func TestAnInstanceWithNoNodeIsReportedAfterAGrace(t *testing.T) {
	r := pooled(t, sim.Launches{})
	r.Queue(2, longJob)
	r.Must(r.Orphan("spot"))
	if r.Run(10 * time.Minute); r.Plan("spot").Orphans > 0 {
		t.Error("a young instance is taken for an orphan")
	}
	if r.Run(10 * time.Minute); r.Plan("spot").Orphans != 1 || !strings.Contains(r.Notice(policy.TopicOrphans), "i-00000001") {
		t.Error(r.Describe())
	}
}

// https://github.com/aws/aws-parallelcluster/issues/7265
func TestALargeLaunchThatTheCloudIsSlowToListIsNoFailure(t *testing.T) {
	r := simtest.New(t, sim.Spec{InstanceLag: 10 * time.Minute, Groups: []sim.Group{{Name: "g", Ceiling: 100, Price: 1}}}, "daemon.interval = '20s'\ngroup.g = {max = 100}")
	r.Queue(100, sim.Job{Exclusive: true, Run: 30 * time.Minute})
	r.Until("the nodes are off again", 2*time.Hour, func() bool {
		if r.Count(sim.NodeWoken) == 0 {
			return false
		}
		if g := r.Plan("g"); g.Health != policy.Healthy || g.Orphans > 0 {
			t.Fatalf("%+v", g)
		}
		return r.Group("g").Count(sim.Off) == 100
	})
}

// https://github.com/aws/aws-parallelcluster/issues/7465
func TestAMaintenanceReservationStartsNoLoop(t *testing.T) {
	r := simtest.New(t, sim.Spec{SuspendTime: 10 * time.Minute, Groups: []sim.Group{{Name: "g", Ceiling: 2, Fixed: true}}},
		"group.g = {provider = 'slurm', min = 1, max = 2, warm = 2}")
	start := r.Now().Add(20 * time.Minute)
	r.Must(r.Reserve(sim.Reservation{Name: "upgrade", Nodes: []string{"g-1", "g-2"}, Start: start, End: start.Add(3 * time.Hour), Maintenance: true}))
	r.Queue(1, longJob)
	if r.Run(3 * time.Hour); r.Count(sim.NodeWoken) > 0 {
		t.Errorf("%d nodes were woken", r.Count(sim.NodeWoken))
	}
	r.Until("the job is done", 2*time.Hour, func() bool { return r.Count(sim.JobCompleted) == 1 })
}

// https://github.com/aws/aws-parallelcluster/issues/659
func TestAQuotaThatStopsGrowthIsNamed(t *testing.T) {
	quota := sim.Launches{Code: "VcpuLimitExceeded", Capacity: 10}
	r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 30, Launches: quota}}}, "group.g = {max = 30}")
	r.Queue(30, longJob)
	r.Run(45 * time.Minute)
	g := r.Plan("g")
	named := slices.ContainsFunc(g.Holds, func(h policy.Hold) bool { return h.Limit == g.LimitedBy && strings.Contains(h.Reason, quota.Code) })
	if g.Busy != 10 || !named {
		t.Error(r.Describe())
	}
}

// https://github.com/Azure/az-hop/issues/1172
func TestAQuickJobFindsAWarmNode(t *testing.T) {
	for _, ignored := range []bool{false, true} {
		spec := sim.Spec{Switches: sim.Switches{PowerUpIgnored: ignored}, Groups: []sim.Group{{Name: "g", Ceiling: 8}}}
		r := simtest.New(t, spec, "group.g = {max = 8, warm = 2}")
		for range 5 {
			r.Run(40 * time.Minute)
			starts(r, longJob, r.Policy.Daemon.Interval)
		}
	}
}

func TestNodesAreUpForABeginTimeAReservationAndAWindow(t *testing.T) {
	const due = time.Hour
	for name, c := range map[string]struct {
		policy string
		ask    func(*simtest.Rig)
	}{
		"begin time": {ask: func(r *simtest.Rig) { r.Queue(1, sim.Job{Nodes: 2, Run: time.Hour, Begin: due}) }},
		"reservation": {ask: func(r *simtest.Rig) {
			start := r.Now().Add(due)
			r.Must(r.Reserve(sim.Reservation{Name: "class", Nodes: []string{"g-3", "g-4"}, Start: start, End: start.Add(2 * time.Hour)}))
			r.Queue(1, sim.Job{Nodes: 2, Run: time.Hour, Reservation: "class"})
		}},
		"window": {
			policy: `, schedule = [{from = "13:00", to = "14:00", timezone = "UTC", warm = 2}]`,
			ask: func(r *simtest.Rig) {
				r.Run(due)
				r.Queue(1, sim.Job{Nodes: 2, Run: time.Hour})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := simtest.New(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 4, Fixed: true}}}, "group.g = {provider = 'slurm', max = 4"+c.policy+"}")
			at := r.Now().Add(due)
			c.ask(r)
			r.Until("the job starts", 2*due, func() bool { return r.Count(sim.JobStarted) == 1 })
			if woken := r.Count(sim.NodeWoken); r.Now().Sub(at) > r.Policy.Daemon.Interval || woken > 2 && name != "window" {
				t.Errorf("it started %s late, after %d wakes", r.Now().Sub(at), woken)
			}
		})
	}
}
