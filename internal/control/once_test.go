package control_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

type slowCloud struct{ fleet.Provider }

func (c slowCloud) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	time.Sleep(10 * time.Second)
	return c.Provider.Read(ctx, names)
}

func TestOnceWaitsForTheCloudAndReadsSlurmMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 2))
		slow := &slowSlurm{Slurm: d.world.Slurm}
		d.world.Slurm, d.world.Providers[config.ProviderPCS] = slow, slowCloud{d.cluster.Cloud()}
		if err := d.open(t, "[group.a]; max = 2"); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		if err := d.Once(t.Context()); err != nil {
			t.Fatal(err)
		}
		if g := d.Report().Groups[0]; !g.Known || slow.spent == 0 || time.Since(began) != 10*time.Second {
			t.Errorf("after %v, of which Slurm took %v: %+v", time.Since(began), slow.spent, g)
		}
	})
}
