//go:build e2e

// Package commands tests plan and release on real Slurm, when parts are broken.
package commands

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
)

const capped = "[group.cap]\nprovider = 'slurm'\nmax = 1\n"

func newRig(t *testing.T, policy string) *rig.Rig {
	return rig.New(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "cap", Count: 2}, {Name: "od", Count: 3}}},
		Policy: policy,
	})
}

func wantMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		t.Errorf("no match for %q in:\n%s", pattern, text)
	}
}

func TestPlanBesideTheDaemonShowsTheRestWhenAGroupIsUnreadable(t *testing.T) {
	t.Parallel()
	r := newRig(t, capped+"[group.od]\nmax = 3\n[group.gone]\nmax = 2\n")
	r.Start()
	r.AwaitFences("scalerd-cap-max")
	r.Submit("true", "--hold")

	plan := r.Spawn("plan").Succeed()
	wantMatch(t, plan, `^cap +on +0-1 +0 +0 +0 +1 +0 `)
	wantMatch(t, plan, `^od +on +0-3 .* 0 +3 +\S+ +-$`)
	wantMatch(t, plan, `^gone .* \? +\? `)
	wantMatch(t, plan, `^  gone +cloud_unavailable +\S`)
	wantMatch(t, plan, `^  1 job +held +\S`)
}

func TestReleaseWithoutAPolicyKeepsOnlyAFenceThatAnUpdateNeeds(t *testing.T) {
	t.Parallel()
	r := newRig(t, capped+"[group.od]\nbase_max = 2\nmax = 3\nshrink_after = '1s'\n")
	r.Run("scontrol", "create", "reservation", "reservationname=course", "users=root", "nodes=cap-1", "starttime=now+1day", "duration=60")
	endUpdate := r.PCS.HoldUpdates()
	d := r.Start()
	r.Await("a lowering update", func() bool { return len(r.PCS.Calls(pcstest.UpdateGroup)) > 0 })
	r.AwaitFences("scalerd-cap-max", "scalerd-od-shrink")
	d.Signal(syscall.SIGTERM)
	d.Succeed()

	r.SetPolicy("[group.od")
	release := r.Spawn("release")
	if _, status := release.Wait(); status != 1 || !slices.Equal(r.Fences(), []string{"scalerd-od-shrink"}) {
		t.Errorf("during the update: status %d, fences %v", status, r.Fences())
	}
	wantMatch(t, release.Log(), `scalerd-od-shrink stays`)

	endUpdate()
	if err := os.Remove(filepath.Join(r.StateDir, "state.json")); err != nil {
		t.Fatal(err)
	}
	release = r.Spawn("release")
	release.Succeed()
	if fences := r.Fences(); len(fences) > 0 {
		t.Errorf("without the state, %v are left", fences)
	}
	wantMatch(t, release.Log(), `WARN .*whether a lowering update is in flight`)
	wantMatch(t, r.Run("scontrol", "show", "reservations"), `ReservationName=course`)
}
