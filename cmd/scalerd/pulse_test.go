package main

import (
	"testing"
	"testing/synctest"
	"time"

	"scalerd/internal/config"
)

func every(interval time.Duration) *config.Policy {
	return &config.Policy{Daemon: config.Daemon{Interval: interval}, Slurm: config.Slurm{Timeout: 30 * time.Second}}
}

func TestPulseStopsOnlyWhenACycleIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pulse
		after := func(d time.Duration, wantAlive bool, why string) {
			t.Helper()
			time.Sleep(d)
			if err := p.alive(); (err == nil) != wantAlive {
				t.Errorf("%s: alive() = %v", why, err)
			}
		}
		p.expect(every(time.Hour))
		after(69*time.Minute, true, "a long interval and slow calls")
		after(2*time.Minute, false, "no first cycle")
		p.beat()
		after(0, true, "a cycle ended")

		p.expect(every(time.Second))
		after(time.Hour, true, "the wait began under the old interval")
		p.beat()
		after(11*time.Minute, false, "the short interval counts from the next cycle")

		p.beat()
		p.expect(every(time.Hour))
		after(time.Hour, true, "a longer interval counts at once")
	})
}
