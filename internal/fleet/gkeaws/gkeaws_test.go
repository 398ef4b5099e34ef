package gkeaws_test

import (
	"strings"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/fleettest"
	"scalerd/internal/fleet/gkeaws"
	"scalerd/internal/fleet/gkeaws/gkeawstest"
	"scalerd/internal/fleet/standin"
)

func start(t *testing.T, pool gkeawstest.Pool) fleettest.Driver {
	pool.Name, pool.Limits = "cpu", fleet.Limits{Floor: 2, Ceiling: 8}
	standin.Setenv(t, gkeawstest.Start(t, time.Millisecond, pool).Env)
	p, err := gkeaws.New(t.Context(), config.GKEAWS{Project: gkeawstest.Project, Location: gkeawstest.Location, Cluster: gkeawstest.Cluster})
	d := fleettest.Driver{T: t, Provider: p, Group: "cpu"}
	d.Must(err)
	return d
}

func TestARefusedEmptyPoolIsNotAskedForAgain(t *testing.T) {
	d, empty := start(t, gkeawstest.Pool{LeastFloor: 1}), fleet.Limits{Ceiling: 8}
	d.Refused(d.Send(d.Change(d.Read().Range.Fit(empty), 0)), fleet.Invalid)
	if g := d.Set(d.Read().Range.Fit(empty), 0); g.Floor != 1 {
		t.Errorf("got %+v", g)
	}
}

func TestADegradedPoolGrowsAndWarns(t *testing.T) {
	d := start(t, gkeawstest.Pool{Errors: []string{"no capacity"}})
	warnings := strings.Join(d.Set(fleet.Limits{Floor: 4, Ceiling: 50}, 0).Warnings, "\n")
	if !strings.Contains(warnings, "2027-03-17") || !strings.Contains(warnings, "no capacity") {
		t.Errorf("warnings: %s", warnings)
	}
	d.Refused(d.Send(d.Change(fleet.Limits{Floor: 4, Ceiling: 51}, 0)), fleet.Invalid)
}
