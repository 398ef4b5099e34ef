package policy

import (
	"errors"
	"slices"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/redact"
)

const (
	// showsWithin is how long a cloud may take to show an update that it accepted.
	showsWithin = time.Minute
	// requestLife is how long a signed request stays valid, and so how late one
	// that got no reply could still arrive.
	requestLife = 5 * time.Minute

	firstRetry      = 2 * time.Second
	lastRetry       = 5 * time.Minute
	lastShrinkRetry = 4 * time.Hour
)

// Flight is an update that scalerd has begun and not seen end.
type Flight struct {
	fleet.Update
	Kind   Kind      `json:"kind"`
	Reason string    `json:"reason"`
	Began  time.Time `json:"began"`
	// Sent is when the last try returned; zero while one is under way.
	Sent     time.Time `json:"sent,omitzero"`
	Accepted bool      `json:"accepted,omitempty"`
	// Unanswered counts the tries that have left its fate unknown.
	Unanswered int `json:"unanswered,omitempty"`
	// Started is set once the cloud has shown the group updating.
	Started bool `json:"started,omitempty"`
	// AfterFailure is set if the group still showed an earlier update's failure.
	AfterFailure bool `json:"after_failure,omitempty"`
}

// Lowers reports whether the update lowers a limit or deletes hosts, and so needs a fence.
func (f *Flight) Lowers() bool {
	return f.To.Ceiling < f.From.Ceiling || f.To.Floor < f.From.Floor || len(f.Hosts) > 0
}

// shownBy reports whether the update has taken effect. A size also moves as
// instances end, so any move of it counts.
func (f *Flight) shownBy(g fleet.Group) bool {
	if len(f.Hosts) > 0 {
		return g.Limits == f.To && g.Status == fleet.Ready && !slices.ContainsFunc(g.Vacant, func(host string) bool { return slices.Contains(f.Hosts, host) })
	}
	return g.Limits == f.To && (f.Strategy == "" || g.Strategy == f.Strategy) &&
		(f.Resize == nil || g.Size != f.Resize.From) && (!f.Protect || g.Exposed == "")
}

// lags reports whether launches that the cloud doesn't show may exist even so.
// They are counted meanwhile, and not asked for again.
func (f *Flight) lags(cloud *Cloud) bool {
	return cloud.Lag > 0 && f.Resize != nil && cloud.Size < f.Resize.To && cloud.ReadAt.Sub(f.Sent) < cloud.Lag
}

// dueAgain reports whether it is time to repeat an update that got no reply.
func (f *Flight) dueAgain(now time.Time) bool {
	return !f.Sent.IsZero() && !f.Accepted && !f.Started &&
		now.Sub(f.Sent) >= retryDelay(f.Unanswered) && now.Sub(f.Began) < requestLife
}

func retryDelay(failures int) time.Duration {
	return min(firstRetry<<min(max(failures-1, 0), 16), lastRetry)
}

// Answered records the result of sending a group's update. Any read of the
// cloud that is observed afterwards must have begun after it.
func (m *Memory) Answered(group string, err error, now time.Time) {
	g := m.Groups[group]
	if g == nil || g.Update == nil {
		return
	}
	flight := g.Update
	flight.Sent = now
	refusal, refused := errors.AsType[*fleet.Error](err)
	switch {
	case err == nil:
		flight.Accepted = true
	case !refused || flight.Unanswered > 0: // refusing a repeat says nothing of the first try
		flight.Unanswered++
	case refusal.Fault == fleet.Changed:
		g.Update = nil
	default:
		g.fail(err.Error(), refusal.RetryAfter, now)
	}
}

// Resume prepares a memory that an earlier run left: a try that was under way
// will never be answered.
func (m *Memory) Resume(now time.Time) {
	stopped := errors.New("scalerd stopped")
	for name, g := range m.Groups {
		if g.Update != nil && g.Update.Sent.IsZero() {
			m.Answered(name, stopped, now)
		}
		for instance, removal := range g.Joins.Ending {
			if removal != nil && removal.UnderWay {
				m.Terminated(name, instance, stopped, now)
			}
		}
	}
}

// Doubt prepares a memory that is not the last one saved: it may lack an update,
// which must not be taken for someone else's.
func (m *Memory) Doubt() {
	for _, g := range m.Groups {
		g.Settled, g.Seen = false, nil
	}
}

func (g *GroupMemory) fail(why string, retryAfter time.Duration, now time.Time) {
	g.Failures++
	if flight := g.Update; flight.Lowers() && flight.Started {
		// Each try keeps jobs off the group for as long as it runs.
		g.ShrinkAt = now.Add(min(min(now.Sub(flight.Began), time.Hour)<<min(g.Failures+1, 8), lastShrinkRetry))
	}
	g.Update, g.Failure, g.Failed = nil, redact.Public(why), g.Update.Kind // anyone may read the state
	g.FailedAt, g.RetryAt = now, now.Add(max(retryAfter, retryDelay(g.Failures)))
}

// observeFlight ends the update in flight if the cloud shows that it is over.
func (g *GroupMemory) observeFlight(cloud *Cloud, now time.Time) {
	flight := g.Update
	if flight == nil || flight.Sent.IsZero() {
		return
	}
	patience := showsWithin
	if !flight.Accepted {
		// Even a raise would lower the ceiling if it arrived after a higher one.
		patience = requestLife
	}
	if cloud.Limits == flight.To {
		g.Seen = new(flight.To) // even if the rest of the update fails
	}
	switch {
	case flight.lags(cloud):
	case flight.shownBy(cloud.Group):
		// If the group is updating even so, that is someone else's change.
		if flight.To.Ceiling < flight.From.Ceiling {
			g.Lowered = now
		}
		g.Update, g.Failures, g.Failure, g.Failed = nil, 0, "", ""
	case flight.Protect && flight.Accepted: // launches needn't wait for it to show
		g.fail("even so, "+cloud.Exposed, 0, now)
	case cloud.Status == fleet.Updating:
		flight.Started = true
	case cloud.Status == fleet.Failed && (flight.Started || !flight.AfterFailure):
		g.fail(cloud.Detail, 0, now)
	case flight.Started && flight.Accepted || cloud.ReadAt.Sub(flight.Sent) >= patience:
		g.fail("the update did not take effect", 0, now)
	default:
		flight.Started = false // what was seen updating was someone else's change
	}
}
