package policy_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

func TestAnIdleNodeIsFencedThenReadAgainThenPoweredDown(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 4; idle_after = "5m"`).cloud("a", 0, 4).idle("a-[1-2]", 5*time.Minute).idle("a-3", time.Minute)
	w.expect("fence a-idle a-[1-2]")
	w.busy("a-2") // a job slipped in before the fence
	w.expect("power_down a-1", "unfence a-idle a-1").expect("unfence a-idle").expect()
}

func TestNodesThatAreNotOursToStopStayUp(t *testing.T) {
	w := newWorld(t, `[group.a]; min = 1; max = 6; idle_after = "5m"`).cloud("a", 1, 6).idle("a-[1-6]", time.Hour)
	w.slurm.States.Drained, w.slurm.States.Down, w.slurm.States.Exempt = w.set("a-2"), w.set("a-3"), w.set("a-4")
	w.reserve("course", "a-5", time.Hour, 2*time.Hour)
	w.expect("fence a-idle a-6")
}

func TestNodesGatheredForAWideJobAreNotReaped(t *testing.T) {
	w := newWorld(t, `[group.a]; base_max = 2; max = 4; idle_after = "5m"`).cloud("a", 0, 2).idle("a-[1-2]", time.Hour)
	w.submit(1, 4, "a")
	w.expect("raise_ceiling a 0/4")
}

func TestShrinkStepStopsSoManyAMinute(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 4; idle_after = "5m"; shrink_step = 3`).cloud("a", 0, 4).idle("a-[1-4]", time.Hour)
	w.expect("fence a-idle a-[1-3]").expect("power_down a-[1-3]").expect("unfence a-idle")
	w.after(time.Minute).expect("fence a-idle a-4")
}

