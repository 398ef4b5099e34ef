package asg_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg"
	"scalerd/internal/fleet/asg/asgtest"
)

const terminate = "TerminateInstanceInAutoScalingGroup"

var upToEight = fleet.Limits{Ceiling: 8}

type fixture struct {
	*testing.T
	*asg.Provider
	cloud *asgtest.Server
}

func start(t *testing.T, o asgtest.Options) fixture {
	cloud := asgtest.Start(t, o)
	cloud.Setenv()
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	p, err := asg.New(t.Context(), config.ASG{})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, p, cloud}
}

// one starts a group named cpu.
func one(t *testing.T, g asgtest.Group) fixture {
	g.Name = "cpu"
	return start(t, asgtest.Options{Groups: []asgtest.Group{g}})
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) read() fleet.Group {
	f.Helper()
	read, err := f.Read(f.Context(), []string{"cpu"})
	f.must(err)
	return read.Groups["cpu"]
}

func (f fixture) await(condition func(fleet.Group) bool) fleet.Group {
	f.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if g := f.read(); condition(g) {
			return g
		} else if time.Now().After(deadline) {
			f.Fatalf("the group stays at %+v", g)
		}
	}
}

func (f fixture) resize(from, to int) error {
	return f.Update(f.Context(), fleet.Update{Group: "cpu", From: upToEight, To: upToEight, Resize: &fleet.Resize{From: from, To: to}})
}

func TestLaunchedInstancesGetTheirIdentities(t *testing.T) {
	f := one(t, asgtest.Group{Limits: upToEight})
	f.must(f.resize(0, 2))
	g := f.await(func(g fleet.Group) bool { return len(g.Instances) == 2 && g.Instances[1].Address != "" })
	if i := g.Instances[0]; i.Address != "10.0.0.1" || i.Names[0] != "ip-10-0-0-1.ec2.internal" || i.Launched.IsZero() || len(g.Warnings) > 0 {
		t.Errorf("got %+v", g)
	}
	others := func() int {
		return f.cloud.Calls("DescribeInstances") + f.cloud.Calls("DescribePolicies") + f.cloud.Calls("DescribeScalingActivities")
	}
	before := others()
	if f.read(); others() != before {
		t.Error("a read of a steady group made more than one call")
	}
}

func TestReadsManyGroupsInPages(t *testing.T) {
	o, names := asgtest.Options{PageSize: 7}, []string{"missing", "heavy"}
	for i := range 60 {
		names = append(names, fmt.Sprint("g", i))
		o.Groups = append(o.Groups, asgtest.Group{Name: names[i+2], Limits: fleet.Limits{Ceiling: i}})
	}
	o.Groups = append(o.Groups, asgtest.Group{Name: "heavy", Weighted: true})
	f := start(t, o)
	read, err := f.Read(t.Context(), names)
	f.must(err)
	for i, name := range names[2:] {
		if g := read.Groups[name]; g.Err != nil || g.Ceiling != i {
			t.Errorf("%s: %+v", name, g)
		}
	}
	if missing, heavy := read.Groups["missing"].Err, read.Groups["heavy"].Err; fleet.FaultOf(missing) != fleet.NotFound || fleet.FaultOf(heavy) != fleet.Unsupported {
		t.Errorf("missing: %v; heavy: %v", missing, heavy)
	}
}

func TestNeverLeavesTheServiceToPickAVictim(t *testing.T) {
	f := one(t, asgtest.Group{Limits: upToEight, Size: 3})
	for what, err := range map[string]error{
		"a size under the instances": f.resize(3, 2),
		"a size that has changed":    f.resize(2, 4),
		"a ceiling under the size":   f.Update(t.Context(), fleet.Update{Group: "cpu", From: upToEight, To: fleet.Limits{Ceiling: 2}}),
	} {
		if fleet.FaultOf(err) != fleet.Changed {
			t.Errorf("%s: %v", what, err)
		}
	}
	if n := f.cloud.Calls("UpdateAutoScalingGroup"); n > 0 {
		t.Errorf("%d updates were sent", n)
	}
}

func TestProtectionKeepsRebalancingOffOtherInstances(t *testing.T) {
	for _, protect := range []bool{false, true} {
		f := one(t, asgtest.Group{Limits: fleet.Limits{Ceiling: 60}, Size: 60, Zones: 2})
		g := f.read()
		if protect {
			f.must(f.Update(t.Context(), fleet.Update{Group: "cpu", From: g.Limits, To: g.Limits, Protect: true}))
		}
		if exposed := f.read().Exposed; (exposed == "") != protect {
			t.Errorf("protect %t: exposed is %q", protect, exposed)
		}
		f.must(f.Terminate(t.Context(), "cpu", g.Instances[0].ID))
		f.must(f.Terminate(t.Context(), "cpu", g.Instances[2].ID))
		f.await(func(g fleet.Group) bool { return len(g.Instances) == 58 })
		if victims := f.cloud.Victims(); (len(victims) == 0) != protect {
			t.Errorf("protect %t: the service ended %v", protect, victims)
		}
	}
}

