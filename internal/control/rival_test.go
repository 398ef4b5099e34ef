package control_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
)

// logins runs scalerds with state folders of their own on one cluster.
type logins struct {
	*sim.Cluster
	t       *testing.T
	running []*control.Controller
}

func newLogins(t *testing.T) *logins {
	return &logins{Cluster: sim.New(sim.Spec{Groups: []sim.Group{{Name: "a", Ceiling: 6, Fixed: true}}}), t: t}
}

func (l *logins) start(dir, toml string) *control.Controller {
	c, err := control.New(l.t.Context(), parse(l.t, `[group.a]; provider = "slurm"; `+toml), control.Options{
		Connect: func(context.Context, *config.Policy) (control.World, error) {
			return control.World{Slurm: l.Slurm()}, nil
		},
		Store: control.NewFileStore(dir), Now: l.Now, Log: zap.NewNop(),
	})
	if err != nil {
		l.t.Fatal(err)
	}
	l.running = append(l.running, c)
	return c
}

func (l *logins) run(d time.Duration) {
	for end := l.Now().Add(d); l.Now().Before(end); l.Advance(5 * time.Second) {
		for _, c := range l.running {
			if _, err := c.Cycle(l.t.Context()); err != nil {
				l.t.Fatal(err)
			}
		}
	}
}

func (l *logins) expectFenced(nodes int) {
	l.t.Helper()
	if r := l.State().Reservations; len(r) != 1 || len(r[0].Nodes) != nodes {
		l.t.Fatalf("fences are %v, want one of %d nodes", r, nodes)
	}
}

func says(c *control.Controller, words string) bool {
	return slices.ContainsFunc(c.Report().Notices, func(n policy.Notice) bool {
		return n.Topic == policy.TopicRival && strings.Contains(n.Text, words)
	})
}

func TestASecondInstanceOnlyObservesUntilTheFirstIsGone(t *testing.T) {
	l := newLogins(t)
	first := l.start(t.TempDir(), "max = 2")
	l.run(time.Minute)
	dir := t.TempDir()
	second := l.start(dir, "max = 4")
	l.run(time.Minute)
	if !says(second, "only observes") || !says(first, "has renewed") {
		t.Fatalf("first: %v, second: %v", first.Report().Notices, second.Report().Notices)
	}
	l.running = l.running[:1]
	second = l.start(dir, "max = 4")
	for range 120 {
		l.run(time.Minute)
		l.expectFenced(4)
	}
	for _, taken := range second.Report().Taken {
		if taken.Kind != policy.Renew {
			t.Fatalf("the second did %+v", taken)
		}
	}
	l.running = l.running[1:]
	l.run(11 * time.Minute)
	l.expectFenced(2)
}

func TestOfTwoThatStartTogetherOneGivesWay(t *testing.T) {
	l := newLogins(t)
	a, b := l.start(t.TempDir(), "max = 2"), l.start(t.TempDir(), "max = 4")
	l.run(2 * time.Minute)
	if says(a, "only observes") == says(b, "only observes") {
		t.Fatalf("a: %v, b: %v", a.Report().Notices, b.Report().Notices)
	}
}

func TestARestartTakesItsOwnFencesAtOnceAndAfterLostStateWithinSeconds(t *testing.T) {
	l, dir := newLogins(t), t.TempDir()
	l.start(dir, "max = 2")
	l.run(time.Minute)
	l.running = nil
	l.start(dir, "max = 3")
	l.run(time.Second)
	l.expectFenced(3)
	l.running = nil
	c := l.start(t.TempDir(), "max = 4")
	l.run(35 * time.Second)
	if l.expectFenced(2); says(c, "") {
		t.Fatalf("notices: %v", c.Report().Notices)
	}
}
