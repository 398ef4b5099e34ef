//go:build e2e

package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

func TestAReloadTakesTheGroupAwayInMidShrink(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{
		"removed": "[group.other]\nprovider = 'slurm'\nmax = 1",
		"renamed": "[group.other]\nprovider = 'slurm'\nnodes = 'od-[1-4]'\nmax = 4",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := beginShrink(t)
			s.SetPolicy(policy)
			awaitLog(s.Rig, s.daemon.Process, "policy reloaded")
			s.wantFenceToStay(s.daemon)
			s.finish()
		})
	}
}

func TestAFullDiskStopsAShrinkButNotARaise(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(3, "[group.od]\nmax = 3"))
	must(t, syscall.Mount("tmpfs", r.StateDir, "tmpfs", 0, fmt.Sprintf("size=64k,mode=755,uid=%d", lab.SlurmUser.UID)))
	t.Cleanup(func() { must(t, syscall.Unmount(r.StateDir, syscall.MNT_DETACH)) })
	ballast := filepath.Join(r.StateDir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	d := r.Start()
	if notice := d.AwaitNotice(policy.TopicState); !strings.Contains(notice, "no space left") {
		t.Errorf("the notice is %q", notice)
	}
	r.SetPolicy(steady)
	r.AwaitLimits("od", 0, 4)

	r.SetPolicy(elastic)
	awaitLog(r, d.Process, "not sent, because the state can't be saved")
	wantUpdates(t, r, 1)
	must(t, os.Remove(ballast))
	r.AwaitLimits("od", 0, 2)
}

func TestTheStateIsCorruptedInMidShrink(t *testing.T) {
	t.Parallel()
	s := beginShrink(t)
	s.daemon.Kill()
	const half = `{"version":1,"memory":{"gro`
	for _, name := range []string{"state.json", "state.previous.json"} {
		must(t, os.WriteFile(filepath.Join(s.StateDir, name), []byte(half), 0o644))
	}
	d := s.Start()
	if notice := d.AwaitNotice(policy.TopicState); !strings.Contains(notice, "corrupt") {
		t.Errorf("the notice is %q", notice)
	}
	if kept, err := os.ReadFile(filepath.Join(s.StateDir, "state.corrupt.json")); string(kept) != half {
		t.Errorf("kept %q, %v", kept, err)
	}
	s.wantFenceToStay(d)
	s.release()
	s.AwaitLimits("od", 0, 2)
	s.Run("scontrol", "delete", "reservationname="+shrinkFence) // it would stay five minutes, for a forgotten request
	s.finish()
}

func TestANewerStateIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	s := beginShrink(t)
	s.daemon.Kill()
	path := filepath.Join(s.StateDir, "state.json")
	state, err := os.ReadFile(path)
	must(t, err)
	const newer = `{"version":999,"memory":[]}`
	must(t, os.WriteFile(path, []byte(newer), 0o644))

	refused := s.Spawn("run", "--listen", "127.0.0.1:0")
	if _, status := refused.Wait(); status != 1 || !strings.Contains(refused.Log(), "written by a newer scalerd") {
		t.Errorf("scalerd ended with status %d", status)
	}
	if kept, err := os.ReadFile(path); string(kept) != newer {
		t.Errorf("the state is now %q, %v", kept, err)
	}
	must(t, os.WriteFile(path, state, 0o644))
	s.wantFenceToStay(s.Start())
	s.finish()
}
