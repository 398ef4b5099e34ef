package policy_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// budgeted has two groups of six nodes at 1 an hour.
func budgeted(t *testing.T, budget string) *world {
	return newWorld(t, `[defaults]; provider = "slurm"; max = 6; price = 1; [group.a]; [group.b]; [budget]; `+budget).nodes("a", 6).nodes("b", 6)
}

func TestOnlyWhatTheCapCanBearIsLeftOpen(t *testing.T) {
	for _, budget := range []string{"per_hour = 4", "max_vcpus = 19"} {
		budgeted(t, budget).expect("fence a-budget a-[3-6]", "fence b-budget b-[3-6]").expect()
	}
}

func TestHeadroomFollowsPressureAndClosesBeforeItOpens(t *testing.T) {
	w := budgeted(t, "per_hour = 4").expect("fence a-budget a-[3-6]", "fence b-budget b-[3-6]")
	w.busy("a-[1-2]").submit(3, 1, "a")
	w.expect("fence b-budget b-[1-6]").expect("unfence a-budget a-[5-6]").limitedBy("a", policy.LimitBudget)
}

func TestStoppingNodesStillCount(t *testing.T) {
	w := budgeted(t, "per_hour = 2")
	w.move(w.set("a-[1-2]"), &w.slurm.States.Stopping)
	w.submit(1, 1, "b")
	w.expect("fence a-budget a-[1-6]", "fence b-budget b-[1-6]").expect()
	w.off("a-1")
	w.expect("unfence a-budget a-[1,3-6]", "unfence b-budget b-[2-6]")
}

func TestAGroupOverItsShareGivesWayAsItsJobsEnd(t *testing.T) {
	w := budgeted(t, "per_hour = 4").busy("a-[1-4]")
	w.submit(9, 1, "a")
	w.expect("fence a-budget a-[5-6]", "fence b-budget b-[1-6]")
	w.submit(9, 1, "b")
	w.expect("fence a-budget a-[1-6]")
	w.idle("a-[2-4]", 0)
	w.expect("fence a-idle a-[2-3]", "unfence a-budget a-[2-3,5-6]").busy("a-4").expect("power_down a-[2-3]")
	w.off("a-[2-3]")
	w.expect("unfence a-idle", "unfence b-budget b-[3-6]")
}

func TestAWideJobGathersItsNodesAndGetsThemInOneStep(t *testing.T) {
	w := budgeted(t, "per_hour = 4").busy("a-[1-3]").expect("fence a-budget a-[4-6]", "fence b-budget b-[2-6]")
	w.submit(1, 3, "a")
	w.submit(5, 1, "a")
	w.expect("fence a-budget a-[1-6]").limitedBy("a", policy.LimitBudget)
	w.idle("a-1", time.Hour).expect()
	w.idle("a-2", 0).expect("fence b-budget b-[1-6]").expect("unfence a-budget a-[5-6]")
}

func TestAGroupThatOpensNodesForAWideJobGivesUpNoneOfItsOthers(t *testing.T) {
	w := budgeted(t, "per_hour = 3").idle("a-1", 0).expect("fence a-budget a-[3-6]", "fence b-budget b-[2-6]")
	w.submit(1, 3, "a")
	w.submit(1, 1, "b")
	w.expect("fence b-budget b-[1-6]").expect("unfence a-budget a-[4-6]").expect()
}

func TestAJobThatCanNeverFitHoldsNothingBack(t *testing.T) {
	w := budgeted(t, "per_hour = 4")
	w.submit(1, 6, "a")
	w.submit(3, 1, "a")
	w.expect("fence a-budget a-[4-6]", "fence b-budget b-[2-6]")
	if u := w.plan.Unhelped; len(u) != 1 || u[0].Cause != policy.OverBudget {
		t.Fatalf("unhelped = %+v", u)
	}
}

func TestOverTheCapItFencesAndWaits(t *testing.T) {
	w := budgeted(t, "per_hour = 2").busy("a-[1-3]")
	w.expect("fence a-budget a-[1-6]", "fence b-budget b-[1-6]").notices(policy.TopicBudget, "go as their jobs end")
	w.idle("a-2", 0).expect("fence a-idle a-2").expect("power_down a-2")
}

func TestARaiseAddsOnlyNodesThatTheCapCanBear(t *testing.T) {
	w := newWorld(t, `[group.a]; base_max = 2; max = 20; price = 0.1; [budget]; per_hour = 0.5`).cloud("a", 0, 2).busy("a-[1-2]")
	w.submit(9, 1, "a")
	w.expect("raise_ceiling a 0/5").limitedBy("a", policy.LimitBudget)
}

