package policy_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

func TestPressureRaisesTheCeilingByWhatIsNeeded(t *testing.T) {
	w := newWorld(t, "[group.a]; base_max = 2; max = 10").cloud("a", 0, 2).busy("a-1")
	w.expect()
	w.submit(4, 1, "a")
	w.expect("raise_ceiling a 0/5").limitedBy("a", "")
	w.acceptUpdate("a")
	w.submit(1, 1, "a")
	w.expect().limitedBy("a", policy.LimitUpdate)
}

func TestTheBindingLimitIsNamed(t *testing.T) {
	w := newWorld(t, "[group.a]; base_max = 2; max = 4").cloud("a", 0, 2)
	w.submit(9, 1, "a")
	w.expect("raise_ceiling a 0/4").limitedBy("a", policy.LimitMax)
	if got := w.group("a").Needed; got != 9 {
		t.Fatalf("needed = %d, want 9: it is counted before any limit", got)
	}
}

func TestAJobWiderThanMaxBuysNothing(t *testing.T) {
	w := newWorld(t, "[group.a]; base_max = 2; max = 4").cloud("a", 0, 2)
	w.submit(1, 5, "a")
	w.expect()
	if u := w.plan.Unhelped; len(u) != 1 || u[0].Jobs != 1 || !strings.Contains(u[0].Reason, "too big") {
		t.Fatalf("unhelped = %+v", u)
	}
}

func TestGrowAfterCountsOnlyJobsThatHaveWaited(t *testing.T) {
	w := newWorld(t, `[group.a]; base_max = 1; max = 9; grow_after = "1m"`).cloud("a", 0, 1).busy("a-1")
	w.submit(2, 1, "a")
	w.after(59*time.Second).expect().limitedBy("a", policy.LimitGrowAfter)
	w.submit(3, 1, "a")
	w.after(time.Second).expect("raise_ceiling a 0/3")
}

