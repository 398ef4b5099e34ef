package control_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/control"
)

// unevenSlurm takes from one second to one and a half, and five times as long
// once a minute, when it reads the details.
type unevenSlurm struct {
	control.Slurm
	reads    int
	detailed time.Time
	spent    time.Duration
}

func (s *unevenSlurm) Read(ctx context.Context) (*cluster.Snapshot, error) {
	snapshot, err := s.Slurm.Read(ctx)
	if err != nil {
		return nil, err
	}
	s.reads++
	took := time.Second + time.Duration(s.reads*7%6)*100*time.Millisecond
	if snapshot.Detailed = time.Since(s.detailed) >= time.Minute; snapshot.Detailed {
		s.detailed, took = time.Now(), 5*took
	}
	s.spent += took
	time.Sleep(took)
	return snapshot, nil
}

func TestReadsOfUnevenLengthAlsoTakeATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 2))
		uneven := &unevenSlurm{Slurm: d.world.Slurm}
		d.world.Slurm = uneven
		d.mustRun(t, "[group.a]; max = 2", 2*time.Hour)
		if share := uneven.spent.Hours() / 2; share < 0.09 || share > 0.103 {
			t.Fatalf("read Slurm for %.3f of the time", share)
		}
	})
}
