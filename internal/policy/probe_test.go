package policy_test

import (
	"testing"
	"time"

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
