package policy_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"scalerd/internal/policy"
)

const sharedBudget = `[budget]; per_hour = 3; [defaults]; price = 1; ` + asgPolicy

func TestALaunchIsSpendThoughItsGroupCannotBeReadAfterIt(t *testing.T) {
	w := newWorld(t, sharedBudget+`; [group.od]; max = 4`).launching("cpu", 4).cloud("od", 0, 4)
	w.expect("fence od-budget od-4")
	w.submit(3, 1, "cpu")
	w.expect("fence od-budget od-[1-4]").expect("launch cpu 0/4 size 3")
	w.acceptUpdate("cpu")
	w.clouds["cpu"].Err = errors.New("connection refused")
	w.expect()
}

func TestUnderABudgetNothingIsLaunchedBeforeEveryGroupsFirstRead(t *testing.T) {
	w := newWorld(t, sharedBudget+`; [group.new]; provider = "asg"; max = 4`).launching("cpu", 4).launching("new", 4)
	w.clouds["new"].Err = policy.ErrNotRead
	w.submit(3, 1, "cpu")
	w.expect()
	w.clouds["new"].Err = nil
	w.expect("launch cpu 0/4 size 3")
}

func TestAnInstanceKeepsItsTimeToJoinWhileThePolicyOmitsItsGroup(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).nodes("other", 1)
	w.clouds["cpu"].Floor = 1 // so that giving the group back takes a while
	w.instances("cpu", "a").cycle()
	w.load(`[group.other]; provider = "slurm"; max = 1`)
	w.after(time.Minute).cycle()
	w.load(asgPolicy)
	w.apply("cpu")
	if did := w.after(time.Minute).cycle(); slices.Contains(did, "terminate a") || w.group("cpu").LaunchFailures > 0 {
		t.Errorf("did %q, with %+v", did, w.group("cpu"))
	}
}
