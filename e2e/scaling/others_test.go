//go:build e2e

package scaling

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

func TestAdministratorsDrainAndReservationStand(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	r.Run("scontrol", "update", "nodename=od-[1-3]", "state=power_up")
	awaitUp(r, "od-1", "od-2", "od-3")
	r.Run("scontrol", "update", "nodename=od-1", "state=drain", "reason=bad DIMM")
	r.Run("scontrol", "create", "reservation", "reservationname=repairs", "starttime=now", "duration=60", "users=root", "nodes=od-2")

	d := r.Start()
	r.Await("od-3 to be powered down", func() bool { return suspended(r, "od-3") })
	d.AwaitCycles(5)
	if got := r.Run("sinfo", "-h", "-n", "od-1", "-o", "%T %E"); got != "drained bad DIMM" {
		t.Errorf("od-1 is %q", got)
	}
	if suspended(r, "od-1") || suspended(r, "od-2") {
		t.Errorf("someone else's node was powered down: %+v", r.PowerLog())
	}
	wantUpdates(t, r, 0)
}

func TestOutsideChangeStands(t *testing.T) {
	t.Parallel()
	const table = "[group.od]\nrespect_manual = '2s'\n"
	r := rig.New(t, slowStart(group(3, table+"max = 3")))
	d := r.Start()
	awaitRead(d)
	r.PCS.ChangeFromOutside("od", fleet.Limits{Ceiling: 1})
	r.AwaitLimits("od", 0, 1)
	d.AwaitNotice(policy.TopicOutsideChange)

	jobs := r.SubmitBatch(2)
	d.AwaitCycles(6) // past respect_manual
	d.AwaitGroup("od", "to be held by the change", func(g policy.GroupPlan) bool { return g.LimitedBy == policy.LimitManual })
	wantUpdates(t, r, 0)

	r.SetPolicy(table + "max = 4")
	r.AwaitLimits("od", 0, 4)
	jobs.Await(2, "CONFIGURING", "RUNNING")
}

func TestWithoutAdministratorRightsItOnlyRaises(t *testing.T) {
	t.Parallel()
	o := slowStart(group(2, elastic))
	o.User = &lab.Ordinary
	r := rig.New(t, o)
	d := r.Start()
	d.AwaitNotice(policy.TopicRights)
	jobs := r.SubmitBatch(3)
	r.AwaitLimits("od", 0, 3)
	jobs.Await(3, "RUNNING")
	jobs.Finish()

	d.AwaitCycles(6) // past idle_after and shrink_after
	wantUpdates(t, r, 1)
	wantNoSlurmWrite(t, r)
}

func TestReleaseWaitsForAShrinkAndLiftsItsFence(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	endUpdate := r.PCS.HoldUpdates()
	d := r.Start()
	awaitUpdateCall(r)
	if _, status := r.Spawn("release").Wait(); status != 1 {
		t.Errorf("release beside the daemon ended with status %d", status)
	}
	d.Signal(syscall.SIGTERM)
	d.Succeed()

	jobs := r.SubmitBatch(2)
	release := r.Spawn("release")
	awaitCloudReads(r, 3)
	wantFences(t, r, shrinkFence)
	endUpdate()
	release.Succeed()
	wantFences(t, r)
	jobs.Finish()
}

func TestReleaseReturnsTheFloorToMinAndLiftsCaps(t *testing.T) {
	t.Parallel()
	const capped = "[group.cap]\nprovider = 'slurm'\nmax = 1\n"
	o := group(4, capped+"[group.od]\nmin = 2\nmax = 4")
	o.Lab.Groups = append(o.Lab.Groups, lab.Group{Name: "cap", Count: 2})
	r := rig.New(t, o)
	d := r.Start()
	d.AwaitGroup("od", "to have its floor", func(g policy.GroupPlan) bool { return g.Floor == 2 && g.Update == nil && g.Idle == 2 })
	d.Signal(syscall.SIGTERM)
	d.Succeed()
	wantFences(t, r, "scalerd-cap-max")

	r.SetPolicy(capped + "[group.od]\nmin = 1\nmax = 4")
	r.Spawn("release").Succeed()
	if got := r.PCS.Group("od").Limits; got != (fleet.Limits{Floor: 1, Ceiling: 4}) {
		t.Errorf("od has %+v", got)
	}
	wantFences(t, r)
}

func TestPlanAndDryRunWriteNothing(t *testing.T) {
	t.Parallel()
	o := group(2, elastic+"[group.cap]\nprovider = 'slurm'\nmax = 1")
	o.Lab.Groups = append(o.Lab.Groups, lab.Group{Name: "cap", Count: 2, Partitions: []string{"other"}})
	r := rig.New(t, o)
	r.SubmitBatch(3).Await(1, "PENDING")
	raisesAndFences := func(actions []policy.Action) bool {
		has := func(kind policy.Kind) bool {
			return slices.ContainsFunc(actions, func(a policy.Action) bool { return a.Kind == kind })
		}
		return has(policy.RaiseCeiling) && has(policy.Fence)
	}

	var plan policy.Plan
	if err := json.NewDecoder(strings.NewReader(r.Spawn("plan", "--json").Succeed())).Decode(&plan); err != nil {
		t.Fatal(err)
	}
	if od := plan.Groups[0]; od.Needed != 1 || od.WantCeiling != 3 || !raisesAndFences(plan.Actions) {
		t.Errorf("the plan is %+v", plan)
	}
	d := r.Start("--dry-run")
	r.Await("the dry run's plan", func() bool { return raisesAndFences(d.Status().Actions) })
	d.AwaitCycles(3)

	wantUpdates(t, r, 0)
	wantNoSlurmWrite(t, r)
	if _, err := os.Stat(filepath.Join(r.StateDir, "state.json")); err == nil {
		t.Error("the state was saved")
	}
}

func awaitCloudReads(r *rig.Rig, n int) {
	until := len(r.PCS.Calls(pcstest.GetCluster)) + n
	r.Await("reads of the cloud", func() bool { return len(r.PCS.Calls(pcstest.GetCluster)) >= until })
}
