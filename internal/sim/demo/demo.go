// Package demo is a simulated cluster with users, played in fast time.
package demo

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/sim"
)

const (
	// Each beat of real time lets a stride of simulated time pass.
	beat   = 100 * time.Millisecond
	stride = 6 * time.Second
	// Users submit nothing to a queue this long, so it can't grow for ever.
	longestQueue = 100
)

// Show is the cluster, and the policy to run on it.
type Show struct {
	*sim.Cluster
	Policy *config.Policy
	log    *zap.Logger
}

// New returns the show, with its clock at start.
func New(start time.Time, log *zap.Logger) (*Show, error) {
	start = start.Truncate(time.Minute) // as a schedule is
	p, err := config.Parse("the demo's policy", []byte(policyText+schedule(start)))
	if err != nil {
		return nil, err
	}
	p.Daemon.Interval = beat // it is waited for in real time
	return &Show{Cluster: sim.New(site(start)), Policy: p, log: log}, nil
}

// Options returns the surroundings of a controller that runs on the show.
func (s *Show) Options() control.Options { return s.Cluster.Options(s.log) }

// Play moves the clock and follows the script, until ctx ends.
func (s *Show) Play(ctx context.Context) error {
	s.log.Info("demo: this cluster is simulated, and a minute passes each second")
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for at := time.Duration(0); ; at = (at + stride) % round {
		if err := s.playCues(at); err != nil {
			return err
		}
		s.Advance(stride)
		select {
		case <-beats.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Show) playCues(at time.Duration) error {
	for _, c := range script() {
		if c.at != at {
			continue
		}
		s.log.Info("demo: " + c.what)
		if err := s.play(c); err != nil {
			return fmt.Errorf("simulating that %s: %w", c.what, err)
		}
	}
	return nil
}

func (s *Show) play(c cue) error {
	if c.group != "" {
		return s.SetLaunches(c.group, c.launches)
	}
	for range min(c.jobs, longestQueue-s.State().Pending) {
		if _, err := s.Submit(c.job); err != nil {
			return err
		}
	}
	return nil
}
