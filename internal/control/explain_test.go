package control_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/sim/demo"
)

// Over the demo's scenes, a user who has only the daemon's report, or only its
// state, misses no limit. And a job that is told that nothing holds it does start.
func TestExplanationsComeTrue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		show, err := demo.New(time.Now(), zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		options := show.Options()
		controller, err := control.New(t.Context(), show.Policy, options)
		if err != nil {
			t.Fatal(err)
		}
		world, err := options.Connect(t.Context(), show.Policy)
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithTimeout(t.Context(), 90*time.Second)
		defer stop()
		go show.Play(ctx) //nolint:errcheck // a scene that fails is missed below

		seen := map[string]int{}
		promised := map[uint32]time.Time{}
		held := func(x policy.Explanation) bool {
			return x.Standing == policy.StandingLimited || x.Standing == policy.StandingFallback || x.Standing == policy.StandingFenced
		}
		err = controller.Run(ctx, func() {
			snapshot, err := world.Slurm.Read(ctx)
			if err != nil {
				return
			}
			now := options.Now()
			for _, job := range snapshot.Pending {
				ask := func(store control.Store, daemon *policy.Plan) policy.Explanation {
					x, ok := control.Explain(show.Policy, snapshot, store, now, policy.Question{Job: job.ID, Daemon: daemon})
					if !ok || x.Why == "" || x.Remedy == "" {
						t.Fatalf("job %d: %+v", job.ID, x)
					}
					return x
				}
				both := ask(options.Store, &controller.Report().Plan)
				seen[string(both.Standing)]++
				seen[both.Cause]++
				for _, x := range []policy.Explanation{ask(options.Store, nil), ask(control.NewFileStore(t.Name()), &controller.Report().Plan)} {
					if held(both) && !held(x) {
						t.Errorf("job %d is %+v, but with less to go by, %+v", job.ID, both, x)
					}
				}
				if g := controller.Report().Group(both.Group); g != nil && g.Health == policy.BackingOff && strings.Contains(both.Why, "can be woken") {
					t.Errorf("job %d is %+v, but the daemon is backing off", job.ID, both)
				}
				if both.Standing != policy.StandingStarting && both.Standing != policy.StandingOpening {
					delete(promised, job.ID)
				} else if since, ok := promised[job.ID]; !ok {
					promised[job.ID] = now
				} else if now.Sub(since) > 2*time.Minute {
					t.Fatalf("job %d still waits, %s after it was told %+v", job.ID, now.Sub(since), both)
				}
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, scene := range []string{"raising", "fallback", "budget", "backoff", "begin-time"} {
			if seen[scene] == 0 {
				t.Errorf("no job was explained by %s", scene)
			}
		}
	})
}
