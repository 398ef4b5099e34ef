//go:build e2e

package faults

import (
	"slices"
	"strings"
	"testing"

	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

func TestTheReplyToAShrinkIsLost(t *testing.T) {
	t.Parallel()
	s := beginShrink(t, pcstest.Fault{Operation: pcstest.UpdateGroup, Times: 1, CarryOut: true})
	s.wantFenceToStay(s.daemon)
	s.finish()
}

func TestTheCloudRefusesEveryCallInMidShrink(t *testing.T) {
	t.Parallel()
	for _, refusal := range []string{pcstest.Throttling, pcstest.InternalServer, "ExpiredTokenException"} {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			s := beginShrink(t)
			var cures []func()
			for _, op := range []pcstest.Operation{pcstest.GetCluster, pcstest.ListGroups, pcstest.GetGroup, pcstest.UpdateGroup} {
				cures = append(cures, s.PCS.Inject(pcstest.Fault{Operation: op, Reply: &pcstest.Exception{Type: refusal}}))
			}
			awaitLog(s.Rig, s.daemon.Process, refusal)
			s.wantFenceToStay(s.daemon)
			for _, cure := range cures {
				cure()
			}
			s.finish()
		})
	}
}

func TestAShrinkDragsOnAndEndsInUpdateFailed(t *testing.T) {
	t.Parallel()
	s := &shrink{Rig: rig.New(t, group(4, elastic)), t: t}
	s.PCS.FailNextUpdate("InternalError", "the subnet is gone")
	s.begin()
	for range 3 {
		s.wantFenceToStay(s.daemon)
	}
	wantUpdates(t, s.Rig, 1)

	s.release()
	awaitLog(s.Rig, s.daemon.Process, "the subnet is gone")
	s.jobs.Await(2, "RUNNING")
	s.jobs.Finish()
}

func TestAReclaimTakesOneJobAndScalerdNoOther(t *testing.T) {
	t.Parallel()
	o := group(4, elastic)
	o.Spot = []string{"od"}
	r := rig.New(t, o)
	victim, others := r.SubmitBatch(1, "--no-requeue"), r.SubmitBatch(1)
	victim.Await(1, "RUNNING")
	others.Await(1, "RUNNING")
	d := r.Start()
	awaitRead(d)

	r.Run("scontrol", "update", "nodename="+victim.Jobs()[0].Nodes, "state=power_down_force", "reason=Spot interruption")
	r.Await("the job to be lost", func() bool { return len(victim.Harmed()) == 1 })
	d.AwaitGroup("od", "to have one busy node", func(g policy.GroupPlan) bool { return g.Busy == 1 })
	r.SubmitBatch(1).Finish()
	wantUpdates(t, r, 0)
	if writes := r.SlurmWrites(); slices.ContainsFunc(writes, func(w string) bool { return strings.Contains(w, "="+others.Jobs()[0].Nodes) }) {
		t.Errorf("scalerd touched the busy node: %q", writes)
	}
	others.Finish()
	r.AwaitLimits("od", 0, 2)
}
