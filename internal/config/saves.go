package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// How long the file must stay as it is before it is believed.
const (
	settle = 200 * time.Millisecond
	// settleInDoubt is for what a script that appends piece by piece could have left.
	settleInDoubt = 1400 * time.Millisecond
	// patience is how long a writer may hold the file open before that is reported.
	patience = 10 * time.Second
)

// sighting is the file as one read found it.
type sighting struct {
	text    string
	err     error
	writing bool // a program has written to it, and still has it open
}

func (s sighting) same(t sighting) bool {
	return s.text == t.text && s.writing == t.writing && fmt.Sprint(s.err) == fmt.Sprint(t.err)
}

// saves decides when a series of sightings amounts to a finished save.
type saves struct {
	path    string
	changed func(*Policy, error)
	asked   bool // by a signal, which is answered even if nothing has changed

	running     *Policy
	runningText string // empty until the file is first seen to be valid
	failing     bool

	seen     sighting
	since    time.Time
	answered bool
}

// consider takes a sighting, calls changed if it is time to, and returns how
// soon it wants the next.
func (s *saves) consider(seen sighting, now time.Time) time.Duration {
	if s.since.IsZero() || !seen.same(s.seen) {
		s.seen, s.since, s.answered = seen, now, false
	}
	if s.answered && !s.asked {
		return pollEvery
	}
	policy, wait, err := s.judge(seen)
	// The file that the caller loaded is known at once, so that its next save is measured against it.
	if err == nil && s.runningText == "" && samePolicy(policy, s.running) {
		s.runningText = seen.text
	}
	if left := wait - now.Sub(s.since); left > 0 {
		return left
	}
	news := err != nil || s.asked || s.failing || seen.text != s.runningText
	s.answered, s.asked, s.failing = true, false, err != nil
	if err == nil {
		s.running, s.runningText = policy, seen.text
	}
	if news {
		s.changed(policy, err)
	}
	return pollEvery
}

// judge returns what a sighting means if it lasts for wait.
func (s *saves) judge(seen sighting) (policy *Policy, wait time.Duration, err error) {
	if seen.writing {
		return nil, patience, fileError(s.path, "a program has written to the file and not closed it; let it finish, or save the file again")
	}
	if seen.err != nil {
		return nil, settleInDoubt, seen.err
	}
	policy, err = Parse(s.path, []byte(seen.text))
	switch {
	case err != nil:
		return nil, settleInDoubt, err
	case seen.text == s.runningText:
		return policy, settle, nil
	}
	shortened := strings.HasPrefix(s.runningText, seen.text) || policy.lacksPartOf(s.running)
	if shortened && endsInsideLine(seen.text, s.runningText) {
		return nil, settleInDoubt, &Error{File: s.path, Problems: []Problem{{
			Line:    strings.Count(seen.text, "\n") + 1,
			Message: "the file seems to be cut off in this line; save it again in full, with a line break at its end",
		}}}
	}
	if shortened || strings.Count(seen.text, "=") < strings.Count(s.runningText, "=") {
		return policy, settleInDoubt, nil
	}
	return policy, settle, nil
}

// endsInsideLine reports whether text stops part of the way through a line of
// a whole file, as "max = 6" does of "max = 64".
func endsInsideLine(text, whole string) bool {
	last := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	if last == "" || !strings.HasSuffix(whole, "\n") {
		return false
	}
	inside := false
	for line := range strings.Lines(whole) {
		rest, found := strings.CutPrefix(strings.TrimSpace(line), last)
		if found && rest == "" {
			return false
		}
		inside = inside || found
	}
	return inside
}

// lacksPartOf reports whether a group, a pool or a cap has gone.
func (p *Policy) lacksPartOf(old *Policy) bool {
	gone := func(g Group) bool {
		return !slices.ContainsFunc(p.Groups, func(kept Group) bool { return kept.Name == g.Name })
	}
	return slices.ContainsFunc(old.Groups, gone) || len(p.Pools) < len(old.Pools) ||
		p.Budget.PerHour == 0 && old.Budget.PerHour > 0 ||
		p.Budget.PerMonth == 0 && old.Budget.PerMonth > 0 ||
		p.Budget.MaxVCPUs == 0 && old.Budget.MaxVCPUs > 0
}

func samePolicy(a, b *Policy) bool {
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}
