package policy_test

import (
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/policy"
)

func failedOnce(t *testing.T) *world {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4`).nodes("a", 4)
	w.submit(1, 1, "a")
	w.fail("a-1", noCapacity).expect("fence a-backoff a-[1-4]")
	w.slurm.Pending = nil
	return w
}

func TestAHeterogeneousJobProbesWithAllItsNodes(t *testing.T) {
	w := failedOnce(t)
	w.submit(1, 1, "a")
	w.submit(1, 2, "a")
	w.slurm.Pending[0].HetID, w.slurm.Pending[1].HetID = 2, 2
	w.submit(1, 1, "a")
	w.after(3 * time.Minute).expect("unfence a-backoff a-4")
}

func TestAFailureThatNothingHasTriedAgainIsForgotten(t *testing.T) {
	w := failedOnce(t).idleCycles(30)
	if h := w.group("a").Health; h != policy.Probing {
		t.Fatalf("health after 30m = %s", h)
	}
	if w.idleCycles(4); len(w.slurm.Reservations)+len(w.plan.Notices) > 0 {
		t.Fatalf("fences %v, notices %v", w.slurm.Reservations, w.plan.Notices)
	}
}

func TestOneBatchOfMissedBootsDoesNotTripTheBreaker(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 8`).nodes("a", 8)
	w.submit(1, 6, "a")
	for range 5 {
		w.after(time.Second).fail("a-1", noCapacity).cycle()
		w.after(w.group("a").BackoffUntil.Sub(w.now)).cycle()
	}
	w.booting("a-[1-6]").cycle()
	for _, node := range []string{"a-1", "a-2", "a-3", "a-4", "a-5", "a-6"} {
		w.after(5*time.Second).fail(node, cluster.MissedBootReason).cycle()
	}
	if h := w.group("a").Health; h != policy.BackingOff {
		t.Fatalf("health = %s", h)
	}
}

func TestNodesThatComeUpUnhealthyTripTheBreaker(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 64; warm = 1`).nodes("a", 64)
	for range 120 {
		w.after(time.Minute).cycle()
		w.cycle()
		fresh := w.slurm.States.Booting
		w.move(fresh, &w.slurm.States.Up)
		w.slurm.States.Drained = w.slurm.States.Drained.Union(fresh)
		for n := range fresh.All() {
			w.slurm.Nodes[n].Reason = "pcs-healthcheck: gpu"
		}
	}
	if paid := w.slurm.States.Up.Len(); paid != 5 || w.group("a").Health != policy.Tripped {
		t.Fatalf("%d nodes were booted for one spare", paid)
	}
}

func TestNodesAreReadyForARecurringJob(t *testing.T) {
	w := newWorld(t, `[group.a]; provider = "slurm"; max = 4`).nodes("a", 4)
	w.submit(1, 1, "a")
	job := &w.slurm.Pending[0]
	job.Reason, job.Restarts, job.Eligible = "BeginTime", 3, w.now.Add(time.Hour)
	w.expect().after(55 * time.Minute).expect("power_up a-1")
}
