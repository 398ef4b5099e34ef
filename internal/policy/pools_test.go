package policy_test

import (
	"slices"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

const noCapacity = "Failed to launch backing instance (Error Code: SomethingNew)"

func (w *world) booting(list string) *world {
	w.move(w.set(list), &w.slurm.States.Booting)
	return w
}

// fail gives off nodes a reason, as of now.
func (w *world) fail(list, reason string) *world {
	w.off(list)
	for n := range w.set(list).All() {
		w.slurm.Nodes[n].Reason, w.slurm.Nodes[n].ReasonAt = reason, w.now
	}
	return w
}

// bind gives the first pending job a booting node.
func (w *world) bind(node string, requeueable bool) {
	job := w.slurm.Pending[0]
	job.Configuring, job.Requeueable, job.Nodes = true, requeueable, slices.Collect(w.set(node).All())
	w.slurm.Pending, w.slurm.Running = w.slurm.Pending[1:], append(w.slurm.Running, job)
	w.booting(node).slurm.States.Busy.Add(job.Nodes[0])
}

// idleCycles lets time pass with a cycle each minute, whatever they do.
func (w *world) idleCycles(minutes int) *world {
	for range minutes {
		w.after(time.Minute).cycle()
	}
	return w
}

func pooled(t *testing.T, keys string) *world {
	w := newWorld(t, `[defaults]; provider = "slurm"; max = 4; backoff = "10m"; [group.spot]; [group.od]; [pool.p]; groups = ["spot", "od"]; `+keys)
	return w.nodes("spot", 4).nodes("od", 4)
}

func TestAFullGroupFallsBackOnlyAfterTheWait(t *testing.T) {
	w := pooled(t, "").busy("spot-[1-4]").expect("fence od-pool od-[1-4]")
	w.submit(2, 1, "all")
	w.after(179*time.Second).expect().limitedBy("spot", policy.LimitMax)
	w.after(time.Second).expect("unfence od-pool od-[3-4]")
}

func TestAJobThatOnlyTheFallbackSuitsDoesNotWait(t *testing.T) {
	w := pooled(t, "").expect("fence od-pool od-[1-4]")
	w.submit(1, 1, "od")
	w.expect("unfence od-pool od-[2-4]")
}

func TestAWideJobOpensInOneGroup(t *testing.T) {
	w := pooled(t, `fallback_after = "1s"`).busy("spot-[1-2]").expect("fence od-pool od-[1-4]")
	w.submit(1, 3, "all")
	w.after(time.Second).expect("fence spot-pool spot-[3-4]", "unfence od-pool od-4")
}

func TestFailedLaunchesBackOffFallBackProbeAndReturn(t *testing.T) {
	w := pooled(t, "").expect("fence od-pool od-[1-4]")
	w.submit(1, 1, "all")
	w.after(time.Second).fail("spot-1", noCapacity).expect("fence spot-backoff spot-[1-4]").limitedBy("spot", policy.LimitBackoff)
	w.after(179 * time.Second).expect("unfence od-pool od-[2-4]")
	w.slurm.Pending = nil
	w.busy("od-1").idleCycles(4)
	if h := w.group("spot").Health; h != policy.BackingOff {
		t.Fatalf("health after 7m = %s", h)
	}
	if w.idleCycles(3); !w.slurm.States.Booting.Equal(w.set("spot-1")) {
		t.Fatalf("the probe is %v", w.slurm.Names(w.slurm.States.Booting))
	}
	w.idle("spot-1", 0).idle("od-1", 0)
	w.expect("fence od-idle od-1", "fence od-pool od-[1-4]", "unfence spot-backoff")
}

func TestBackOffDoublesUpToTenTimes(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 2; backoff = "1m"`).nodes("a", 2)
	w.submit(1, 1, "a")
	for _, minutes := range []float64{1, 2, 4, 8, 10, 10} {
		w.after(time.Second).fail("a-1", noCapacity).cycle()
		wait := w.group("a").BackoffUntil.Sub(w.now)
		if wait.Minutes() > minutes || wait.Minutes() < 0.8*minutes {
			t.Fatalf("back-off of %s, want about %g minutes", wait, minutes)
		}
		w.after(wait)
	}
}

func TestAnOldReasonProvesNothing(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 2`).nodes("a", 2).fail("a-1", noCapacity).after(time.Hour)
	w.submit(1, 1, "a")
	w.expect()
}