func TestARepeatedTerminateLowersTheSizeOnce(t *testing.T) {
	f := start(t, asgtest.Options{Delay: time.Hour, Groups: []asgtest.Group{
		{Name: "cpu", Limits: upToEight, Size: 3}, {Name: "other", Limits: upToEight, Size: 1},
	}})
	id := f.read().Instances[1].ID
	f.cloud.Inject(asgtest.Fault{Action: terminate, Times: 1, CarryOut: true})
	if err := f.Terminate(t.Context(), "cpu", id); err == nil || fleet.FaultOf(err) != "" {
		t.Fatalf("a lost reply gave %v", err)
	}
	f.must(f.Terminate(t.Context(), "cpu", id))
	f.must(f.Terminate(t.Context(), "cpu", f.cloud.Instances("other")[0].ID))
	if g := f.read(); g.Size != 2 || !g.Instances[1].Ending || f.cloud.Calls(terminate) != 1 {
		t.Errorf("after %d calls: %+v", f.cloud.Calls(terminate), g)
	}
}

func TestAnInstanceAtTheFloorIsReplaced(t *testing.T) {
	f := one(t, asgtest.Group{Limits: fleet.Limits{Floor: 1, Ceiling: 2}, Size: 1})
	id := f.read().Instances[0].ID
	f.must(f.Terminate(t.Context(), "cpu", id))
	f.await(func(g fleet.Group) bool { return g.Size == 1 && len(g.Instances) == 1 && g.Instances[0].ID != id })
}

func TestFailedLaunchesAreReportedAndCalledOff(t *testing.T) {
	f := one(t, asgtest.Group{Limits: upToEight, Size: 1, Shortage: "There is no Spot capacity available"})
	f.must(f.resize(1, 3))
	if g := f.await(func(g fleet.Group) bool { return len(g.Failures) > 0 }); g.Failures[0].Cause != "There is no Spot capacity available" || g.Failures[0].At.IsZero() {
		t.Errorf("got %+v", g.Failures)
	}
	f.must(f.resize(3, 1))
	if g := f.read(); g.Size != 1 || g.Live() != 1 {
		t.Errorf("got %+v", g)
	}
}

func TestWarnings(t *testing.T) {
	f := one(t, asgtest.Group{Limits: upToEight, Size: 1, Policies: []string{"cpu-50"}, Suspended: []string{"Launch"}})
	f.cloud.Inject(asgtest.Fault{Action: "DescribeInstances", Code: "UnauthorizedOperation"})
	g := f.read()
	for _, want := range []string{`scaling policy "cpu-50"`, "Launch process is suspended", "UnauthorizedOperation"} {
		if !slices.ContainsFunc(g.Warnings, func(w string) bool { return strings.Contains(w, want) }) {
			t.Errorf("%q lacks %q", g.Warnings, want)
		}
	}
	if g.Err != nil || g.Live() != 1 {
		t.Errorf("got %+v", g)
	}
}

func TestSpotStrategyAndPrices(t *testing.T) {
	f := start(t, asgtest.Options{Groups: []asgtest.Group{{Name: "cpu", Limits: upToEight, Strategy: "lowest-price"}, {Name: "od", Limits: upToEight}}})
	u := fleet.Update{Group: "cpu", From: upToEight, To: upToEight, Strategy: "capacity-optimized"}
	f.must(f.Update(t.Context(), u))
	if g := f.read(); !g.Spot || g.Strategy != u.Strategy {
		t.Errorf("got %+v", g)
	}
	if u.Group = "od"; fleet.FaultOf(f.Update(t.Context(), u)) != fleet.Invalid {
		t.Error("an On-Demand group took a strategy")
	}
	_, err := f.Read(t.Context(), []string{"od"})
	f.must(err)
	if a := f.Advise(t.Context(), []string{"cpu", "od"}); a["cpu"].Price != 0.068 || a["od"].Price != 0.17 || a["od"].VCPUs != 4 {
		t.Errorf("got %+v", a)
	}
}

func TestRefusalsHaveTheirKinds(t *testing.T) {
	f := one(t, asgtest.Group{Limits: upToEight})
	for code, want := range map[string]fleet.Fault{
		"AccessDenied": fleet.Denied, "Throttling": fleet.Throttled, "ScalingActivityInProgress": fleet.Conflict, "InternalFailure": "",
	} {
		f.cloud.Inject(asgtest.Fault{Action: "UpdateAutoScalingGroup", Code: code, Times: 1})
		if err := f.resize(0, 1); err == nil || fleet.FaultOf(err) != want {
			t.Errorf("%s gave %v", code, err)
		}
	}
	f.cloud.Inject(asgtest.Fault{Action: "DescribeAutoScalingGroups", Code: "InternalFailure"})
	if err := f.resize(0, 1); fleet.FaultOf(err) != fleet.Unsent {
		t.Errorf("a failed read before the write gave %v", err)
	}
}
