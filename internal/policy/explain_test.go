package policy_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// explains checks the answer to a question, without acting on the decision.
func (w *world) explains(q policy.Question, standing policy.Standing, cause string, words ...string) {
	w.t.Helper()
	in := w.input()
	w.memory.Observe(in)
	got, ok := policy.Explain(in, &w.memory, q)
	if !ok || got.Standing != standing || got.Cause != cause || got.Remedy == "" && standing != policy.StandingRunning {
		w.t.Fatalf("job %d: got %+v, want %s for cause %q, with a remedy", q.Job, got, standing, cause)
	}
	for _, word := range words {
		if !strings.Contains(got.Why+" "+got.Remedy, word) {
			w.t.Errorf("job %d: %q is not in %+v", q.Job, word, got)
		}
	}
}

func askAbout(job uint32) policy.Question { return policy.Question{Job: job} }

func TestExplainTellsTheJobsOfOneGroupApart(t *testing.T) {
	w := newWorld(t, "[group.cpu]; base_max = 2; max = 3").cloud("cpu", 0, 2).idle("cpu-1", 0)
	w.submit(4, 1, "cpu")
	w.explains(askAbout(1), policy.StandingStarting, "", "room for it on cpu-1")
	w.explains(askAbout(2), policy.StandingStarting, "", "cpu-2 can be woken")
	w.explains(askAbout(3), policy.StandingRaising, "", "about to raise from 2 to 3")
	w.explains(askAbout(4), policy.StandingLimited, "max", "max is 3")
	w.cycle()
	w.acceptUpdate("cpu")
	w.explains(askAbout(3), policy.StandingRaising, "", "being raised from 2 to 3")
	if _, ok := policy.Explain(w.input(), &w.memory, askAbout(5)); ok {
		t.Error("a job that doesn't exist was explained")
	}
}

func TestExplainTellsTheTasksOfAnArrayApart(t *testing.T) {
	w := newWorld(t, "[group.cpu]; base_max = 2; max = 3").cloud("cpu", 0, 2)
	w.submit(1, 1, "cpu")
	array := &w.slurm.Pending[0]
	array.ArrayID, array.Tasks, array.Throttle = 1, 100, 5
	w.explains(policy.Question{Job: 1}, policy.StandingStarting, "", "cpu-1")
	w.explains(policy.Question{Job: 1, Ahead: 2}, policy.StandingRaising, "")
	w.explains(policy.Question{Job: 1, Ahead: 4}, policy.StandingLimited, "max")
	w.explains(policy.Question{Job: 1, Ahead: 5}, policy.StandingUnhelped, "array-throttle")
	if len(w.slurm.Pending) != 1 || array.Tasks != 100 {
		t.Errorf("the snapshot was changed: %+v", w.slurm.Pending)
	}
}

func TestExplainGivesAComponentTheLongestWaitOfItsJob(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 1; [group.b]; max = 1").cloud("a", 0, 1).cloud("b", 0, 1).busy("b-1")
	w.submit(1, 1, "a")
	w.submit(1, 1, "b")
	w.slurm.Pending[0].HetID, w.slurm.Pending[1].HetID = 1, 1
	w.explains(askAbout(1), policy.StandingLimited, "max")
}

