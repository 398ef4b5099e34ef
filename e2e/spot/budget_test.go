//go:build e2e

package spot

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

// peakRate is the most that the nodes ever cost together, each from Slurm's
// call of ResumeProgram to its call of SuspendProgram.
func peakRate(r *rig.Rig, prices map[string]float64) (peak float64) {
	events := r.PowerLog()
	slices.SortStableFunc(events, func(a, b lab.PowerEvent) int { return a.At.Compare(b.At) })
	running := map[string]float64{}
	for _, e := range events {
		if delete(running, e.Node); e.Resume {
			running[e.Node] = prices[e.Group()]
		}
		rate := 0.0
		for _, price := range running {
			rate += price
		}
		peak = max(peak, rate)
	}
	return peak
}

func TestABurstOverThreeGroupsStaysUnderPerHour(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		const jobs, perHour = 200, 10
		names, prices := []string{"a", "b", "c"}, map[string]float64{"a": 1, "b": 2, "c": 3}
		o := rig.Options{Lab: lab.Options{QuickStart: true}, Interval: interval, Policy: defaults + fmt.Sprintf("[budget]\nper_hour = %d\n", perHour)}
		for _, name := range names {
			o.Lab.Groups = append(o.Lab.Groups, lab.Group{Name: name, Count: 4})
			o.Policy += fmt.Sprintf("[group.%s]\nmax = 4\nprice = %g\n", name, prices[name])
		}
		r := rig.New(t, o)
		d := r.Start()
		d.AwaitCycles(2)

		var wide uint32
		for i := range jobs {
			if i == jobs/2 {
				wide = r.Submit("true", "--constraint=c", "--nodes=3", "--exclusive")
			} else {
				r.Submit("sleep 2", "--constraint="+names[i%len(names)])
			}
		}
		awaitEmptyQueue(r)

		all := r.Jobs()
		if harmed := slices.DeleteFunc(slices.Clone(all), func(j lab.Job) bool { return j.State == "COMPLETED" && j.Restarts == 0 }); len(all) != jobs || len(harmed) > 0 {
			t.Errorf("of %d jobs, these did not complete at the first try: %+v", len(all), harmed)
		}
		peak := peakRate(r, prices)
		t.Logf("the peak was %g an hour, and the wide job ran on %s after %d boots of c", peak, r.Job(wide).Nodes, len(resumes(r, "c")))
		if peak > perHour || peak < 3*prices["c"] {
			t.Errorf("want at most per_hour, %d, and at least the wide job's cost: %+v", perHour, r.PowerLog())
		}
	})
}

func TestABudgetWaitsForThePriceListAndOutlastsIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneGroup("", "[budget]\nper_hour = 5"))
	r.PCS.SetInstanceType(pcstest.DefaultType, pcstest.InstanceType{VCPUs: 4, OnDemand: 2})
	denied := pcstest.Fault{Operation: pcstest.GetProducts, Reply: &pcstest.Exception{Type: pcstest.AccessDenied}}
	allow := r.PCS.Inject(denied)
	d := r.Start()
	d.AwaitNotice(policy.TopicNoPrice)
	if text := d.AwaitNotice(policy.TopicAdvice); !strings.Contains(text, "pricing:GetProducts") {
		t.Errorf("the notice doesn't name the IAM action: %s", text)
	}
	jobs := r.SubmitBatch(3)
	d.AwaitGroup("od", "to be held by the budget", func(g policy.GroupPlan) bool { return g.LimitedBy == policy.LimitBudget })
	if events := r.PowerLog(); len(events) > 0 {
		t.Fatalf("with no price, Slurm woke %+v", events)
	}
	allow()
	jobs.Await(2, "RUNNING")

	r.PCS.Inject(denied)
	d.Kill()
	d = r.Start()
	d.AwaitNotice(policy.TopicAdvice)
	jobs.Finish()
	if peak := peakRate(r, map[string]float64{"od": 2}); peak != 4 {
		t.Errorf("the peak was %g an hour, want two nodes' worth", peak)
	}
}

func TestAtPerMonthARunningJobFinishesAndNoOtherStarts(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneGroup("", "price = 3600\n[budget]\nper_month = 15"))
	d := r.Start()
	running := r.SubmitBatch(1)
	running.Await(1, "RUNNING")
	r.Await("the month's budget to be spent", func() bool { return d.Status().Budget.Exhausted })
	awaitFence(r, "scalerd-od-budget")
	late := r.SubmitBatch(1)
	running.Finish()
	d.AwaitGroup("od", "to be off", func(g policy.GroupPlan) bool { return g.Off == 4 && g.LimitedBy == policy.LimitBudget })
	late.Await(1, "PENDING")
}

func TestPlanSaysWhichAdviceItDidWithout(t *testing.T) {
	t.Parallel()
	r := rig.New(t, oneGroup("", ""))
	r.PCS.Inject(pcstest.Fault{Operation: pcstest.GetProducts, Hang: true})
	r.PCS.Inject(pcstest.Fault{Operation: pcstest.DescribeInstances, Nonsense: true})
	r.PCS.Inject(pcstest.Fault{Operation: pcstest.DescribeTypes, Reply: &pcstest.Exception{Type: pcstest.Unauthorized}})
	plan := r.Spawn("plan").Succeed()
	for _, want := range []string{"pricing:GetProducts failed", "ec2:DescribeInstances failed", "ec2:DescribeInstanceTypes is denied"} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q:\n%s", want, plan)
		}
	}
}
