//go:build e2e

package spot

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

func TestAnInstanceWithNoNodeIsReportedAsAnOrphan(t *testing.T) {
	t.Parallel()
	o := oneGroup("", "min = 1")
	o.Floors = map[string]int{"od": 1}
	r := rig.New(t, o)
	r.Await("od-1 to be up", func() bool { return len(upNodes(r)) == 1 })
	long := time.Now().Add(-time.Hour)
	r.PCS.SetInstances(
		pcstest.Instance{ID: lab.InstanceID("od-1"), Group: "od", Address: "127.0.0.1", Launched: long},
		pcstest.Instance{ID: "i-orphan", Group: "od", Address: "10.0.0.8", Launched: long},
		pcstest.Instance{ID: "i-booting", Group: "od", Address: "10.0.0.9", Launched: time.Now()},
		pcstest.Instance{ID: "i-gone", Group: "od", Launched: long, Ended: time.Now()},
	)
	if text := r.Start().AwaitNotice(policy.TopicOrphans); !strings.HasSuffix(text, ": i-orphan\n") {
		t.Errorf("the notice is %q", text)
	}
}

func TestInterruptionsChangeTheSpotStrategyAndNothingElse(t *testing.T) {
	t.Parallel()
	o := pool("", lab.Boot{}, time.Minute, time.Minute)
	o.Policy += "spot_strategies = ['lowest-price', 'capacity-optimized']"
	r, d := startPool(t, o)
	awaitStrategy := func(strategy string) {
		r.Await("the strategy "+strategy, func() bool { return r.PCS.Group("spot").Strategy == strategy })
	}
	job := r.SubmitBatch(1)
	awaitStrategy("lowest-price")

	var reclaimed []pcstest.Instance
	for i := range 3 {
		reclaimed = append(reclaimed, pcstest.Instance{ID: fmt.Sprint("i-", i), Group: "spot", Ended: time.Now(), Reclaimed: true})
	}
	r.PCS.SetInstances(reclaimed...)
	awaitStrategy("capacity-optimized")
	d.AwaitCycles(3)
	job.Finish()
	if updates := r.Updates(); len(updates) != 2 || updates[0].Limits != nil || updates[1].Limits != nil {
		t.Errorf("updates = %+v", updates)
	}
}

func TestSpotShareSplitsNewLaunches(t *testing.T) {
	t.Parallel()
	o := pool("", lab.Boot{}, time.Hour, time.Hour)
	o.Policy += "spot_share = 50"
	o.Lab.QuickStart = true
	r, _ := startPool(t, o)
	r.SubmitBatch(4).Await(4, "RUNNING")
	if len(resumes(r, "spot")) != 2 || len(resumes(r, "od")) != 2 {
		t.Errorf("Slurm woke %+v", r.PowerLog())
	}
}

func TestJobsPassOverSpotThatCostsTooMuch(t *testing.T) {
	t.Parallel()
	o := pool("", lab.Boot{}, time.Hour, time.Hour)
	o.Policy += "max_spot_price_percent = 70"
	o.Lab.QuickStart = true
	r := rig.New(t, o)
	r.PCS.SetInstanceType(pcstest.DefaultType, pcstest.InstanceType{VCPUs: 4, OnDemand: 1, Spot: map[string]float64{pcstest.DefaultZone: 0.8}})
	r.Start()
	awaitFence(r, "scalerd-spot-backoff")
	r.SubmitBatch(1).Finish()
	if len(resumes(r, "spot")) != 0 || len(resumes(r, "od")) != 1 {
		t.Errorf("Slurm woke %+v", r.PowerLog())
	}
}