func TestExplainCoversEveryCause(t *testing.T) {
	reason := func(text string) func(*world, *cluster.Job) {
		return func(_ *world, job *cluster.Job) { job.Reason = text }
	}
	for cause, arrange := range map[demand.Cause]func(*world, *cluster.Job){
		demand.Held:          reason("JobHeldUser"),
		demand.Dependency:    reason("Dependency"),
		demand.Licenses:      reason("Licenses"),
		demand.Limit:         reason("QOSMaxJobsPerUserLimit"),
		demand.PartitionDown: reason("PartitionDown"),
		demand.UnknownReason: reason("SomethingNew"),
		demand.BeginTime:     func(w *world, job *cluster.Job) { job.Eligible = w.now.Add(time.Hour) },
		demand.Reservation:   func(_ *world, job *cluster.Job) { job.Request.Reservation = "course" },
		demand.TooBig:        func(_ *world, job *cluster.Job) { job.Request.CPUsPerNode, job.Request.CPUs = 99, 99 },
		demand.NoGroup: func(w *world, job *cluster.Job) {
			w.nodes("own", 1).busy("own-1")
			job.Request.Partitions = []string{"own"}
		},
		demand.NodeBusy:   func(w *world, job *cluster.Job) { w.busy("cpu-1"); job.Request.Named = []int{0} },
		policy.OverBudget: func(w *world, _ *cluster.Job) { w.load("[group.cpu]; max = 2; price = 3; [budget]; per_hour = 2") },
	} {
		t.Run(string(cause), func(t *testing.T) {
			w := newWorld(t, "[group.cpu]; max = 2").cloud("cpu", 0, 2)
			w.submit(1, 1, "cpu")
			arrange(w, &w.slurm.Pending[0])
			w.explains(askAbout(1), policy.StandingUnhelped, string(cause))
		})
	}
}

func TestExplainCoversEveryLimit(t *testing.T) {
	const group = "[group.cpu]; base_max = 1; max = 8; "
	failing := func(w *world, missed int) {
		w.memory.Groups["cpu"].Launches = policy.Launches{Up: 1, Strikes: 1, Missed: missed, Struck: w.now, Until: w.now.Add(time.Minute), Cause: "no capacity"}
	}
	for limit, arrange := range map[policy.Limit]func(*world){
		policy.LimitMax:         func(w *world) { w.load("[group.cpu]; max = 2") },
		policy.LimitGrowAfter:   func(w *world) { w.load(group + `grow_after = "5m"`) },
		policy.LimitGrowStep:    func(w *world) { w.load(group + "grow_step = 1") },
		policy.LimitMode:        func(w *world) { w.load(group + `mode = "observe"`) },
		policy.LimitBudget:      func(w *world) { w.load(group + "price = 1; [budget]; per_hour = 2") },
		policy.LimitCluster:     func(w *world) { w.service.NodeLimit = 2 },
		policy.LimitUpdate:      func(w *world) { w.service.Busy = "the cluster is being updated" },
		policy.LimitManual:      func(w *world) { w.clouds["cpu"].Floor = 1 },
		policy.LimitMaintenance: func(w *world) { w.clouds["cpu"].Limits = fleet.Limits{} },
		policy.LimitCloud:       func(w *world) { w.clouds["cpu"].Err = errors.New("denied") },
		policy.LimitBackoff:     func(w *world) { failing(w, 0) },
		policy.LimitBreaker:     func(w *world) { failing(w, 5) },
		policy.LimitUpdateFailed: func(w *world) {
			m := w.memory.Groups["cpu"]
			m.Failures, m.Failure, m.RetryAt = 1, "quota", w.now.Add(time.Minute)
		},
		policy.LimitSpotPrice: func(w *world) {
			w.load(group + "max_spot_price_percent = 50")
			w.clouds["cpu"].Spot, w.advice["cpu"] = true, fleet.Advice{SpotPercent: 80}
		},
	} {
		t.Run(string(limit), func(t *testing.T) {
			w := newWorld(t, group).cloud("cpu", 0, 1).busy("cpu-1")
			w.cycle()
			w.submit(3, 1, "cpu")
			arrange(w)
			w.explains(askAbout(3), policy.StandingLimited, string(limit))
		})
	}
}

func TestExplainCountsDownToAFallbackAndSeesItsFenceOpen(t *testing.T) {
	w := newWorld(t, `[group.spot]; max = 1; [group.od]; max = 2; [pool.batch]; groups = ["spot", "od"]; fallback_after = "3m"`)
	w.cloud("spot", 0, 1).cloud("od", 0, 2).busy("spot-1").cycle()
	w.submit(1, 1, "all")
	w.submit(1, 1, "spot")
	w.after(time.Minute).explains(askAbout(1), policy.StandingFallback, "max", "opens od for it in 2m")
	w.explains(askAbout(2), policy.StandingLimited, "max")
	w.after(2*time.Minute).explains(askAbout(1), policy.StandingOpening, "scalerd-od-pool", "od-1")
	w.cycle()
	w.explains(askAbout(1), policy.StandingStarting, "")
}

