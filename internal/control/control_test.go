package control_test

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// daemon is a running controller. Inside a synctest bubble its cluster keeps
// pace with the bubble's clock.
type daemon struct {
	*control.Controller
	cluster *sim.Cluster
	world   control.World
	logs    *observer.ObservedLogs
	cycles  int
}

func parse(t *testing.T, toml string) *config.Policy {
	t.Helper()
	p, err := config.Parse("test.toml", []byte("[pcs]\ncluster = \"lab\"\n"+strings.ReplaceAll(toml, "; ", "\n")))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newDaemon(spec sim.Spec) *daemon {
	c := sim.New(spec)
	return &daemon{cluster: c, world: control.World{
		Slurm: c.Slurm(), Providers: map[config.Provider]fleet.Provider{config.ProviderPCS: c.Cloud()},
	}}
}

func (d *daemon) open(t *testing.T, toml string) (err error) {
	core, logs := observer.New(zap.InfoLevel)
	d.logs = logs
	d.Controller, err = control.New(t.Context(), parse(t, toml), control.Options{
		Connect: func(context.Context, *config.Policy) (control.World, error) { return d.world, nil },
		Store:   d.cluster.Store(), Now: d.cluster.Now, Log: zap.New(core),
	})
	return err
}

// during calls do, with the cluster's clock running, until it returns or the time is up.
func (d *daemon) during(t *testing.T, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	done := make(chan error)
	go func() { done <- do(ctx) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case err := <-done:
			return err
		case <-tick:
			d.cluster.Advance(time.Second)
		}
	}
}

func (d *daemon) run(t *testing.T, limit time.Duration) error {
	return d.during(t, limit, func(ctx context.Context) error { return d.Run(ctx, func() { d.cycles++ }) })
}

func (d *daemon) mustRun(t *testing.T, toml string, limit time.Duration) {
	t.Helper()
	if err := errors.Join(d.open(t, toml), d.run(t, limit)); err != nil {
		t.Fatal(err)
	}
}

func oneGroup(floor, ceiling int) sim.Spec {
	return sim.Spec{Groups: []sim.Group{{Name: "a", Floor: floor, Ceiling: ceiling}}}
}

func TestTheLogHasALineForEachDecisionAndIsOtherwiseSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 2))
		d.mustRun(t, "[group.a]; max = 4", time.Hour)
		lines := d.logs.All()
		if len(lines) != 1 || lines[0].Message != "raise_ceiling" || lines[0].ContextMap()["reason"] != "ceiling 2 to 4: base_max is 4" {
			t.Fatalf("log = %v", lines)
		}
	})
}

type hungCloud struct{ fleet.Provider }

func (hungCloud) Read(ctx context.Context, _ []string) (fleet.Fleet, error) {
	<-ctx.Done()
	return fleet.Fleet{}, ctx.Err()
}

func TestAHungCloudDelaysNoCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 4))
		d.world.Providers[config.ProviderPCS] = hungCloud{}
		d.mustRun(t, "[group.a]; max = 2", 21*time.Second)
		if fences := d.cluster.State().Reservations; d.cycles < 5 || len(fences) != 1 {
			t.Fatalf("%d cycles, fences %v", d.cycles, fences)
		}
	})
}

type slowSlurm struct {
	control.Slurm
	err   error
	spent time.Duration
}

func (s *slowSlurm) Read(ctx context.Context) (*cluster.Snapshot, error) {
	time.Sleep(2 * time.Second)
	s.spent += 2 * time.Second
	if s.err != nil {
		return nil, s.err
	}
	return s.Slurm.Read(ctx)
}

func TestASlowSlurmIsReadForATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 2))
		slow := &slowSlurm{Slurm: d.world.Slurm}
		d.world.Slurm = slow
		d.mustRun(t, "[group.a]; max = 2", time.Hour)
		if share := slow.spent.Hours(); share < 0.09 || share > 0.102 {
			t.Fatalf("read Slurm for %.3f of the time", share)
		}
	})
}

