package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"scalerd/internal/control"
)

// notify tells systemd of a change, and does nothing outside a unit. A lost
// message needs no handling here: systemd's timeouts deal with it.
func notify(states ...string) {
	_, _ = systemd.SdNotify(false, strings.Join(states, "\n"))
}

// statusLine is the line that `systemctl status` shows.
func statusLine(text string) string {
	return "STATUS=" + oneLine(text)
}

func summarize(r *control.Report) string {
	if r.Cycle.Error != "" {
		return "the last cycle failed: " + r.Cycle.Error
	}
	var busy, idle, booting, needed int
	for _, g := range r.Groups {
		busy += g.Busy
		idle += g.Idle
		booting += g.Booting
		needed += g.Needed
	}
	text := fmt.Sprintf("%s: %d busy, %d idle, %d booting, %d needed", counted(len(r.Groups), "group"), busy, idle, booting, needed)
	if r.Reload.Error != "" {
		text += "; on the last good policy, because " + r.Reload.Error
	}
	return text
}

// feedWatchdog covers the time between cycles, which may be longer than the
// unit's WatchdogSec. It stops feeding while cycles are overdue.
func feedWatchdog(ctx context.Context, alive func() error) {
	limit, _ := systemd.SdWatchdogEnabled(false)
	if limit == 0 {
		return
	}
	for tick := time.Tick(limit / 3); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if alive() == nil {
				notify(systemd.SdNotifyWatchdog)
			}
		}
	}
}
