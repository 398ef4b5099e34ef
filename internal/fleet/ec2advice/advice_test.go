package ec2advice

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

var actions = map[pcstest.Operation]string{
	pcstest.DescribeInstances:  "ec2:DescribeInstances",
	pcstest.DescribeSubnets:    "ec2:DescribeSubnets",
	pcstest.DescribeTypes:      "ec2:DescribeInstanceTypes",
	pcstest.DescribeSpotPrices: "ec2:DescribeSpotPriceHistory",
	pcstest.GetProducts:        "pricing:GetProducts",
}

// market is a stand-in that sends one item a page, and an adviser on a clock of the test's.
type market struct {
	*pcstest.Server
	t       *testing.T
	adviser *Adviser
	groups  map[string]Group
	now     time.Time
}

func newMarket(t *testing.T) *market {
	m := &market{t: t, now: noon, Server: pcstest.Start(t, pcstest.Cluster{PageSize: 1, Groups: []pcstest.Group{
		{Name: "spot", Zones: []string{"a", "b"}}, {Name: "od"}, {Name: "login"},
	}})}
	m.Setenv()
	m.SetInstanceType("cheap", pcstest.InstanceType{VCPUs: 8, OnDemand: 1, Spot: map[string]float64{"a": 0.3, "b": 0.4, "c": 0.9}})
	m.SetInstanceType("dear", pcstest.InstanceType{VCPUs: 8, OnDemand: 2, Spot: map[string]float64{"b": 0.5}})
	m.SetInstances(
		pcstest.Instance{ID: "i-1", Group: "spot", Address: "10.0.0.1", Launched: noon.Add(-time.Hour)},
		pcstest.Instance{ID: "i-2", Group: "spot", Ended: noon.Add(-time.Minute), Reclaimed: true},
		pcstest.Instance{ID: "i-3", Group: "spot", Ended: noon},
		pcstest.Instance{ID: "i-4", Group: "login"},
	)
	types := []string{"cheap", "dear"}
	m.groups = map[string]Group{
		"spot": {Tag: m.GroupID("spot"), InstanceTypes: types, Subnets: []string{"subnet-a", "subnet-b"}, Spot: true},
		"od":   {Tag: m.GroupID("od"), InstanceTypes: types},
	}
	settings, err := awsconfig.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	m.adviser = New(settings, "aws:pcs:compute-node-group-id", func() time.Time { return m.now })
	return m
}

func (m *market) after(d time.Duration) map[string]fleet.Advice {
	m.now = m.now.Add(d)
	return m.adviser.Advise(m.t.Context(), m.groups)
}

func deny(op pcstest.Operation) pcstest.Fault {
	if op == pcstest.GetProducts {
		return pcstest.Fault{Operation: op, Reply: &pcstest.Exception{Type: pcstest.AccessDenied}}
	}
	return pcstest.Fault{Operation: op, Reply: &pcstest.Exception{Type: pcstest.Unauthorized}}
}

func TestAdviceIsForTheDearestTypeInTheGroupsZones(t *testing.T) {
	want := map[string]fleet.Advice{
		"od": {Price: 2, VCPUs: 8, InstancesAt: noon},
		"spot": {
			Price: 0.5, SpotPercent: 25, VCPUs: 8, InstancesAt: noon,
			Instances:     []fleet.Instance{{ID: "i-1", Address: "10.0.0.1", Launched: noon.Add(-time.Hour)}},
			Interruptions: []time.Time{noon.Add(-time.Minute)},
		},
	}
	if diff := cmp.Diff(want, newMarket(t).after(0)); diff != "" {
		t.Error(diff)
	}
}

func TestEachSourceHasItsOwnPeriod(t *testing.T) {
	m := newMarket(t)
	m.after(0)
	for _, step := range []struct {
		wait time.Duration
		want []pcstest.Operation
	}{
		{time.Second, nil},
		{time.Minute, []pcstest.Operation{pcstest.DescribeInstances}},
		{5 * time.Minute, []pcstest.Operation{pcstest.DescribeInstances, pcstest.DescribeSpotPrices}},
		{12 * time.Hour, []pcstest.Operation{pcstest.DescribeInstances, pcstest.DescribeSpotPrices, pcstest.GetProducts}},
	} {
		before := map[pcstest.Operation]int{}
		for op := range actions {
			before[op] = len(m.Calls(op))
		}
		m.after(step.wait)
		for op := range actions {
			if called := len(m.Calls(op)) > before[op]; called != slices.Contains(step.want, op) {
				t.Errorf("after %v more, %s called: %t", step.wait, op, called)
			}
		}
	}
}

