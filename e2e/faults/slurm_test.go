//go:build e2e

package faults

import (
	"strings"
	"testing"

	"scalerd/e2e/rig"
)

func TestSlurmRestartsInMidShrink(t *testing.T) {
	t.Parallel()
	s := beginShrink(t)
	must(t, s.WithoutController(func() {
		s.Await("a cycle to fail", func() bool { return s.daemon.Status().Cycle.Error != "" })
	}))
	awaitLog(s.Rig, s.daemon.Process, "cycles succeed again")
	s.wantFenceToStay(s.daemon)
	s.finish()
}

// The job is suspended, so its node looks idle and only squeue tells of it.
func TestCutOrEmptyOutputChangesNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(4, elastic))
	jobs := r.SubmitBatch(1)
	jobs.Await(1, "RUNNING")
	r.Run("scontrol", "suspend", "1")
	d := r.Start()
	awaitRead(d)

	const empty, cut = `exit 0`, `"$real" "$@" | head -c -20; exit`
	for _, c := range []struct{ client, arguments, fault string }{
		{"squeue", "*", empty},
		{"squeue", "*", cut},
		{"scontrol", "*nodes", empty},
		{"scontrol", "*nodes", `"$real" "$@" | sed '/^NodeName=od-4/,$d'; exit`},
		{"scontrol", "*partitions", cut},
		{"scontrol", "*reservations", empty},
		{"scontrol", "*config", `"$real" "$@" | head -n 40; exit`},
	} {
		r.Intercept(c.client, `case "$*" in `+c.arguments+`) `+c.fault+` ;; esac`)
		d.AwaitCycles(2) // the first may have begun before
		if failure := d.Status().Cycle.Error; !strings.Contains(failure, "cut short") {
			t.Errorf("%+v: the cycle's error is %q", c, failure)
		}
		r.Intercept(c.client, "")
	}
	wantUpdates(t, r, 0)
	if writes := r.SlurmWrites(); len(writes) > 0 {
		t.Errorf("scalerd wrote to Slurm: %q", writes)
	}

	r.Run("scontrol", "resume", "1")
	jobs.Finish()
	r.AwaitLimits("od", 0, 2)
}