func TestIdleAfterPastSuspendTimeGivesTheCommand(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 4; idle_after = "3h"`).cloud("a", 0, 4)
	w.expect().notices(policy.TopicSuspendTime, "--cluster-identifier lab --slurm-configuration scaleDownIdleTimeInSeconds=10860")
}

// quiet returns a group that is due to go from a ceiling of 4 to 2.
func quiet(t *testing.T) *world {
	w := newWorld(t, "[group.a]; base_max = 2; max = 4").cloud("a", 0, 4).expect()
	return w.after(29 * time.Minute).expect().after(time.Minute)
}

func TestTheCeilingReturnsBehindAFenceThatOutlastsTheUpdate(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	w.submit(1, 1, "a")
	w.expect()
	w.acceptUpdate("a")
	w.after(31*time.Minute).expect("renew a-shrink a-[1-4]").notices(policy.TopicUpdateStuck, "has not ended")
	w.finishUpdate("a")
	w.expect("fence a-max a-[3-4]") // Slurm still lists all four, and any may go
	w.after(30 * time.Minute).expect("unfence a-shrink")
}

func TestTheCeilingIsNotLoweredUnderAnythingThatItCouldHarm(t *testing.T) {
	held := func(w *world) *[]int {
		request := w.submit(1, 1, "a")
		w.slurm.Pending[0].Reason, w.slurm.Pending[0].Priority = "JobHeldUser", 0
		return &request.Named
	}
	for name, spoil := range map[string]func(*world){
		"a job":               func(w *world) { w.busy("a-1") },
		"a waiting job":       func(w *world) { w.submit(1, 1, "a") },
		"a job naming a node": func(w *world) { *held(w) = []int{3} },
		"a job excluding one": func(w *world) { held(w); w.slurm.Pending[0].Request.Excluded = []int{3} },
		"a reservation":       func(w *world) { w.reserve("later", "a-4", time.Hour, 2*time.Hour) },
		"a roaming reservation": func(w *world) {
			w.slurm.Reservations = append(w.slurm.Reservations, cluster.Reservation{Name: "flex", Roams: true})
		},
		"an unreadable job":   func(w *world) { w.slurm.Unreadable = 1 },
		"a node out of sight": func(w *world) { w.slurm.Nodes[3].Name = "other" },
	} {
		t.Run(name, func(t *testing.T) {
			w := quiet(t).expect("fence a-shrink a-[1-4]")
			spoil(w)
			w.expect("unfence a-shrink")
		})
	}
}

func TestAFenceThatIsNotInForceGuardsNothing(t *testing.T) {
	w := quiet(t)
	w.reserve("scalerd-a-shrink", "a-[1-4]", time.Minute, 2*time.Hour)
	w.expect()
	w.slurm.Reservations = nil
	w.reserve("scalerd-a-shrink", "a-[1-4]", -time.Hour, time.Minute)
	w.expect("renew a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
}

func TestAnUnansweredUpdateKeepsItsFenceAndItsToken(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	token := w.plan.Actions[0].Update.Token
	w.memory.Resume(w.now)
	w.submit(1, 1, "a")
	w.expect().after(2 * time.Second).expect("lower_ceiling a 0/2")
	if got := w.plan.Actions[0].Update.Token; got != token {
		t.Fatalf("token %s, want %s", got, token)
	}
	w.memory.Answered("a", &fleet.Error{Fault: fleet.Throttled, Err: errors.New("slow down")}, w.now)
	w.slurm.Pending[0].Request.Named = []int{3}
	w.after(299 * time.Second).expect()
	w.after(time.Second).expect("unfence a-shrink")
}

func TestWithTheStateLostAShrinkFenceStaysWhileTheGroupUpdates(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	w.acceptUpdate("a")
	w.memory = policy.Memory{}
	w.submit(1, 1, "a")
	w.expect()
	w.clouds["a"].Err = errors.New("timeout")
	w.expect()
}

func TestALoweredMaxIsHeldByAFenceWhileJobsRun(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 2").cloud("a", 0, 5).busy("a-[3-5]")
	w.expect("fence a-max a-[1-2,5]")
	w.idle("a-3", 0)
	w.expect("fence a-max a-[1-3,5]", "fence a-idle a-3").expect("power_down a-3", "unfence a-max a-[1-3]")
}

func TestAFloorFreesOnlyFencedEmptyNodes(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 4").cloud("a", 4, 4).idle("a-[1-4]", 0).busy("a-2")
	w.expect("fence a-shrink a-[3-4]").expect("lower_floor a 2/4")
}

func TestABootThatALoweredFloorEndsIsNoLaunchFailure(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 4").cloud("a", 1, 4)
	w.move(w.set("a-1"), &w.slurm.States.Booting)
	w.expect("fence a-shrink a-1").expect("lower_floor a 0/4")
	w.acceptUpdate("a")
	w.finishUpdate("a")
	w.off("a-1")
	w.after(time.Minute).expect("unfence a-shrink")
}

func TestAGroupThatLeavesThePolicyIsReleasedOnce(t *testing.T) {
	for name, toml := range map[string]string{
		"removed": "[group.b]; max = 1",
		"observe": `[group.a]; mode = "observe"; max = 2; [group.b]; max = 1`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "[group.a]; max = 2; [group.b]; max = 1").cloud("a", 0, 4).cloud("b", 0, 1).busy("a-1")
			w.expect("fence a-max a-[3-4]")
			w.load(toml)
			w.expect("unfence a-max").expect()
			w.reserve("scalerd-a-max", "a-4", 0, time.Hour)
			w.expect()
		})
	}
}

func TestMembersAreFoundByNameOrByList(t *testing.T) {
	w := newWorld(t, `[defaults]; provider = "slurm"; max = 9; [group.a]; [group.a-1]; [group.c]; nodes = "x-[2-4]"`).nodes("a", 2).nodes("a-1", 2).nodes("x", 2)
	var got [][]string
	for _, facts := range w.input().Groups {
		got = append(got, w.slurm.Names(facts.Nodes))
	}
	if want := [][]string{{"a-1", "a-2"}, {"a-1-1", "a-1-2"}, {"x-2"}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("members = %v, want %v", got, want)
	}
}

func TestAShrinkThatWasNeverSentIsLiftedThoughTheCloudIsDark(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	w.memory.Answered("a", &fleet.Error{Fault: fleet.Unsent, Err: errors.New("expired")}, w.now)
	w.clouds["a"] = &fleet.Group{Err: errors.New("expired")}
	w.expect("unfence a-shrink")
}

func TestAGroupLostDuringItsUpdateStopsNoOther(t *testing.T) {
	for err, wait := range map[error]time.Duration{
		&fleet.Error{Fault: fleet.NotFound, Err: errors.New("gone")}: 0, errors.New("denied"): 30 * time.Minute,
	} {
		w := newWorld(t, "[defaults]; max = 4; [group.a]; [group.b]").cloud("a", 0, 2).cloud("b", 0, 2).expect("raise_ceiling a 0/4")
		w.acceptUpdate("a")
		w.clouds["a"] = &fleet.Group{Err: err}
		w.after(wait).expect("raise_ceiling b 0/4")
	}
}

func TestAFailedShrinkLeavesTheGroupOpenFarLongerThanItClosedIt(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	w.acceptUpdate("a")
	w.after(5 * time.Minute).expect()
	w.clouds["a"].Status = fleet.Failed
	w.expect("unfence a-shrink").after(19 * time.Minute).expect().after(time.Minute).expect("fence a-shrink a-[1-4]")
}

func TestABlockedShrinkSaysWhy(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 2").cloud("a", 0, 4).busy("a-1")
	w.expect("fence a-max a-[3-4]").notices(policy.TopicShrinkBlocked, "stays at 4, and not 2, while it holds jobs")
}

func TestWithoutPowerSavingNoNodeIsCommanded(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 2; idle_after = "1m"`).nodes("a", 2).idle("a-1", time.Hour)
	w.slurm.Settings.NoPowerSaving = true
	w.expect().notices(policy.TopicPowerSaving, "SuspendProgram")
}

func TestNodesYetToBeRemovedAreFencedAgainAfterTheLeaseRanOut(t *testing.T) {
	w := quiet(t).expect("fence a-shrink a-[1-4]").expect("lower_ceiling a 0/2")
	w.finishUpdate("a")
	w.slurm.Reservations = nil
	w.after(3*time.Hour).expect("fence a-max a-[3-4]", "fence a-shrink a-[1-4]")
}
