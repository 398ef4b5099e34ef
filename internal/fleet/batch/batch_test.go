package batch_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/batch"
	"scalerd/internal/fleet/batch/batchtest"
	"scalerd/internal/fleet/fleettest"
	"scalerd/internal/fleet/standin"
)

var upToEight = fleet.Limits{Ceiling: 8}

func start(t *testing.T, g batchtest.Group, keys config.ProviderKeys) (fleettest.Driver, *batchtest.Server) {
	g.Name, g.MaxVCPUs = "cpu", cmp.Or(g.MaxVCPUs, 32)
	cloud := batchtest.Start(t, time.Millisecond, g)
	standin.Setenv(t, cloud.Env)
	keys.JobQueue, keys.JobDefinition = cmp.Or(keys.JobQueue, "cpu"), cmp.Or(keys.JobDefinition, "cpu")
	p, err := batch.New(t.Context(), config.Batch{}, []config.Group{{Name: "cpu", ProviderKeys: keys}})
	if err != nil {
		t.Fatal(err)
	}
	return fleettest.Driver{T: t, Provider: p, Group: "cpu"}, cloud
}

func plain(t *testing.T) (fleettest.Driver, *batchtest.Server) {
	return start(t, batchtest.Group{}, config.ProviderKeys{})
}

func TestLimitsCountJobsOfTheRevisionInUse(t *testing.T) {
	const arn = "arn:aws:batch:us-east-1:123456789012:job-definition/"
	for definition, want := range map[string]fleet.Limits{
		"cpu": {Floor: 1, Ceiling: 8}, arn + "cpu": {Floor: 1, Ceiling: 8}, "cpu:2": {Floor: 2, Ceiling: 32}, arn + "cpu:2": {Floor: 2, Ceiling: 32},
	} {
		if d, _ := start(t, batchtest.Group{MinVCPUs: 2}, config.ProviderKeys{JobDefinition: definition}); d.Read().Limits != want {
			t.Errorf("%s: got %+v, want %+v", definition, d.Read().Limits, want)
		}
	}
	d, cloud := plain(t)
	if d.Set(fleet.Limits{Floor: 1, Ceiling: 10}, 1); cloud.Group("cpu").MinVCPUs != 4 || cloud.Group("cpu").MaxVCPUs != 40 {
		t.Errorf("got %+v", cloud.Group("cpu"))
	}
}

func TestAMaxBetweenTwoJobsIsRaisedForTheLast(t *testing.T) {
	d, cloud := start(t, batchtest.Group{MaxVCPUs: 6}, config.ProviderKeys{})
	d.Set(fleet.Limits{Ceiling: 2}, 2)
	d.Await(func(fleet.Group) bool { return len(cloud.Running("cpu")) == 2 })
}

