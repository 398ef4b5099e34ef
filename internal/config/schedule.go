package config

import (
	"slices"
	"sort"
	"time"
)

// Schedule is one [[group.NAME.schedule]] window.
type Schedule struct {
	Label    string // such as "mon-fri 08:00-18:00"
	Days     Days
	Dates    []DateRange // none is every date
	From, To TimeOfDay   // a To before From is on the next day
	Timezone *time.Location

	// An override that is nil or zero leaves the group's value.
	Min, Max, Warm *int
	IdleAfter      time.Duration
	Mode           Mode
}

// At returns the group as its windows make it at a moment, and the label of the
// last window in force, if any. Later windows win. A window that raises min or
// warm does so lead early, so that the nodes are ready when it opens.
func (g *Group) At(now time.Time, lead time.Duration) (effective Group, window string) {
	effective, window = g.inForce(now.Unix())
	for i := range g.Schedules {
		w := &g.Schedules[i]
		if lead <= 0 || w.Min == nil && w.Warm == nil {
			continue
		}
		opens, soon := w.opensBetween(now.Unix(), now.Add(lead).Unix())
		if !soon {
			continue
		}
		// All windows are asked, since a later one, such as a holiday, may undo this one.
		then, _ := g.inForce(opens)
		if then.Mode.acts() && (then.Min > effective.Min || then.Warm > effective.Warm) {
			effective.Min, effective.Warm = max(effective.Min, then.Min), max(effective.Warm, then.Warm)
			effective.Max = max(effective.Max, effective.Min, effective.Warm)
			window = w.Label
		}
	}
	effective.BaseMax = min(max(g.BaseMax, effective.Min), effective.Max)
	return effective, window
}

func (g *Group) inForce(unix int64) (effective Group, window string) {
	effective = *g
	for i := range g.Schedules {
		if w := &g.Schedules[i]; w.isOpen(unix) {
			w.override(&effective, g.Mode)
			window = w.Label
		}
	}
	effective.Warm = min(effective.Warm, effective.Max)
	return effective, window
}

func (s *Schedule) override(g *Group, own Mode) {
	if s.Max != nil {
		g.Max, g.Min = *s.Max, min(g.Min, *s.Max)
	}
	if s.Min != nil {
		g.Min, g.Max = *s.Min, max(g.Max, *s.Min)
	}
	if s.Warm != nil {
		g.Warm, g.Max = *s.Warm, max(g.Max, *s.Warm)
	}
	if s.IdleAfter != 0 {
		g.IdleAfter = s.IdleAfter
	}
	switch {
	case s.Mode == "":
	case s.Mode == ModeOff || own.acts():
		g.Mode = s.Mode
	default: // a window never hands back a group that a person has taken from scalerd
		g.Mode = own
	}
}

func (m Mode) acts() bool { return m != ModeObserve && m != ModeOff }

// wall reads the window's clock, in seconds since its 1970-01-01 00:00. While
// the end of daylight saving repeats an hour this clock stands still, so that
// no window opens or closes twice.
func (s *Schedule) wall(unix int64) int64 {
	t := time.Unix(unix, 0).In(s.Timezone)
	_, offset := t.Zone()
	wall := unix + int64(offset)
	if changed, _ := t.ZoneBounds(); unix-changed.Unix() < secondsPerDay {
		_, before := changed.Add(-time.Second).Zone()
		wall = max(wall, changed.Unix()-1+int64(before))
	}
	return wall
}

// instant returns the Unix time at which the window's clock first reaches wall.
func (s *Schedule) instant(wall int64) int64 {
	if guess := wall - (s.wall(wall) - wall); s.wall(guess) == wall && s.wall(guess-1) < wall {
		return guess
	}
	earliest := wall - secondsPerDay
	return earliest + int64(sort.Search(2*secondsPerDay, func(i int) bool { return s.wall(earliest+int64(i)) >= wall }))
}

// span returns the wall times at which a window that opens on a date does so, and closes.
func (s *Schedule) span(d Date) (opens, closes int64) {
	opens, closes = d.midnight()+int64(s.From), d.midnight()+int64(s.To)
	if s.To < s.From {
		closes += secondsPerDay
	}
	return opens, closes
}

// latest returns the date of the last From at or before a wall time.
func (s *Schedule) latest(wall int64) Date { return dateOf(wall - int64(s.From)) }

func (s *Schedule) isOpen(unix int64) bool {
	wall := s.wall(unix)
	date := s.latest(wall)
	_, closes := s.span(date)
	return wall < closes && s.opensOn(date)
}

// opensBetween returns the first opening after one Unix time and by another.
func (s *Schedule) opensBetween(after, by int64) (unix int64, found bool) {
	last := s.latest(s.wall(by))
	for date := s.latest(s.wall(after)) + 1; date <= last; date++ {
		if s.opensOn(date) {
			opens, _ := s.span(date)
			return s.instant(opens), true
		}
	}
	return 0, false
}

func (s *Schedule) opensOn(d Date) bool {
	return s.Days.has(d.weekday()) &&
		(len(s.Dates) == 0 || slices.ContainsFunc(s.Dates, func(r DateRange) bool { return r.First <= d && d <= r.Last }))
}

func (s *Schedule) everOpens() bool {
	for _, r := range s.Dates {
		for d := r.First; d <= r.Last; d++ {
			if s.Days.has(d.weekday()) {
				return true
			}
		}
	}
	return len(s.Dates) == 0
}

func (s *Schedule) describe() string {
	label := s.Days.String()
	if len(s.Dates) > 0 {
		dates := s.Dates[0].String()
		if len(s.Dates) > 1 {
			dates += ",…"
		}
		if s.Days == everyDay {
			label = dates
		} else {
			label += " " + dates
		}
	}
	if s.From != 0 || s.To != endOfDay {
		label += " " + s.From.String() + "-" + s.To.String()
	}
	return label
}
