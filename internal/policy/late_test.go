package policy_test

import (
	"slices"
	"testing"
	"time"

	"scalerd/internal/policy"
)

func bindsLate(t *testing.T, keys string) *world {
	return newWorld(t, `[group.a]; provider = "slurm"; binding = "late"; idle_after = "1m"; `+keys).nodes("a", 4)
}

func TestLateBindingWakesNodesAndOpensThemOnceUp(t *testing.T) {
	w := bindsLate(t, "max = 4").expect("fence a-late a-[1-4]")
	w.submit(2, 1, "a")
	w.expect("power_up a-[1-2]").expect()
	w.after(time.Minute).idle("a-2", 0).expect("unfence a-late a-[1,3-4]")
	w.slurm.Pending = nil
	w.busy("a-2").after(5*time.Minute + time.Second).expect("renew a-late a-[1,3-4]")
	if end := w.slurm.Reservations[0].End; !end.Equal(w.now.Add(10 * time.Minute)) {
		t.Fatalf("the fence outlives scalerd until %s", end)
	}
}

func TestANodeThatGoesIsFencedAgainBeforeItsIdleFenceIsLifted(t *testing.T) {
	w := bindsLate(t, "max = 4").idle("a-1", time.Hour)
	w.expect("fence a-idle a-1", "fence a-late a-[2-4]").expect("power_down a-1").expect("fence a-late a-[1-4]", "unfence a-idle")
}

func TestAWideJobKeepsItsNodesWhileTheRestBoot(t *testing.T) {
	w := bindsLate(t, "max = 4").idle("a-1", time.Hour)
	w.submit(1, 3, "a")
	w.expect("fence a-late a-[2-4]", "power_up a-[2-3]").after(3 * time.Minute).expect()
}

func TestLateBindingWakesNothingThatALimitFences(t *testing.T) {
	t.Run("base_max", func(t *testing.T) {
		w := bindsLate(t, "max = 4; base_max = 1").expect("fence a-max a-[2-4]", "fence a-late a-[1-4]")
		w.submit(1, 2, "a")
		w.expect("raise_ceiling a", "unfence a-max a-[3-4]").expect("power_up a-[1-2]")
	})
	t.Run("budget", func(t *testing.T) {
		w := bindsLate(t, "max = 4; price = 1; [budget]; per_hour = 2").expect("fence a-budget a-[3-4]", "fence a-late a-[1-4]")
		w.submit(3, 1, "a")
		w.expect("power_up a-[1-2]").expect().limitedBy("a", policy.LimitBudget)
	})
	t.Run("back-off", func(t *testing.T) {
		w := bindsLate(t, "max = 4").expect("fence a-late a-[1-4]")
		w.submit(1, 1, "a")
		w.expect("power_up a-1").after(time.Second).fail("a-1", "Failed to launch backing instance")
		w.expect("fence a-backoff a-[1-4]", "unfence a-late").expect()
	})
	t.Run("pool", func(t *testing.T) {
		w := newWorld(t, `[defaults]; provider = "slurm"; max = 2; binding = "late"; [group.spot]; [group.od]; [pool.p]; groups = ["spot", "od"]`)
		w.nodes("spot", 2).nodes("od", 2).busy("spot-[1-2]").expect("fence od-pool od-[1-2]", "fence od-late od-[1-2]")
		w.submit(1, 1, "all")
		w.expect().after(3 * time.Minute).expect("unfence od-pool od-2").expect("power_up od-1")
	})
}

func TestSlurmBindsWhereLateBindingCouldHoldAJob(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"an unreadable job": func(w *world) { w.slurm.Unreadable = 1 },
		"a full group":      func(w *world) { w.submit(5, 1, "a") },
		"no power saving":   func(w *world) { w.slurm.Settings.NoPowerSaving = true },
		"a long wait": func(w *world) {
			w.submit(1, 2, "a")
			w.slurm.Pending[0].Eligible = w.now.Add(-10 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := bindsLate(t, "max = 4").expect("fence a-late a-[1-4]")
			happen(w)
			w.expect("unfence a-late")
		})
	}
}

func TestAJobThatWaitsForSomethingElseLeavesBindingLate(t *testing.T) {
	w := bindsLate(t, "max = 4").nodes("other", 1).busy("other-1")
	w.submit(1, 1, "a")
	w.submit(1, 1, "other")
	w.slurm.Pending[0].Reason = "Dependency"
	w.after(time.Hour).expect("fence a-late a-[1-4]")
}

func TestLateBindingLeavesOthersReservationsToSlurm(t *testing.T) {
	w := bindsLate(t, "max = 4")
	w.reserve("course", "a-[3-4]", 0, time.Hour)
	w.submit(1, 1, "a").Reservation = "course"
	w.expect("fence a-late a-[1-2]")
}

func TestOnACloudBindingIsLateOnlyAfterTheTrial(t *testing.T) {
	tried := func() *world {
		w := newWorld(t, `[group.a]; max = 4; binding = "late"`).cloud("a", 0, 4).expect("fence a-trial a-4", "power_up a-4")
		w.notices(policy.TopicLateBinding, "until power_up has been seen")
		return w
	}
	tried().after(time.Minute).idle("a-4", 0).expect("fence a-late a-[1-3]", "unfence a-trial")

	w := tried().idleCycles(20)
	w.submit(1, 1, "a")
	if did := w.cycle(); slices.Contains(did, "power_up a-1") || w.group("a").Fenced > 1 {
		t.Fatalf("did %q, leaving %+v", did, w.slurm.Reservations)
	}
	w.notices(policy.TopicLateBinding, "launched nothing")
}