func TestLastKnownValuesOutlastAnyFailure(t *testing.T) {
	for op, action := range actions {
		for name, fault := range map[string]pcstest.Fault{
			"denied":   deny(op),
			"down":     {Operation: op, Reply: &pcstest.Exception{Type: pcstest.InternalServer}},
			"dropped":  {Operation: op},
			"nonsense": {Operation: op, Nonsense: true},
		} {
			t.Run(fmt.Sprint(op, "/", name), func(t *testing.T) {
				m := newMarket(t)
				good := m.after(0)["spot"]
				mend := m.Inject(fault)
				got := m.after(48 * time.Hour)["spot"]
				if diff := cmp.Diff(good, got, cmpopts.IgnoreFields(got, "Problems", "InstancesAt")); diff != "" {
					t.Error(diff)
				}
				if stale := got.InstancesAt.Equal(noon); stale != (op == pcstest.DescribeInstances) {
					t.Errorf("the instances are dated %v", got.InstancesAt)
				}
				if len(got.Problems) != 1 || !strings.Contains(got.Problems[0], action) || strings.Contains(got.Problems[0], "IAM") != (name == "denied") {
					t.Errorf("problems = %q", got.Problems)
				}
				if again := m.after(time.Hour)["spot"].Problems; !slices.Equal(again, got.Problems) {
					t.Errorf("the same failure reads %q, then %q", got.Problems, again)
				}
				mend()
				if problems := m.after(longestBackoff)["spot"].Problems; problems != nil {
					t.Errorf("once mended, problems = %q", problems)
				}
			})
		}
	}
}

func TestADeniedCallBacksOff(t *testing.T) {
	m := newMarket(t)
	m.Inject(deny(pcstest.DescribeSpotPrices))
	for range 120 {
		if advice := m.after(5 * time.Second); advice["spot"].Price != 0 || advice["od"].Price != 2 || advice["od"].Problems != nil {
			t.Fatalf("advice = %+v", advice)
		}
	}
	if calls := len(m.Calls(pcstest.DescribeSpotPrices)); calls < 5 || calls > 10 {
		t.Errorf("%d calls in ten minutes", calls)
	}
}

func TestAPriceIsNeverGuessedLow(t *testing.T) {
	m := newMarket(t)
	m.Inject(deny(pcstest.DescribeSubnets))
	m.SetInstanceType("dear", pcstest.InstanceType{VCPUs: 8})
	advice := m.after(0)
	if od := advice["od"]; od.Price != 0 || len(od.Problems) != 1 || !strings.Contains(od.Problems[0], "nothing for dear") {
		t.Errorf("with one type unlisted: %+v", od)
	}
	if spot := advice["spot"]; spot.Price != 0.9 || spot.SpotPercent != 0 {
		t.Errorf("with its zones unknown: %+v", spot)
	}
}

func TestAHungServiceCostsOnlyItsOwnAnswers(t *testing.T) {
	m := newMarket(t)
	m.after(0)
	m.Inject(pcstest.Fault{Operation: pcstest.GetProducts, Hang: true})
	m.SetInstanceType("dear", pcstest.InstanceType{VCPUs: 8, Spot: map[string]float64{"b": 1.5}})
	m.now = noon.Add(12 * time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if spot := m.adviser.Advise(ctx, m.groups)["spot"]; spot.Price != 1.5 || spot.SpotPercent != 75 || len(spot.Problems) != 1 {
		t.Errorf("advice = %+v", spot)
	}
}

func TestPricingRegionStaysInThePartition(t *testing.T) {
	for region, want := range map[string]string{
		"us-west-2": "us-east-1", "sa-east-1": "us-east-1", "eu-north-1": "eu-central-1", "ap-northeast-1": "ap-south-1",
		"cn-north-1": "cn-northwest-1", "us-gov-west-1": "us-gov-west-1", "eu-isoe-west-1": "eu-isoe-west-1",
	} {
		if got := pricingRegion(region); got != want {
			t.Errorf("%s asks %s, want %s", region, got, want)
		}
	}
}

func TestOnlyAPositiveNumberIsAPrice(t *testing.T) {
	for text, want := range map[string]float64{"0.1700000000": 0.17, "0.00": 0, "": 0, "-1": 0, "NaN": 0, "Inf": 0} {
		if got := parsePrice(text); got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}