func TestExplainNamesTheFenceOfAShrink(t *testing.T) {
	w := newWorld(t, "[group.cpu]; max = 2").cloud("cpu", 0, 4)
	w.cycle()
	w.cycle()
	w.acceptUpdate("cpu")
	w.submit(1, 1, "cpu")
	w.explains(askAbout(1), policy.StandingFenced, "scalerd-cpu-shrink", "when that update ends")
}

func TestExplainTellsOfLateBinding(t *testing.T) {
	w := newWorld(t, `[group.cpu]; provider = "slurm"; max = 2; binding = "late"`).nodes("cpu", 2)
	w.cycle()
	w.submit(1, 1, "cpu")
	for range 2 { // before the wake, and after
		w.explains(askAbout(1), policy.StandingOpening, "scalerd-cpu-late", "boots cpu-1")
		w.cycle()
	}
}

func TestExplainCountsNodesThatAreYetToJoin(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4)
	w.submit(2, 3, "cpu")
	w.explains(askAbout(1), policy.StandingLaunching, "", "launch 3 new nodes of cpu")
	w.explains(askAbout(2), policy.StandingLimited, "max")
	w.load(asgPolicy + `; mode = "observe"`)
	w.explains(askAbout(1), policy.StandingLimited, "mode")
	w.load(asgPolicy)
	w.cycle()
	w.apply("cpu").explains(askAbout(1), policy.StandingStarting, "", "boot of 3 new nodes of cpu")
}

func TestExplainTakesTheDaemonsWordOnWhatTheAskerCantSee(t *testing.T) {
	held := func(limit policy.Limit, ceiling int) *policy.Plan {
		return &policy.Plan{Groups: []policy.GroupPlan{{Name: "cpu", WantCeiling: ceiling, LimitedBy: limit, Holds: []policy.Hold{{Limit: limit, Reason: "as reported"}}}}}
	}
	w := newWorld(t, "[group.cpu]; base_max = 1; max = 8").cloud("cpu", 0, 1)
	w.submit(2, 1, "cpu")
	w.explains(policy.Question{Job: 2, Daemon: held(policy.LimitCluster, 1)}, policy.StandingLimited, "cluster_limit", "as reported")
	w.explains(policy.Question{Job: 2, Daemon: held(policy.LimitCluster, 2)}, policy.StandingRaising, "")
	w.explains(policy.Question{Job: 1, Daemon: held(policy.LimitBudget, 1)}, policy.StandingStarting, "")
	w.explains(policy.Question{Job: 1, Daemon: held(policy.LimitBudget, 1), Partial: true}, policy.StandingLimited, "budget")
}

func TestExplainFollowsABoot(t *testing.T) {
	w := newWorld(t, "[group.cpu]; max = 1").cloud("cpu", 0, 1)
	request := w.submit(0, 1, "cpu")
	w.move(w.set("cpu-1"), &w.slurm.States.Booting)
	w.slurm.Running = []cluster.Job{{ID: 7, Tasks: 1, Nodes: []int{0}, Configuring: true, Start: w.now, Request: request}}
	w.explains(askAbout(7), policy.StandingBooting, "", "cpu-1")
	w.memory.Groups["cpu"].Launches.BootTime = 2 * time.Minute
	w.explains(askAbout(7), policy.StandingBooting, "", "usually takes 2m")
	for range 10 {
		w.after(2 * time.Minute).cycle()
	}
	w.explains(askAbout(7), policy.StandingBooting, "overdue_boot", "waited 20m", "ResumeTimeout")
	w.slurm.Running[0].Configuring = false
	w.explains(askAbout(7), policy.StandingRunning, "", "cpu-1")
}
