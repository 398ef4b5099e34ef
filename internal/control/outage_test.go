package control_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/control"
)

// absentSlurm makes its second read and the ones after it take a while, and then fail with err.
type absentSlurm struct {
	control.Slurm
	takes   time.Duration
	err     error
	affects int // reads
	reads   int
}

func (s *absentSlurm) Read(ctx context.Context) (*cluster.Snapshot, error) {
	if s.reads++; s.reads > 1 && s.reads <= 1+s.affects {
		time.Sleep(s.takes)
		if s.err != nil {
			return nil, s.err
		}
	}
	return s.Slurm.Read(ctx)
}

func TestCyclesResumeSoonAfterSlurmIsBack(t *testing.T) {
	for name, slurm := range map[string]*absentSlurm{
		"one slow read": {takes: 30 * time.Second, affects: 1},
		"two timeouts":  {takes: 30 * time.Second, affects: 2, err: errors.New("timed out")},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDaemon(oneGroup(0, 2))
			slurm.Slurm, d.world.Slurm = d.world.Slurm, slurm
			d.mustRun(t, "[group.a]; max = 2", 3*time.Minute)
			if d.cycles < 15 {
				t.Errorf("%s: only %d cycles in 3 minutes", name, d.cycles)
			}
		})
	}
}

func TestReleaseOutlastsARestartOfTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(2, 4))
		d.mustRun(t, "[group.a]; min = 2; max = 4", time.Minute)
		d.world.Slurm = &absentSlurm{Slurm: d.world.Slurm, takes: 10 * time.Second, affects: 6, err: errors.New("connection reset")}
		if err := errors.Join(d.open(t, "[group.a]; min = 1; max = 4"), d.during(t, time.Hour, d.Release)); err != nil {
			t.Fatal(err)
		}
		if s := d.cluster.State(); s.Groups["a"].Floor != 1 || len(s.Reservations) > 0 {
			t.Fatalf("left %+v", s)
		}
	})
}
