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
	// round is the simulated time after which the users start over.
	round = 20 * time.Minute
	// Users submit nothing to a queue this long, so it can't grow for ever.
	longestQueue = 100
)

const policyText = `
[pcs]
cluster = "demo"

[defaults]
idle_after = "1m"
shrink_after = "3m"

[group.cpu]
base_max = 2
max = 12

[group.bigmem]
min = 1
base_max = 2
max = 6

[group.lab]
provider = "slurm"
base_max = 1
max = 3
`

// wave is jobs that arrive together, at some time in each round.
type wave struct {
	at   time.Duration
	jobs int
	job  sim.Job
	what string
}

func waves() []wave {
	return []wave{
		{time.Minute, 16, sim.Job{Partition: "cpu", CPUs: 8, Run: 3 * time.Minute}, "half a node each"},
		{8 * time.Minute, 1, sim.Job{Partition: "bigmem", Nodes: 4, Exclusive: true, Run: 2 * time.Minute}, "four whole nodes"},
		{13 * time.Minute, 5, sim.Job{Partition: "lab", Exclusive: true, Run: time.Minute}, "a whole node each"},
	}
}

// Show is the cluster, and the policy to run on it.
type Show struct {
	*sim.Cluster
	Policy *config.Policy
	log    *zap.Logger
}

// New returns the show, with its clock at start.
func New(start time.Time, log *zap.Logger) (*Show, error) {
	p, err := config.Parse("the demo's policy", []byte(policyText))
	if err != nil {
		return nil, err
	}
	p.Daemon.Interval = beat // it is waited for in real time
	group := func(g sim.Group) sim.Group {
		g.CPUs, g.Boot, g.Partitions = 16, time.Minute, []string{g.Name}
		return g
	}
	c := sim.New(sim.Spec{Start: start, UpdateTime: time.Minute, Groups: []sim.Group{
		group(sim.Group{Name: "cpu", Ceiling: 2}),
		group(sim.Group{Name: "bigmem", Floor: 1, Ceiling: 2}),
		group(sim.Group{Name: "lab", Ceiling: 4, Fixed: true}),
	}})
	return &Show{Cluster: c, Policy: p, log: log}, nil
}

// Options returns the surroundings of a controller that runs on the show.
func (s *Show) Options() control.Options { return s.Cluster.Options(s.log) }

// Play moves the clock and submits the users' jobs, until ctx ends.
func (s *Show) Play(ctx context.Context) error {
	s.log.Info("demo: this cluster is simulated, and a minute passes each second")
	beats := time.NewTicker(beat)
	defer beats.Stop()
	for at := time.Duration(0); ; at = (at + stride) % round {
		if err := s.submit(at); err != nil {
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

func (s *Show) submit(at time.Duration) error {
	for _, w := range waves() {
		if w.at != at || s.State().Pending >= longestQueue {
			continue
		}
		s.log.Info("demo: users submit jobs", zap.String("partition", w.job.Partition), zap.Int("jobs", w.jobs), zap.String("size", w.what))
		for range w.jobs {
			if _, err := s.Submit(w.job); err != nil {
				return fmt.Errorf("submitting to the simulated partition %s: %w", w.job.Partition, err)
			}
		}
	}
	return nil
}