func TestAGroupWithNoPriceStaysFencedAndAPriceIsRemembered(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 4; [budget]; per_hour = 3`).cloud("a", 0, 4)
	w.expect("fence a-budget a-[1-4]").notices(policy.TopicNoPrice, "set price")
	w.advice["a"] = fleet.Advice{Price: 1}
	w.expect("unfence a-budget a-4")
	delete(w.advice, "a")
	w.expect()
}

func TestASpotPriceIsForgottenWhenTheGroupLeavesSpot(t *testing.T) {
	w := newWorld(t, `[group.a]; max = 4; [budget]; per_hour = 4`).cloud("a", 0, 4)
	w.clouds["a"].Spot, w.advice["a"] = true, fleet.Advice{Price: 1}
	w.expect()
	w.clouds["a"].Spot, w.advice["a"] = false, fleet.Advice{}
	w.expect("fence a-budget a-[1-4]").notices(policy.TopicNoPrice, "set price")
}

func TestAtPerMonthEverythingIsFencedUntilTheNextMonth(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4; warm = 1; price = 2; [budget]; per_month = 40`).nodes("a", 4)
	w.busy("a-1").idle("a-2", 0).expect()
	w.after(9*time.Hour).idle("a-2", 0).expect() // as if scalerd had been down
	if spent := w.plan.Budget.Month; math.Abs(spent-36) > 1e-6 {
		t.Fatalf("spent %g, want 36", spent)
	}
	w.after(time.Hour).expect("fence a-idle a-2", "fence a-budget a-[1-4]").expect("power_down a-2")
	w.off("a-[1-2]")
	w.expect("unfence a-idle").after(28*24*time.Hour).expect("unfence a-budget", "power_up a-1")
}

func TestABudgetNeedsRights(t *testing.T) {
	w := budgeted(t, "per_hour = 4")
	w.slurm.Settings.Admin = false
	if err := policy.VetRights(w.input()); err == nil || !strings.Contains(err.Error(), "User=slurm") {
		t.Fatalf("VetRights = %v", err)
	}
}

func TestAJobTooDearForOneGroupGetsACheaperOne(t *testing.T) {
	w := newWorld(t, `[defaults]; provider = "slurm"; max = 6; [group.a]; price = 2; [group.b]; price = 1; [budget]; per_hour = 4`).nodes("a", 6).nodes("b", 6)
	w.submit(1, 4, "all")
	if w.expect("fence a-budget a-[1-6]", "fence b-budget b-[5-6]"); len(w.plan.Unhelped) > 0 {
		t.Fatalf("unhelped = %+v", w.plan.Unhelped)
	}
}

func TestNothingIsWokenAheadOfAJobThatCanNeverFit(t *testing.T) {
	w := budgeted(t, "per_hour = 4").expect("fence a-budget a-[3-6]", "fence b-budget b-[3-6]")
	w.submit(1, 6, "a")
	w.slurm.Pending[0].Reason, w.slurm.Pending[0].Eligible = "BeginTime", w.now.Add(time.Minute)
	w.expect().expect()
}

func TestJobsTooDearForTheFallbackWaitForTheFirstGroupAndBlockNoOther(t *testing.T) {
	w := newWorld(t, `[defaults]; provider = "slurm"; max = 4; [group.spot]; price = 1; [group.od]; price = 2
[pool.p]; groups = ["spot", "od"]; [budget]; per_hour = 6`).nodes("spot", 4).nodes("od", 4).busy("spot-[1-4]")
	w.submit(50, 4, "all")
	w.submit(1, 1, "od")
	w.after(time.Hour).idleCycles(2)
	if spot, od := w.group("spot"), w.group("od"); spot.Needed != 200 || od.Needed != 1 || od.Fenced != 3 || len(w.plan.Unhelped) > 0 {
		t.Fatalf("spot %+v\nod %+v\nunhelped %+v", spot, od, w.plan.Unhelped)
	}
}

func TestAGroupWithNoCloudIsOnlyToldToSetItsPrice(t *testing.T) {
	w := newWorld(t, `[budget]; per_hour = 10; [group.a]; provider = "slurm"; max = 4`).nodes("a", 4)
	w.expect("fence a-budget a-[1-4]").notices(policy.TopicNoPrice, "set price")
	for _, n := range w.plan.Notices {
		if strings.Contains(n.Text, "calls") {
			t.Errorf("there is no call to allow, but the notice is %q", n.Text)
		}
	}
}