func TestGrowStepOpensSoManyAMinute(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; base_max = 1; max = 8; grow_step = "25%"`).nodes("a", 8)
	w.expect("fence a-max a-[2-8]")
	w.submit(8, 1, "a")
	w.expect("raise_ceiling a", "unfence a-max a-[4-8]").limitedBy("a", policy.LimitGrowStep)
	w.after(59 * time.Second).expect()
	w.after(time.Second).expect("raise_ceiling a", "unfence a-max a-[6-8]")
}

func TestMinSetsTheFloor(t *testing.T) {
	newWorld(t, "[group.a]; min = 3; max = 4").cloud("a", 0, 2).expect("raise_ceiling a 3/4")
	w := newWorld(t, `[group.a]; provider = "slurm"; min = 2; max = 4`).nodes("a", 4)
	w.slurm.States.Drained = w.set("a-1")
	w.expect("power_up a-[2-3]").expect()
}

func TestAFloorUpdateRepeatsACeilingAboveMax(t *testing.T) {
	w := newWorld(t, "[group.a]; min = 1; max = 2").cloud("a", 0, 4).busy("a-4")
	w.expect("fence a-max a-[2-3]", "raise_floor a 1/4")
}

func TestTheClusterLimitIsSharedByWeight(t *testing.T) {
	w := newWorld(t, "[defaults]; base_max = 2; max = 30; [group.a]; share = 3; [group.b]").cloud("a", 0, 2).cloud("b", 0, 2)
	w.service = policy.Service{NodeLimit: 13, Unnamed: 1}
	w.submit(30, 1, "a")
	w.submit(30, 1, "b")
	w.expect("raise_ceiling a 0/8").limitedBy("a", policy.LimitCluster)
	if got := w.group("b").WantCeiling; got != 4 {
		t.Fatalf("b wants %d, want 4", got)
	}
}

func TestCeilingIsTakenBackOnlyFromEmptyGroups(t *testing.T) {
	w := newWorld(t, "[defaults]; base_max = 2; max = 30; [group.a]; [group.b]").cloud("a", 0, 2).cloud("b", 0, 4).busy("b-1")
	w.service.NodeLimit = 6
	w.submit(4, 1, "a")
	w.expect().limitedBy("a", policy.LimitCluster)
	w.off("b-1")
	w.expect("fence b-shrink b-[1-4]").expect("lower_ceiling b 0/2")
}

func TestBaseMaxThatCannotFitIsAnError(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 20; [group.b]; max = 12").cloud("a", 0, 2).cloud("b", 0, 2)
	w.service = policy.Service{NodeLimit: 32}
	if err := policy.Vet(w.input()); err != nil {
		t.Fatal(err)
	}
	w.service.Unnamed = 1
	if err := policy.Vet(w.input()); err == nil || !strings.Contains(err.Error(), "add up to 31 or less") {
		t.Fatalf("Vet = %v", err)
	}
}

func TestRaisesGoBeforeShrinks(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 2; [group.b]; base_max = 1; max = 4").cloud("a", 0, 4).cloud("b", 0, 1)
	w.expect("fence a-max a-[3-4]", "fence a-shrink a-[1-4]")
	w.submit(2, 1, "b")
	w.expect("raise_ceiling b 0/2", "unfence a-shrink")
}

func TestOneUnreadableGroupStopsNoOther(t *testing.T) {
	w := newWorld(t, "[defaults]; max = 4; [group.a]; [group.b]").cloud("a", 0, 2).cloud("b", 0, 2).idle("a-1", 5*time.Hour)
	w.clouds["a"] = &fleet.Group{Err: errors.New("no such group")}
	w.expect("raise_ceiling b 0/4").notices(policy.TopicCloud, "no such group")
}

func TestFailedUpdatesBackOff(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 4").cloud("a", 0, 2)
	w.expect("raise_ceiling a 0/4")
	w.memory.Answered("a", &fleet.Error{Fault: fleet.Throttled, RetryAfter: 20 * time.Second, Err: errors.New("slow down")}, w.now)
	w.after(19*time.Second).expect().limitedBy("a", policy.LimitUpdateFailed)
	w.after(time.Second).expect("raise_ceiling a 0/4")
	w.acceptUpdate("a")
	w.expect()
	w.clouds["a"].Status, w.clouds["a"].Detail = fleet.Failed, "bad subnet"
	w.expect().notices(policy.TopicUpdateFailed, "bad subnet")
	w.after(3 * time.Second).expect()
	w.after(time.Second).expect("raise_ceiling a 0/4")
}

func TestOutsideChangesStand(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 4").cloud("a", 0, 4).expect()
	w.clouds["a"].Floor = 2
	w.expect().notices(policy.TopicOutsideChange, "13:00:00")
	w.after(59 * time.Minute).expect()
	w.after(time.Minute).expect("fence a-shrink a-[1-2]")
}

func TestACeilingLoweredFromOutsideStandsUntilMaxIsEdited(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 6").cloud("a", 0, 4)
	w.clouds["a"].Ceiling = 6
	w.expect()
	w.clouds["a"].Ceiling = 4
	w.submit(6, 1, "a")
	w.expect().after(48*time.Hour).expect().limitedBy("a", policy.LimitManual)
	w.load("[group.a]; max = 7")
	w.expect("raise_ceiling a 0/7")
}

func TestAGroupInMaintenanceGetsNoCommand(t *testing.T) {
	w := newWorld(t, "[group.a]; min = 1; max = 2").cloud("a", 0, 4).idle("a-1", 5*time.Hour)
	w.clouds["a"].Ceiling = 0
	w.expect().notices(policy.TopicMaintenance, "0/0")
}

func TestModes(t *testing.T) {
	for mode, want := range map[string][]string{
		"on":        {"fence b-idle b-1", "raise_ceiling a 0/3"},
		"grow-only": {"raise_ceiling a 0/3"},
		"observe":   nil,
		"off":       nil,
	} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, `[defaults]; base_max = 1; max = 4; idle_after = "1m"; mode = "`+mode+`"; [group.a]; [group.b]`)
			w.cloud("a", 0, 1).cloud("b", 0, 1).idle("b-1", time.Hour).submit(3, 1, "a")
			w.expect(want...)
		})
	}
}

func TestWithoutRightsLimitsOnlyRise(t *testing.T) {
	w := newWorld(t, `[defaults]; max = 2; idle_after = "1m"; [group.a]; [group.b]`).cloud("a", 1, 4).cloud("b", 0, 1).idle("a-2", time.Hour)
	w.slurm.Settings.Admin = false
	w.expect("raise_ceiling b 0/2").notices(policy.TopicRights, "SlurmUser, slurm")
}

func TestARefusalIsRememberedWithoutTheAccount(t *testing.T) {
	w := newWorld(t, "[group.a]; max = 4").cloud("a", 0, 2).expect("raise_ceiling a 0/4")
	w.memory.Answered("a", &fleet.Error{Fault: fleet.Denied, Err: errors.New("User: arn:aws:sts::123456789012:assumed-role/r/s is not authorized")}, w.now)
	if failure := w.memory.Groups["a"].Failure; strings.Contains(failure, "123456789012") || !strings.Contains(failure, "not authorized") {
		t.Fatalf("remembered %q", failure)
	}
}
