package gce_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/fleettest"
	"scalerd/internal/fleet/gce"
	"scalerd/internal/fleet/gce/gcetest"
	"scalerd/internal/fleet/standin"
)

// start has four VMs fit on a host, and creates some.
func start(t *testing.T, g gcetest.Group, vms int) (fleettest.Driver, *gcetest.Server) {
	g.Name, g.VMsPerHost = "cpu", 4
	cloud := gcetest.Start(t, time.Millisecond, g)
	standin.Setenv(t, cloud.Env)
	p, err := gce.New(t.Context(), config.GCE{Project: gcetest.Project, Zone: gcetest.Zone},
		[]config.Group{{Name: "cpu", ProviderKeys: config.ProviderKeys{NodesPerHost: 4}}})
	d := fleettest.Driver{T: t, Provider: p, Group: "cpu"}
	d.Must(err)
	for i := range vms {
		d.Must(cloud.CreateVM("cpu", fmt.Sprint("cpu-", i+1)))
	}
	t.Cleanup(func() {
		if lost := cloud.Lost(); len(lost) > 0 {
			t.Errorf("%v ended with their hosts", lost)
		}
	})
	return d, cloud
}

func wantHosts(t *testing.T, cloud *gcetest.Server, want int) {
	t.Helper()
	if got := cloud.Group("cpu").Hosts; got != want {
		t.Errorf("%d hosts, want %d", got, want)
	}
}

func TestWithoutTheAutoscalerOnlyEmptyHostsAreDeleted(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Hosts: 5}, 5)
	g := d.Read()
	if g.Limits != (fleet.Limits{Floor: 20, Ceiling: 400}) || g.Range.Fit(fleet.Limits{}) != (fleet.Limits{Floor: 8, Ceiling: 400}) {
		t.Fatalf("got %+v", g)
	}
	d.Refused(d.Send(d.Change(fleet.Limits{Floor: 4, Ceiling: 400}, 0)), fleet.Changed)
	d.Set(fleet.Limits{Floor: 8, Ceiling: 400}, 0)
	wantHosts(t, cloud, 2)
}

func TestAVMThatCameSinceThePlanKeepsItsHost(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Hosts: 1}, 0)
	u := d.Change(fleet.Limits{Ceiling: 400}, 0)
	d.Must(cloud.CreateVM("cpu", "cpu-1"))
	d.Refused(d.Send(u), fleet.Changed)
}

func TestLimitsAreWholeHostsUpToAHundred(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ON", Max: 2}, 0)
	for _, to := range []fleet.Limits{{Ceiling: 404}, {Floor: 3, Ceiling: 8}, {}} {
		d.Refused(d.Send(d.Change(to, 0)), fleet.Invalid)
	}
	d.Set(fleet.Limits{Floor: 400, Ceiling: 400}, 0)
	wantHosts(t, cloud, 100)
}

func TestOnlyScaleOutKeepsItsHostsUntilTheCeilingFalls(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ONLY_SCALE_OUT", Max: 8}, 5)
	d.Set(fleet.Limits{Floor: 20, Ceiling: 32}, 0)
	if fit := d.Read().Range.Fit(fleet.Limits{Ceiling: 12}); fit != (fleet.Limits{Ceiling: 20}) {
		t.Errorf("the ceiling may fall under the floor that Google still keeps: %+v", fit)
	}
	d.Set(fleet.Limits{Ceiling: 32}, 0)
	wantHosts(t, cloud, 5)
	d.Refused(d.Send(d.Change(fleet.Limits{Ceiling: 4}, 0)), fleet.Changed)
	d.Set(fleet.Limits{Ceiling: 12}, 0)
	wantHosts(t, cloud, 3)
	if slices.Contains(cloud.Actions(), "compute.nodeGroups.addNodes") {
		t.Error("hosts were added by hand")
	}
}

func TestAFailedDeletionLeavesTheCeiling(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ONLY_SCALE_OUT", Max: 8, Hosts: 3}, 0)
	cloud.FailNext("INTERNAL_ERROR")
	d.Must(d.Send(d.Change(fleet.Limits{Ceiling: 4}, 0)))
	if g := d.Read(); g.Status != fleet.Failed || g.Ceiling != 32 {
		t.Errorf("got %+v", g)
	}
}
