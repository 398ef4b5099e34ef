package demo_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/control"
	"scalerd/internal/sim/demo"
)

func TestEveryTwentySecondsShowEachGroupGrowAndShrink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		show, err := demo.New(time.Now(), zap.New(core))
		if err != nil {
			t.Fatal(err)
		}
		controller, err := control.New(t.Context(), show.Policy, show.Options())
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var parts errgroup.Group
		parts.Go(func() error { return show.Play(ctx) })
		parts.Go(func() error { return controller.Run(ctx, func() {}) })

		for round := range 10 {
			time.Sleep(20 * time.Second) // in the bubble, this takes no time
			for _, group := range []string{"cpu", "bigmem", "lab"} {
				for _, action := range []string{"raise_ceiling", "power_down", "lower_ceiling"} {
					if logs.FilterMessage(action).FilterField(zap.String("group", group)).Len() == 0 {
						t.Errorf("round %d has no %s of %s", round, action, group)
					}
				}
			}
			for _, line := range logs.TakeAll() {
				if line.Level > zap.InfoLevel {
					t.Errorf("round %d: %s %v", round, line.Message, line.ContextMap())
				}
			}
			if state := show.State(); state.Pending+state.Running > 0 {
				t.Errorf("round %d leaves jobs behind: %+v", round, state)
			}
		}
		stop()
		if err := parts.Wait(); err != nil {
			t.Error(err)
		}
	})
}
