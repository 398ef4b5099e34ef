//go:build e2e

// Package scaling tests the scalerd binary on real Slurm and the PCS stand-in.
package scaling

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
	maxFence    = "scalerd-od-max"

	// elastic grows from 2 nodes to 4, and returns as soon as it can.
	elastic = "[group.od]\nbase_max = 2\nmax = 4\nidle_after = '2s'\nshrink_after = '2s'\n"
)

// group is the harshest PCS with one group, od, that has room for 4 nodes.
func group(ceiling int, policy string) rig.Options {
	return rig.Options{
		Lab:      lab.Options{Groups: []lab.Group{{Name: "od", Count: ceiling, Capacity: 4}}, QuickStart: true},
		Policy:   policy,
		Unknowns: rig.Harshest(),
	}
}

// slowStart is for scenarios in which the controller restarts while nodes boot.
func slowStart(o rig.Options) rig.Options {
	o.Lab.QuickStart = false
	return o
}

func awaitRead(d *rig.Daemon) {
	d.AwaitGroup("od", "to be read", func(policy.GroupPlan) bool { return true })
}

func awaitAllOff(d *rig.Daemon, ceiling int) {
	d.AwaitGroup("od", "to be off", func(g policy.GroupPlan) bool {
		return g.Ceiling == ceiling && g.Off > 0 && g.Busy+g.Idle+g.Booting+g.Stopping+g.Unavailable == 0
	})
}

func awaitUp(r *rig.Rig, nodes ...string) {
	for _, node := range nodes {
		r.Await(node+" to be up", func() bool { return !strings.Contains(r.NodeState(node), "POWER") })
	}
}

func awaitUpdateCall(r *rig.Rig) {
	r.Await("an update", func() bool { return len(r.PCS.Calls(pcstest.UpdateGroup)) > 0 })
}

func wantUpdates(t *testing.T, r *rig.Rig, n int) {
	t.Helper()
	if updates := r.Updates(); len(updates) != n {
		t.Fatalf("%d updates were started, want %d", len(updates), n)
	}
}

func wantFences(t *testing.T, r *rig.Rig, names ...string) {
	t.Helper()
	if fences := r.Fences(); !slices.Equal(fences, names) {
		t.Fatalf("the fences are %v, want %v", fences, names)
	}
}

func wantNoSlurmWrite(t *testing.T, r *rig.Rig) {
	t.Helper()
	if writes := r.SlurmWrites(); len(writes) > 0 {
		t.Fatalf("scalerd wrote to Slurm: %q", writes)
	}
}

func suspended(r *rig.Rig, node string) bool {
	return slices.ContainsFunc(r.PowerLog(), func(e lab.PowerEvent) bool { return e.Node == node && !e.Resume })
}
