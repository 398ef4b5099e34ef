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

// trim is the update that deletes the hosts that are vacant now.
func trim(d fleettest.Driver) fleet.Update {
	g := d.Read()
	u := d.Change(g.Limits, 0)
	u.Hosts = g.Vacant
	return u
}

func TestOnlyScaleOutLosesItsEmptyHostsDownToTheFloor(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ONLY_SCALE_OUT", Max: 8}, 5)
	if g := d.Set(fleet.Limits{Floor: 20, Ceiling: 32}, 0); len(g.Vacant) > 0 {
		t.Errorf("the floor's hosts are offered: %v", g.Vacant)
	}
	for _, step := range []struct{ floor, hosts int }{{12, 3}, {0, 2}} {
		d.Set(fleet.Limits{Floor: step.floor, Ceiling: 32}, 0)
		d.Refused(d.Send(d.Change(fleet.Limits{Floor: step.floor, Ceiling: 4 * step.hosts}, 0)), fleet.Changed)
		d.Must(d.Send(trim(d)))
		d.Await(func(g fleet.Group) bool { return g.Status == fleet.Ready && len(g.Vacant) == 0 })
		wantHosts(t, cloud, step.hosts)
	}
	d.Set(fleet.Limits{Ceiling: 8}, 0)
	if slices.Contains(cloud.Actions(), "compute.nodeGroups.addNodes") {
		t.Error("hosts were added by hand")
	}
}

func TestAHostThatIsNoLongerVacantStays(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ONLY_SCALE_OUT", Max: 8, Hosts: 3}, 0)
	u := trim(d)
	d.Must(cloud.CreateVM("cpu", "cpu-1"))
	d.Refused(d.Send(u), fleet.Changed)
}

func TestAFailedDeletionShows(t *testing.T) {
	d, cloud := start(t, gcetest.Group{Mode: "ONLY_SCALE_OUT", Max: 8, Hosts: 3}, 0)
	cloud.FailNext("INTERNAL_ERROR")
	d.Must(d.Send(trim(d)))
	if g := d.Await(func(g fleet.Group) bool { return g.Status == fleet.Failed }); len(g.Vacant) != 3 {
		t.Errorf("got %+v", g)
	}
}
