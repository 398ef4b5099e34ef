//go:build e2e

// Package faults breaks what the scalerd binary depends on, on real Slurm.
package faults

import (
	"slices"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
)

const (
	shrinkFence = "scalerd-od-shrink"

	// steady leaves a group of 4 as it is, and elastic takes it to 2 as soon as it can.
	steady  = "[group.od]\nmax = 4\n"
	elastic = steady + "base_max = 2\nidle_after = '2s'\nshrink_after = '2s'\n"
)

// group is the harshest PCS with one group, od, that has room for 4 nodes.
func group(ceiling int, policy string) rig.Options {
	return rig.Options{
		Lab:      lab.Options{Groups: []lab.Group{{Name: "od", Count: ceiling, Capacity: 4}}, QuickStart: true},
		Policy:   policy,
		Unknowns: rig.Harshest(),
	}
}

func awaitRead(d *rig.Daemon) {
	d.AwaitGroup("od", "to be read", func(policy.GroupPlan) bool { return true })
}

func awaitLog(r *rig.Rig, p *rig.Process, text string) {
	r.Await("the log to say "+text, func() bool { return strings.Contains(p.Log(), text) })
}

// shrink is a daemon whose update from 4 nodes to 2 goes on until finish is called.
type shrink struct {
	*rig.Rig
	t       *testing.T
	daemon  *rig.Daemon
	jobs    *rig.Batch // submitted meanwhile, so only the fence keeps them off the nodes that go
	release func()
}

func beginShrink(t *testing.T, faults ...pcstest.Fault) *shrink {
	t.Helper()
	s := &shrink{Rig: rig.New(t, group(4, elastic)), t: t}
	for _, fault := range faults {
		s.PCS.Inject(fault)
	}
	s.begin()
	return s
}

func (s *shrink) begin() {
	s.t.Helper()
	s.release = s.PCS.HoldUpdates()
	s.daemon = s.Start()
	s.Await("an update", func() bool { return len(s.Updates()) > 0 })
	s.jobs = s.SubmitBatch(2)
}

// wantFenceToStay gives a daemon some cycles in which to lift the fence too soon.
func (s *shrink) wantFenceToStay(d *rig.Daemon) {
	s.t.Helper()
	d.AwaitCycles(4)
	if !slices.Contains(s.Fences(), shrinkFence) || s.jobs.Count("PENDING") != 2 {
		s.t.Fatalf("in the middle of a shrink the fences are %v, and the jobs %+v", s.Fences(), s.jobs.Jobs())
	}
}

// finish lets the update end, and wants the fence lifted and both jobs run.
func (s *shrink) finish() {
	s.t.Helper()
	s.release()
	s.AwaitLimits("od", 0, 2)
	s.jobs.Finish()
	s.AwaitFences()
	wantUpdates(s.t, s.Rig, 1)
}

func wantUpdates(t *testing.T, r *rig.Rig, n int) {
	t.Helper()
	if updates := r.Updates(); len(updates) != n {
		t.Fatalf("%d updates were started, want %d", len(updates), n)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
