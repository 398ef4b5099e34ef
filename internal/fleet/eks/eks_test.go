package eks_test

import (
	"slices"
	"strings"
	"testing"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/fleet/eks"
	"scalerd/internal/fleet/eks/ekstest"
	"scalerd/internal/fleet/fleettest"
	"scalerd/internal/fleet/standin"
)

var upToEight = fleet.Limits{Ceiling: 8}

func start(t *testing.T, g asgtest.Group) (fleettest.Driver, *ekstest.Server) {
	g.Name, g.Limits = "cpu", upToEight
	cloud := ekstest.Start(t, asgtest.Options{Groups: []asgtest.Group{g}})
	standin.Setenv(t, cloud.Env)
	p, err := eks.New(t.Context(), config.EKS{Cluster: ekstest.Cluster})
	if err != nil {
		t.Fatal(err)
	}
	return fleettest.Driver{T: t, Provider: p, Group: "cpu"}, cloud
}

func TestAStaleSizeInEKSEndsNoInstance(t *testing.T) {
	d, cloud := start(t, asgtest.Group{Size: 1})
	cloud.Scaling.Edit(ekstest.Under("cpu"), func(g *asgtest.Group) { g.Size = 3 })
	d.Await(func(g fleet.Group) bool { return g.Live() == 3 })
	if g := d.Set(fleet.Limits{Ceiling: 12}, 3); g.Size != 3 || len(cloud.Scaling.Victims()) > 0 {
		t.Errorf("got %+v, and EKS ended %v", g, cloud.Scaling.Victims())
	}
}

func TestGrowsBackToTheSizeThatEKSStillHas(t *testing.T) {
	d, _ := start(t, asgtest.Group{Size: 2})
	d.Must(d.Terminate(d.Read().Instances[0].ID))
	if g := d.Set(upToEight, 2); g.Live() != 2 {
		t.Errorf("got %+v", g)
	}
}

func TestADegradedGroupGrows(t *testing.T) {
	d, cloud := start(t, asgtest.Group{})
	cloud.Degrade("cpu", "AsgInstanceLaunchFailures")
	if g := d.Set(upToEight, 2); !slices.ContainsFunc(g.Warnings, func(w string) bool { return strings.Contains(w, "AsgInstanceLaunchFailures") }) {
		t.Errorf("warnings: %q", g.Warnings)
	}
}

func TestLaunchesAreCalledOffAtOnce(t *testing.T) {
	d, cloud := start(t, asgtest.Group{Shortage: "InsufficientInstanceCapacity"})
	d.Must(d.Send(d.Change(upToEight, 3)))
	d.Await(func(g fleet.Group) bool { return g.Status == fleet.Ready && len(g.Failures) > 0 })
	defer cloud.Hold()()
	d.Must(d.Send(d.Change(upToEight, 0)))
	if g := d.Read(); g.Size != 0 || g.Status != fleet.Ready {
		t.Errorf("got %+v", g)
	}
}

func TestNoInstanceEndsDuringAnUpdate(t *testing.T) {
	d, cloud := start(t, asgtest.Group{Size: 2})
	defer cloud.Hold()()
	d.Must(d.Send(d.Change(fleet.Limits{Ceiling: 12}, 2)))
	d.Refused(d.Terminate(d.Read().Instances[0].ID), fleet.Conflict)
}

func TestProtectionReachesTheAutoScalingGroup(t *testing.T) {
	d, _ := start(t, asgtest.Group{Size: 2, Zones: 2})
	u := d.Change(upToEight, 2)
	u.Protect = d.Read().Exposed != ""
	d.Must(d.Send(u))
	if exposed := d.Read().Exposed; !u.Protect || exposed != "" {
		t.Errorf("exposed before: %t; after: %q", u.Protect, exposed)
	}
}

func TestTheSpotStrategyIsLeftToEKS(t *testing.T) {
	d, _ := start(t, asgtest.Group{Strategy: "price-capacity-optimized"})
	if g := d.Read(); !g.Spot || g.Strategy != "" {
		t.Errorf("got %+v", g)
	}
	u := d.Change(upToEight, 0)
	u.Strategy = "lowest-price"
	d.Refused(d.Send(u), fleet.Invalid)
}