func TestARequeueableJobIsMovedOffAnOverdueBootAndKeepsItsWait(t *testing.T) {
	w := pooled(t, "")
	w.submit(2, 1, "all")
	w.bind("spot-1", true)
	w.bind("spot-2", false)
	w.expect("fence od-pool od-[1-4]").idleCycles(2)
	w.after(time.Minute).expect("fence spot-backoff spot-[1-4]").expect("evict spot").notices(policy.TopicOverdueBoot, "1 job on")
	if nodes := w.plan.Actions[0].Nodes; !slices.Equal(nodes, []string{"spot-1"}) {
		t.Fatalf("evicted %v", nodes)
	}
	job := w.slurm.Running[0]
	job.Configuring, job.Nodes, job.Restarts, job.Reason = false, nil, 1, "BeginTime"
	job.Submit, job.Eligible = w.now, w.now.Add(2*time.Minute)
	w.slurm.Pending, w.slurm.Running = []cluster.Job{job}, w.slurm.Running[1:]
	w.booting("spot-1").slurm.States.Drained = w.set("spot-1")
	w.slurm.Nodes[0].Reason = cluster.EvictReason
	w.expect("undrain spot", "unfence od-pool od-[2-4]", "expedite spot")
}

func TestNewLaunchesFollowTheMix(t *testing.T) {
	for keys, want := range map[string][]string{
		"spot_share = 75":                     {"unfence spot-pool spot-4", "unfence od-pool od-[2-4]"},
		"on_demand_base = 3":                  {"unfence spot-pool spot-[2-4]", "unfence od-pool od-4"},
		"spot_share = 50; on_demand_base = 2": {"unfence spot-pool spot-[2-4]", "unfence od-pool od-4"},
	} {
		w := pooled(t, keys).expect("fence spot-pool spot-[1-4]", "fence od-pool od-[1-4]")
		w.submit(4, 1, "all")
		w.expect(want...)
	}
}

func TestAMixDoesNotStrandAJobTooWideToSplit(t *testing.T) {
	w := pooled(t, "spot_share = 50").expect("fence spot-pool spot-[1-4]", "fence od-pool od-[1-4]")
	w.submit(1, 4, "all")
	w.expect("unfence spot-pool")
}

func cloudPool(t *testing.T, keys string) *world {
	w := newWorld(t, `[defaults]; max = 2; [group.spot]; `+keys+`; [group.od]; [pool.p]; groups = ["spot", "od"]`).cloud("spot", 0, 2).cloud("od", 0, 2)
	w.clouds["spot"].Spot, w.clouds["spot"].Strategy = true, "lowest-price"
	return w.expect("fence od-pool od-[1-2]")
}

func TestDearSpotIsClosedAndItsJobsDoNotWait(t *testing.T) {
	w := cloudPool(t, "max_spot_price_percent = 60")
	w.advice["spot"] = fleet.Advice{SpotPercent: 61}
	w.submit(1, 1, "all")
	w.expect("fence spot-backoff spot-[1-2]", "unfence od-pool od-2")
	w.advice["spot"] = fleet.Advice{Problems: []string{"prices are denied"}}
	w.expect().notices(policy.TopicAdvice, "denied")
}

func TestAGroupInMaintenanceCausesNoFallback(t *testing.T) {
	w := cloudPool(t, "")
	w.clouds["spot"].Ceiling = 0
	w.slurm.Nodes[0].Name, w.slurm.Nodes[1].Name = "gone1", "gone2"
	w.slurm.States.Down = w.set("gone[1-2]")
	w.submit(1, 1, "all")
	w.after(4 * time.Minute).expect()
	w.submit(1, 1, "od")
	w.cycle()
	if fenced := w.slurm.Reservations[0].Nodes.Len(); fenced != 1 {
		t.Fatalf("%d nodes fenced, want one opened for the job that only od suits", fenced)
	}
}

