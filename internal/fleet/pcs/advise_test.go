package pcs_test

import (
	"testing"

	"scalerd/internal/fleet/pcs/pcstest"
)

func TestAdviceFollowsWhatEachGroupLaunches(t *testing.T) {
	c := research()
	c.Groups[1].InstanceTypes, c.Groups[1].Zones = []string{"hpc"}, []string{"b"}
	server, p := connect(t, c)
	server.SetInstanceType("hpc", pcstest.InstanceType{VCPUs: 96, OnDemand: 4, Spot: map[string]float64{"a": 3, "b": 1}})
	server.SetInstances(pcstest.Instance{ID: "i-1", Group: "od"})
	odID := server.GroupID("od")
	names := []string{odID, "spot", "missing"}
	read(t, p, names...)
	if calls := server.Calls(pcstest.DescribeInstances); len(calls) > 0 {
		t.Fatal("a read called EC2")
	}

	advice := p.Advise(t.Context(), names)
	if od := advice[odID]; od.Price != 0.17 || od.SpotPercent != 0 || od.VCPUs != 4 || len(od.Instances) != 1 || od.Problems != nil {
		t.Errorf("od: %+v", od)
	}
	if spot := advice["spot"]; spot.Price != 1 || spot.SpotPercent != 25 || spot.VCPUs != 96 || spot.Instances != nil || spot.Problems != nil {
		t.Errorf("spot: %+v", spot)
	}
	if len(advice) != 2 {
		t.Errorf("advice = %+v", advice)
	}
}