func TestUnsafeSetUpsAreRefusedWithTheFix(t *testing.T) {
	for want, c := range map[string]struct {
		group batchtest.Group
		keys  config.ProviderKeys
	}{
		"register it without one": {group: batchtest.Group{Timeout: 3600}},
		"a queue of its own":      {group: batchtest.Group{AlsoFeeds: "gpu"}},
		"of type EC2 or SPOT":     {group: batchtest.Group{Type: "FARGATE"}},
		"correct job_queue":       {keys: config.ProviderKeys{JobQueue: "cup"}},
		"correct job_definition":  {keys: config.ProviderKeys{JobDefinition: "cpu:9"}},
	} {
		d, _ := start(t, c.group, c.keys)
		if err := d.Try().Err; fleet.FaultOf(err) != fleet.Unsupported || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADisabledEnvironmentTakesNoJob(t *testing.T) {
	d, _ := start(t, batchtest.Group{Disabled: true}, config.ProviderKeys{})
	d.Refused(d.Send(d.Change(upToEight, 1)), fleet.Conflict)
}

func TestAJobCountsBeforeItIsListed(t *testing.T) {
	d, cloud := plain(t)
	defer cloud.Hold()()
	d.Must(d.Send(d.Change(upToEight, 2)))
	if g := d.Read(); g.Size != 2 || g.Instances[0].Names[0] != "cpu-"+g.Instances[0].ID {
		t.Errorf("got %+v", g)
	}
}

func TestAJobWhoseReplyWasLostIsCoveredByTheLag(t *testing.T) {
	d, cloud := plain(t)
	release := cloud.Hold()
	cloud.Inject("batch:SubmitJob", standin.LostReply)
	if err := d.Send(d.Change(upToEight, 1)); err == nil || fleet.FaultOf(err) != "" {
		t.Errorf("got %v", err)
	}
	if g := d.Read(); g.Size != 0 || g.Lag != time.Minute {
		t.Errorf("got %+v", g)
	}
	release()
	d.Await(func(g fleet.Group) bool { return g.Size == 1 })
}

func TestTheCeilingWaitsForBatchToRemoveMachines(t *testing.T) {
	d, cloud := plain(t)
	d.Set(upToEight, 3)
	d.Await(func(fleet.Group) bool { return len(cloud.Running("cpu")) == 3 })
	release := cloud.Hold()
	for _, id := range cloud.Running("cpu") {
		d.Must(d.Terminate(id))
	}
	if g := d.Read(); g.Size != 0 || g.Range.Least.Ceiling != 3 {
		t.Errorf("got %+v", g)
	}
	d.Refused(d.Send(d.Change(fleet.Limits{Ceiling: 1}, 0)), fleet.Changed)
	release()
	d.Await(func(g fleet.Group) bool { return g.Range.Least.Ceiling == 1 })
	d.Set(fleet.Limits{Ceiling: 1}, 0)
}

func TestOtherJobsAreNeitherCountedNorEnded(t *testing.T) {
	d, cloud := plain(t)
	id := cloud.Submit("cpu", "scalerd-cpu-2")
	d.Await(func(g fleet.Group) bool { return len(g.Warnings) == 1 })
	d.Must(d.Terminate(id))
	if g := d.Read(); len(g.Instances) > 0 || slices.Contains(cloud.Actions(), "batch:TerminateJob") {
		t.Errorf("got %+v after %v", g, cloud.Actions())
	}
}

func TestFailedLaunches(t *testing.T) {
	d, cloud := plain(t)
	cloud.SetCapacity("cpu", false)
	d.Set(upToEight, 2)
	g := d.Await(func(g fleet.Group) bool { return len(g.Failures) == 2 })
	if !strings.HasPrefix(g.Failures[0].Cause, "CAPACITY:") || !slices.Equal(g.Failures, d.Read().Failures) {
		t.Errorf("got %+v, then %+v", g.Failures, d.Read().Failures)
	}
	cloud.SetCapacity("cpu", true)
	cloud.Crash(g.Instances[0].ID, "Essential container in task exited")
	cloud.Crash(g.Instances[1].ID, "Host EC2 (instance i-1) terminated.")
	if g := d.Read(); g.Size != 0 || len(g.Failures) != 1 || !strings.Contains(g.Failures[0].Cause, "Essential container") {
		t.Errorf("got %+v", g)
	}
}

func TestAHalfMadeUpdateIsNoRefusal(t *testing.T) {
	d, cloud := plain(t)
	cloud.Inject("batch:SubmitJob", standin.Denied)
	d.Refused(d.Send(d.Change(upToEight, 1)), fleet.Denied)
	if err := d.Send(d.Change(fleet.Limits{Ceiling: 10}, 1)); err == nil || fleet.FaultOf(err) != "" {
		t.Errorf("got %v", err)
	}
}

func TestAFamilyOfInstancesHasNoPrice(t *testing.T) {
	d, _ := start(t, batchtest.Group{InstanceTypes: []string{"optimal"}}, config.ProviderKeys{})
	d.Read()
	if advice := d.Provider.(fleet.Adviser).Advise(t.Context(), []string{"cpu"})["cpu"]; advice.Price != 0 || len(advice.Problems) != 1 || !advice.InstancesAt.IsZero() {
		t.Errorf("got %+v", advice)
	}
}
