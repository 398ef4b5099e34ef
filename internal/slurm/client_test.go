package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/hostlist"
)

func script(t *testing.T, body string) programs {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "squeue"), []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	return programs{dir: dir, timeout: time.Minute, maxOutput: 1 << 16}
}

func TestTheCallersEnvironmentCannotChangeTheOutput(t *testing.T) {
	for _, name := range []string{"SQUEUE_FORMAT", "SQUEUE_FORMAT2", "SQUEUE_STATES", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "leaked")
	}
	t.Setenv("SLURM_CONF", "/site/slurm.conf")
	out, err := script(t, "env").run(t.Context(), jobsCall(fixtureMark))
	if err != nil || strings.Contains(out, "leaked") || !strings.Contains(out, "SLURM_CONF=/site/slurm.conf") {
		t.Errorf("got %v, with the environment:\n%s", err, out)
	}
}

func TestACallThatHangsEndsAtItsDeadline(t *testing.T) {
	p := script(t, "echo half; sleep 600")
	p.timeout = 50 * time.Millisecond
	if out, err := p.run(t.Context(), jobsCall(fixtureMark)); out != "" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestFailuresOfAClient(t *testing.T) {
	for body, want := range map[string]string{
		"echo 'squeue: error: Invalid job format specification: ExcNodes' >&2": "<nil>",
		"echo 'squeue: error: Invalid job format specification: Feature' >&2":  "specification: Feature",
		"echo 'Unable to contact slurm controller' >&2; exit 1":                "Unable to contact",
		"echo 'Invalid user id'; exit 1":                                       ErrDenied.Error(),
		"echo half; kill -KILL $$":                                             "killed",
		"yes":                                                                  "more than 65536 bytes",
	} {
		if _, err := script(t, body).run(t.Context(), jobsCall(fixtureMark)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
	if _, err := New(t.TempDir(), time.Minute).Read(t.Context()); !errors.Is(err, ErrNoClient) {
		t.Errorf("without clients: %v", err)
	}
}

func TestErrorsNameNoUserJobOrToken(t *testing.T) {
	t.Setenv("SLURM_JWT", "alice-is-root")
	for _, body := range []string{"echo JobId=7 UserId=alice; kill -KILL $$", `echo "error: bad token $SLURM_JWT" >&2`} {
		if _, err := script(t, body).run(t.Context(), jobsCall(fixtureMark)); err == nil || strings.Contains(err.Error(), "alice") {
			t.Errorf("%s: got %v", body, err)
		}
	}
	r := load(t, "24.11")
	r.errors["starttime=now"] = fmt.Errorf("scontrol update jobid=4711: %w for job 4711, 4700_3", ErrDenied)
	if err := r.client().Expedite(t.Context(), []uint32{4711}); !errors.Is(err, ErrDenied) || strings.Contains(err.Error(), "47") {
		t.Errorf("got %v", err)
	}
	r.edit(t, "reservations", "=repair", "=alice")
	r.edit(t, "reservations", "State=INACTIVE", "State=NEW")
	if _, err := r.client().Read(t.Context()); err == nil || strings.Contains(err.Error(), "alice") {
		t.Errorf("got %v", err)
	}
}

func TestUnsafeWritesAreNeverSent(t *testing.T) {
	r := load(t, "24.11")
	c, ctx, until := r.client(), t.Context(), time.Now()
	for i, err := range []error{
		c.Command(ctx, "power_down_force", []string{"c-1"}),
		c.Command(ctx, cluster.PowerDown, []string{"all"}),
		c.Command(ctx, cluster.PowerDown, []string{"c-[1-9]"}),
		c.Command(ctx, cluster.PowerDown, []string{"/nodes"}),
		c.CreateFence(ctx, "repair", []string{"c-1"}, until),
		c.UpdateFence(ctx, "scalerd-c-max", nil, until),
		c.LiftFence(ctx, "repair"),
	} {
		if err == nil {
			t.Errorf("write %d was accepted", i)
		}
	}
	if len(r.calls) > 0 {
		t.Errorf("sent %v", r.calls)
	}
}

func TestExpediteGoesOnPastJobsThatHaveStartedOrGone(t *testing.T) {
	for answer, fails := range map[refusal]bool{
		"Job is no longer pending execution for job 7": false,
		"Invalid job id specified for job 7":           false,
		"Unable to contact slurm controller":           true,
	} {
		r := load(t, "24.11")
		r.errors["starttime=now"] = answer
		if err := r.client().Expedite(t.Context(), []uint32{7, 8}); (err != nil) != fails || !fails && len(r.calls) != 2 {
			t.Errorf("%s: got %v after %v", answer, err, r.calls)
		}
	}
}

func TestAFenceTooLongForOneArgumentIsChangedInParts(t *testing.T) {
	nodes := []string{"c-8"}
	for i := range 20000 {
		nodes = append(nodes, fmt.Sprintf("rack%d-gpu", i))
	}
	r := load(t, "24.11")
	if err := r.client().UpdateFence(t.Context(), "scalerd-c-shrink", nodes, time.Now()); err != nil {
		t.Fatal(err)
	}
	changes := map[string][]string{}
	for _, c := range r.calls[2:] {
		key, hosts, _ := strings.Cut(c.args[len(c.args)-1], "=")
		names, err := hostlist.Expand(hosts)
		if err != nil || len(hosts) > maxArgument {
			t.Fatalf("an argument of %d bytes: %v", len(hosts), err)
		}
		changes[key] = append(changes[key], names...)
	}
	if len(changes) != 2 || !slices.Equal(changes["nodes+"], nodes) || !slices.Equal(changes["nodes-"], []string{"c-10"}) {
		t.Errorf("added %d nodes and removed %v", len(changes["nodes+"]), changes["nodes-"])
	}
}
