package policy_test

import (
	"strings"
	"testing"
	"time"

	"scalerd/internal/policy"
)

func TestLearningDropsUnlikelySparesAtOnceButKeepsWarm(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 40; warm = 30; learn = true; idle_after = "1h"`).nodes("a", 40)
	w.idle("a-[1-40]", time.Second).expect("fence a-idle a-[1-10]").expect("power_down a-[1-10]")
	if reason := w.plan.Actions[0].Reason; !strings.Contains(reason, "history") {
		t.Errorf("the reason is %q", reason)
	}
	if g := w.group("a"); g.KeepSpares != 30 {
		t.Errorf("it keeps %d spares", g.KeepSpares)
	}
}

func TestLearningIsForgottenWhenTurnedOff(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4; learn = true`).nodes("a", 4)
	if w.cycle(); w.memory.Groups["a"].Learner == nil {
		t.Fatal("there is no learner")
	}
	w.load(`[group.a]; provider = "slurm"; max = 4`)
	if w.cycle(); w.memory.Groups["a"].Learner != nil {
		t.Fatal("the learner stayed")
	}
}

func TestLearningAsksForALongerSuspendTime(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 1; learn = true`).nodes("a", 1)
	w.slurm.Nodes[0].SuspendTime = 10 * time.Minute
	w.cycle()
	w.notices(policy.TopicSuspendTime, `set idle_after = "10m", so that the allowance stays as it is, and then set SuspendTime=7200`)
}

func TestAGroupsNoticesAskForOneSuspendTime(t *testing.T) {
	for idleAfter, want := range map[string]string{"20m": "SuspendTime=7200 ", "3h": "SuspendTime=10860 "} {
		w := newWorld(t, `[group.a]; provider = "slurm"; max = 1; learn = true; warm = 1; idle_after = "`+idleAfter+`"`).nodes("a", 1)
		w.slurm.Nodes[0].SuspendTime = 10 * time.Minute
		w.cycle()
		agreeing := 0
		for _, n := range w.plan.Notices {
			if strings.Contains(n.Text, want) {
				agreeing++
			}
		}
		if agreeing != 3 {
			t.Errorf("with idle_after = %s, want three notices that ask for %s: %+v", idleAfter, want, w.plan.Notices)
		}
	}
}