func TestFailedCyclesFeedTheWatchdogAndAreLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 2))
		d.world.Slurm = &slowSlurm{Slurm: d.world.Slurm, err: errors.New("no controller")}
		d.mustRun(t, "[group.a]; max = 4", 5*time.Minute)
		if r := d.Report(); d.cycles < 10 || d.logs.Len() != 1 || !strings.Contains(r.Cycle.Error, "no controller") {
			t.Fatalf("%d cycles, log %v, report %+v", d.cycles, d.logs.All(), r.Cycle)
		}
		if got := d.cluster.State().Groups["a"].Ceiling; got != 2 {
			t.Fatalf("ceiling moved to %d with Slurm unread", got)
		}
	})
}

func TestAPolicyThatCannotFitNeitherStartsNorReplacesOneThatDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := oneGroup(0, 2)
		spec.NodeLimit = 8
		d := newDaemon(spec)
		err := errors.Join(d.open(t, "[group.a]; max = 9"), d.run(t, time.Minute))
		if _, unfit := errors.AsType[*control.UnfitError](err); !unfit {
			t.Fatalf("Run = %v", err)
		}
		d.mustRun(t, "[group.a]; max = 2", time.Minute)
		d.Reload(t.Context(), parse(t, "[group.a]; max = 9"), nil)
		if err := d.run(t, time.Minute); err != nil {
			t.Fatal(err)
		}
		if r := d.Report(); r.Groups[0].Max != 2 || !strings.Contains(r.Reload.Error, "base_max") {
			t.Fatalf("max %d, reload %+v", r.Groups[0].Max, r.Reload)
		}
	})
}

func TestReleaseWaitsForALoweringUpdateAndReturnsTheFloor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(2, 6))
		d.mustRun(t, "[group.a]; min = 2; max = 4", time.Minute)
		if lowering, err := control.LoweringGroups(d.cluster.Store()); err != nil || len(lowering) != 1 {
			t.Fatalf("lowering = %v, %v", lowering, err)
		}
		d.cluster.Intercept(func(call sim.Call) sim.Fault {
			if s := d.cluster.State(); s.Groups["a"].Ceiling == 6 && !s.Groups["a"].Nodes[0].Fenced {
				t.Errorf("at %s the fence is gone before the update's end", call)
			}
			return sim.Fault{}
		})
		if err := errors.Join(d.open(t, "[group.a]; min = 1; max = 4"), d.during(t, time.Hour, d.Release)); err != nil {
			t.Fatal(err)
		}
		if s := d.cluster.State(); s.Groups["a"].Limits != (fleet.Limits{Floor: 1, Ceiling: 4}) || len(s.Reservations) > 0 {
			t.Fatalf("left %+v", s)
		}
	})
}

func TestAShrinkThatCannotBeWrittenDownIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDaemon(oneGroup(0, 4))
		d.cluster.Intercept(func(call sim.Call) sim.Fault {
			if call == sim.SaveState {
				return sim.Fault{Err: errors.New("no space left on device")}
			}
			return sim.Fault{}
		})
		d.mustRun(t, "[group.a]; max = 2", 10*time.Minute)
		if got := d.cluster.State().Groups["a"].Ceiling; got != 4 || d.Report().Errors.State == 0 {
			t.Fatalf("ceiling %d, errors %+v", got, d.Report().Errors)
		}
	})
}

func TestTheStateFolderHasOneWriter(t *testing.T) {
	dir := t.TempDir() + "/state"
	var got []bool
	for range 2 {
		lock, err := control.Lock(dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = lock.Close() })
		locked, _ := lock.TryLock()
		got = append(got, locked)
	}
	if !got[0] || got[1] {
		t.Fatalf("locks taken: %v", got)
	}
	store := control.NewFileStore(dir)
	if _, err := store.Load(); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("Load = %v", err)
	}
	if err := store.Save([]byte("kept")); err != nil {
		t.Fatal(err)
	}
	if text, err := store.Load(); string(text) != "kept" {
		t.Fatalf("Load = %q, %v", text, err)
	}
}
