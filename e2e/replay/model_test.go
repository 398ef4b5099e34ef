//go:build e2e

// Package replay_test holds simulate, and late binding, against real Slurm.
package replay_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/replay"
)

const (
	nodes, cpusPerNode = 10, 4
	boot, timeout      = 45 * time.Second, 45 * time.Second
	// startTimer is how often Slurm looks for jobs whose nodes have booted.
	startTimer = 30 * time.Second
	interval   = 5 * time.Second
	tolerance  = 0.15
)

// stream has a cold start, a reuse of warm nodes, a burst, and a second cold start.
var stream = []struct{ submit, run, cpus int }{
	{0, 25, 4}, {4, 40, 2}, {8, 30, 2}, {15, 20, 8},
	{112, 50, 4}, {115, 20, 8}, {118, 25, 4}, {121, 40, 12}, {124, 10, 1}, {128, 15, 4},
	{300, 20, 8}, {304, 10, 2}, {308, 15, 4}, {312, 10, 4},
}

func TestTheModelAgreesWithSlurm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, keys string // no keys is no scalerd
		quickStart bool
		gap        time.Duration // the mean of a delay that the model leaves out
	}{
		{"power saving", "", false, startTimer / 2},
		{"power saving, no start timer", "", true, 0},
		{"a spare", "warm = 1", false, startTimer / 2},
		{"a spare, no start timer", "warm = 1", true, 0},
		{"late binding", "binding = 'late'", false, interval}, // half to wake a node, and half to open it
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			suspendTime := time.Hour
			if c.keys == "" {
				suspendTime = timeout
			}
			r := rig.New(t, rig.Options{
				Lab: lab.Options{
					Groups:      []lab.Group{{Name: "a", Count: nodes, CPUs: cpusPerNode, Boot: lab.Boot{Delay: boot}}},
					SuspendTime: suspendTime, QuickStart: c.quickStart,
				},
				Interval: interval,
				Policy:   fmt.Sprintf("[group.a]\nprovider = 'slurm'\nmax = %d\nidle_after = %q\n%s", nodes, timeout, c.keys),
			})
			both := simulate(t, r)
			model := both.Baseline
			if c.keys != "" {
				model = both.Scalerd
				r.Start().AwaitCycles(1)
			}
			wait, billed := runOnSlurm(t, r)
			t.Logf("%s: mean wait: Slurm %.1f s, model %.1f s; billed: Slurm %.0f node-s, model %.0f node-s",
				c.name, wait, model.Wait, billed, model.Billed*3600)

			if wait < model.Wait*(1-tolerance) || wait > model.Wait*(1+tolerance)+c.gap.Seconds() {
				t.Errorf("Slurm's wait is %.2f times the model's", wait/model.Wait)
			}
			if ratio := billed / 3600 / model.Billed; math.Abs(ratio-1) > tolerance {
				t.Errorf("Slurm's node time is %.2f times the model's", ratio)
			}
		})
	}
}

func simulate(t *testing.T, r *rig.Rig) (found replay.Comparison) {
	var swf []byte
	for i, job := range stream {
		swf = fmt.Appendf(swf, "%d %d -1 %d %d -1 -1 -1\n", i+1, job.submit, job.run, job.cpus)
	}
	path := filepath.Join(r.TempDir(lab.SlurmUser), "stream.swf")
	if err := os.WriteFile(path, swf, 0o644); err != nil {
		t.Fatal(err)
	}
	out := r.Spawn("simulate", "--json", "--trace", path, "--cpus-per-node", strconv.Itoa(cpusPerNode),
		"--boot", boot.String(), "--baseline", timeout.String()).Succeed()
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		t.Fatal(err)
	}
	return found
}

// runOnSlurm submits the stream in real time. It returns the mean wait, and the
// node-seconds up to one boot after the last submission.
func runOnSlurm(t *testing.T, r *rig.Rig) (wait, billed float64) {
	starts := r.TempDir(lab.Ordinary)
	began := time.Now()
	submitted := map[uint32]time.Time{}
	for _, job := range stream {
		time.Sleep(time.Until(began.Add(time.Duration(job.submit) * time.Second)))
		size := []string{"--nodes=1", fmt.Sprint("--cpus-per-task=", job.cpus)}
		if job.cpus >= cpusPerNode {
			size = []string{fmt.Sprint("--nodes=", job.cpus/cpusPerNode), "--exclusive"}
		}
		at := time.Now()
		submitted[r.Submit(fmt.Sprintf("touch %s/$SLURM_JOB_ID; sleep %d", starts, job.run), size...)] = at
	}
	end := time.Now().Add(boot)
	for id, at := range submitted {
		r.Await(fmt.Sprint("job ", id, " to start"), func() bool {
			mark, err := os.Stat(filepath.Join(starts, fmt.Sprint(id)))
			if err == nil {
				wait += mark.ModTime().Sub(at).Seconds() / float64(len(stream))
			}
			return err == nil
		})
	}
	time.Sleep(time.Until(end))

	for _, e := range r.PowerLog() {
		left := math.Max(0, min(end.Sub(e.At), end.Sub(began)).Seconds())
		if !e.Resume {
			left = -left
		}
		billed += left
	}
	if billed == 0 {
		t.Fatal("no node was woken")
	}
	return wait, billed
}
