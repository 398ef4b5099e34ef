package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const budgeted = minimal + "[budget]\nper_hour = 120\n"

func outcome(p *Policy, err error) string {
	if err != nil {
		return "error"
	}
	return fmt.Sprintf("max %d, cap %g", p.Groups[0].Max, p.Budget.PerHour)
}

func withMax(n int) string { return strings.Replace(budgeted, "64", fmt.Sprint(n), 1) }

func TestWhatCountsAsASave(t *testing.T) {
	type phase struct {
		sighting
		lasts  time.Duration
		signal bool
	}
	saved := func(text string) phase { return phase{sighting: sighting{text: text}, lasts: 1500 * time.Millisecond} }
	briefly := func(text string) phase { return phase{sighting: sighting{text: text}, lasts: time.Second} }
	held := func(text string, lasts time.Duration) phase {
		return phase{sighting: sighting{text: text, writing: true}, lasts: lasts}
	}
	hangup := func(p phase) phase { p.signal = true; return p }
	for _, c := range []struct {
		name   string
		phases []phase
		want   []string
	}{
		{"an edit", []phase{briefly(withMax(6))}, []string{"max 6, cap 120"}},
		{"the same text again", []phase{held("", time.Second), saved(budgeted)}, nil},
		{"a signal", []phase{hangup(saved(budgeted))}, []string{"max 64, cap 120"}},
		{"an error is told once, and recovery", []phase{saved("x"), saved("x"), saved(budgeted)}, []string{"error", "max 64, cap 120"}},
		{"a signal on a bad file", []phase{saved(""), hangup(saved(""))}, []string{"error", "error"}},
		{"a slow writer", []phase{hangup(held(minimal, 9*time.Second)), saved(withMax(8))}, []string{"max 8, cap 120"}},
		{"a stuck writer", []phase{held(minimal, time.Minute)}, []string{"error"}},
		{"a script that appends", []phase{briefly(""), briefly(withMax(80)[:len(minimal)]), saved(withMax(80))}, []string{"max 80, cap 120"}},
		{"cut inside max", []phase{saved(strings.TrimSuffix(minimal, "4\n"))}, []string{"error"}},
		{"cut inside the cap", []phase{saved(strings.TrimSuffix(budgeted, "0\n"))}, []string{"error"}},
		{"the budget removed", []phase{saved(minimal)}, []string{"max 64, cap 0"}},
		{"no last line break", []phase{saved(strings.TrimSpace(minimal))}, []string{"max 64, cap 0"}},
	} {
		var got []string
		s := saves{path: "/etc/scalerd/p.toml", running: mustParse(t, budgeted), changed: func(p *Policy, err error) {
			got = append(got, outcome(p, err))
		}}
		now := time.Unix(0, 0)
		for _, p := range append([]phase{saved(budgeted)}, c.phases...) {
			s.asked = s.asked || p.signal
			for end := now.Add(p.lasts); now.Before(end); {
				now = now.Add(min(s.consider(p.sighting, now), end.Sub(now)))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
