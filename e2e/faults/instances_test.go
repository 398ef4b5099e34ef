//go:build e2e

package faults

import (
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

func TestAStandbyTakesOverInMidShrink(t *testing.T) {
	t.Parallel()
	s := beginShrink(t)
	standby := s.Spawn("run", "--listen", "127.0.0.1:0")
	awaitLog(s.Rig, standby, "on standby")
	s.wantFenceToStay(s.daemon)
	if log := standby.Log(); strings.Count(log, "\n") != 1 {
		t.Errorf("the standby did more than wait:\n%s", log)
	}

	s.daemon.Kill()
	awaitLog(s.Rig, standby, "taking over")
	s.finish()
}

func TestAnInstanceWithItsOwnFolderOnlyObservesAndAlerts(t *testing.T) {
	t.Parallel()
	const capped = "[group.od]\nprovider = 'slurm'\nmax = "
	r := rig.New(t, group(4, capped+"2"))
	first := r.Start()
	r.AwaitFences("scalerd-od-max")

	r.StateDir = r.TempDir(lab.SlurmUser) // the first keeps its own until a restart
	r.SetPolicy(capped + "2")
	second := r.Start()
	r.Await("the second to yield", func() bool { return strings.Contains(second.AwaitNotice(policy.TopicRival), "only observes") })
	first.AwaitNotice(policy.TopicRival)
	if got := second.Metric(`scalerd_notices{group="",topic="another_instance"}`); got != 1 {
		t.Errorf("the alert's metric is %v", got)
	}

	taken := len(second.Status().Decisions)
	r.SetPolicy(capped + "4")
	r.AwaitFences()
	second.AwaitCycles(3)
	if decisions := second.Status().Decisions; len(decisions) != taken {
		t.Errorf("the observer acted: %+v", decisions)
	}
}
