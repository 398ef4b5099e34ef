package demo_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/sim/demo"
)

// scene is a line that the log must show between two seconds of each round.
type scene struct {
	from, by               int
	message, group, reason string
}

var scenes = []scene{
	{0, 5, "raise_ceiling", "spot", "waiting jobs"},
	{0, 10, "power_up", "gpu", "warm is 1"},
	{0, 20, "power_down", "spot", "idle"},
	{0, 20, "lower_ceiling", "spot", "no job"},
	{14, 20, "unfence", "od", "fall back"},
	{19, 30, "power_down", "od", "returned to spot"},
	{30, 40, "held", "gpu", "per_hour"},
	{45, 50, "power_up", "lab", "warm is 3"},
	{60, 66, "power_up", "lab", "begin time"},
	{72, 90, "restore", "lab", "missed boot"},
}

func (s scene) shownBy(line observer.LoggedEntry, began time.Time) bool {
	second, fields := int(line.Time.Sub(began).Seconds()), line.ContextMap()
	return line.Message == s.message && fields["group"] == s.group && strings.Contains(fmt.Sprint(fields["reason"]), s.reason) &&
		second >= s.from && second < s.by
}

func TestEachRoundShowsEveryFeatureInTime(t *testing.T) {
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

		for round := range 17 { // more than a simulated day
			began := time.Now()
			time.Sleep(90 * time.Second) // in the bubble, this takes no time
			lines := logs.TakeAll()
			for _, scene := range scenes {
				if !slices.ContainsFunc(lines, func(line observer.LoggedEntry) bool { return scene.shownBy(line, began) }) {
					t.Errorf("round %d lacks %+v", round, scene)
				}
			}
			for _, line := range lines {
				if line.Level > zap.InfoLevel && line.Message != string(policy.TopicLaunchFailures) {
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