func TestTheStrategyTurnsSafeInTroubleAndReturnsSlowly(t *testing.T) {
	w := cloudPool(t, `spot_strategies = ["lowest-price", "capacity-optimized"]`)
	change := func(want string) {
		t.Helper()
		if did := w.cycle(); !slices.Contains(did, "set_strategy spot 0/2") || w.memory.Groups["spot"].Update.Strategy != want {
			t.Fatalf("did %q, want strategy %s", did, want)
		}
		w.finishUpdate("spot")
		w.clouds["spot"].Strategy = want
	}
	w.advice["spot"] = fleet.Advice{Interruptions: []time.Time{w.now, w.now}}
	w.expect().expect()
	w.advice["spot"] = fleet.Advice{Interruptions: []time.Time{w.now, w.now, w.after(time.Minute).now}}
	change("capacity-optimized")
	if w.idleCycles(119); w.memory.Groups["spot"].Update != nil {
		t.Fatal("the strategy returned within two hours")
	}
	w.after(time.Minute)
	change("lowest-price")
}

func TestOnlyAMissedBootIsRepaired(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 3`).nodes("a", 3)
	w.fail("a-1", cluster.MissedBootReason).fail("a-2", "bad disk : "+cluster.MissedBootReason).fail("a-3", "pcs-healthcheck: gpu")
	w.slurm.States.Down = w.set("a-[1-3]")
	w.expect("fence a-backoff a-[1-3]").after(3 * time.Minute).expect("restore a")
	if nodes := w.plan.Actions[0].Nodes; !slices.Equal(nodes, []string{"a-1"}) {
		t.Fatalf("restored %v", nodes)
	}
	w.load(`[group.a]; provider = "slurm"; max = 3; repair = false`)
	w.expect()
}

func TestBootsThatKeepFailingTripTheBreaker(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; min = 1; max = 2; backoff = "1m"`).nodes("a", 2)
	boots := 0
	for range 150 {
		if w.after(time.Minute).cycle(); w.slurm.States.Booting.Has(0) {
			boots++
			w.cycle()
			w.after(time.Minute).fail("a-1", cluster.MissedBootReason).cycle()
		}
		if w.group("a").Health == policy.Tripped {
			break
		}
	}
	if w.idleCycles(90).notices(policy.TopicBreaker, "5 times"); boots != 5 || !w.slurm.States.Booting.Empty() {
		t.Fatalf("%d boots, and booting now: %v", boots, w.slurm.States.Booting)
	}
}

func TestAStuckJobIsCountedWithItsLimit(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 1; stuck_after = "5m"`).cloud("a", 0, 1).busy("a-1")
	w.submit(2, 1, "a")
	w.after(5*time.Minute).expect().notices(policy.TopicStuck, "2 jobs waiting for more than 5m: jobs need 2 nodes more, and max is 1")
}

func TestAnOldInstanceWithNoNodeIsAnOrphanOnceItIsSeenAgain(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 3`).cloud("a", 0, 3).busy("a-1").booting("a-2")
	w.slurm.Nodes[0].InstanceID = "i-busy"
	old := w.now.Add(-time.Hour)
	instances := []fleet.Instance{{ID: "i-busy", Launched: old}, {ID: "i-lost", Launched: old}, {ID: "i-slow", Launched: old}, {ID: "i-young", Launched: w.now}}
	for _, want := range []int{0, 1} {
		w.advice["a"] = fleet.Advice{Instances: instances, InstancesAt: w.now}
		if got := w.expect().group("a").Orphans; got != want {
			t.Fatalf("%d orphans, want %d", got, want)
		}
		w.after(2 * time.Minute)
	}
}
