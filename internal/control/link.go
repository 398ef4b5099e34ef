package control

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

const (
	cloudTimeout = 30 * time.Second
	// quietPolls is the number of intervals between reads while nothing is changing.
	quietPolls     = 3
	slowestPolling = 2 * time.Minute
	staleAfter     = 2 * time.Minute
	// queueLife is far less than what is left of the fence that an update relies on.
	queueLife = 2 * time.Minute
)

// link talks to one provider.
type link struct {
	*clouds
	turn sync.Mutex // held while talking

	// The mailbox.
	provider   fleet.Provider
	generation int
	names      []string
	queue      []request
	answers    []answer
	reading    reading
	due        time.Time
	sent       time.Time
	failures   int
	counsel    counsel
}

type request struct {
	action   policy.Action
	provider fleet.Provider
	queued   time.Time
}

type answer struct {
	action policy.Action
	err    error
	each   []error // for each instance that was to be ended
	at     time.Time
}

type reading struct {
	fleet.Fleet
	err error
	at  time.Time // when the read began
}

// sync sends what is queued and then reads. Answers are posted together with
// the read that followed them, so that no older read is taken for their effect.
func (l *link) sync(ctx context.Context) {
	if !l.turn.TryLock() {
		return
	}
	defer l.turn.Unlock()

	l.mu.Lock()
	queue, names, provider, generation := l.queue, l.names, l.provider, l.generation
	now := l.now()
	due := !now.Before(l.due) || now.Before(l.reading.at)
	l.queue = nil
	l.mu.Unlock()
	if len(queue) == 0 && (!due || len(names) == 0) {
		return
	}

	var answers []answer
	for _, r := range queue {
		answers = append(answers, l.update(ctx, r))
	}
	r := reading{at: l.now()}
	readCtx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	r.Fleet, r.err = provider.Read(readCtx, names)
	if ctx.Err() == nil {
		l.post(r, answers, generation)
	}
}

func (l *link) update(ctx context.Context, r request) answer {
	a := answer{action: r.action}
	if r.action.Update != nil {
		a.err = l.call(ctx, r, queueLife, func(ctx context.Context) error { return r.provider.Update(ctx, *r.action.Update) })
	} else {
		a.each = l.terminate(ctx, r)
		a.err = cmp.Or(a.each...)
	}
	if a.err != nil {
		l.journal.count(func(e *ErrorCounts) { e.CloudUpdate++ })
	}
	l.journal.acted(r.action, a.err)
	a.at = l.now()
	return a
}

// call writes to the cloud, unless the request has outlived the read that it rests on.
func (l *link) call(ctx context.Context, r request, life time.Duration, write func(context.Context) error) error {
	if l.now().Sub(r.queued) >= life {
		return fleet.Refuse(fleet.Changed, "not sent, because it waited too long for its turn")
	}
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	return write(ctx)
}

func (l *link) post(r reading, answers []answer, generation int) {
	if r.err != nil {
		l.journal.count(func(e *ErrorCounts) { e.CloudRead++ })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers = append(l.answers, answers...)
	if generation != l.generation {
		// The policy changed meanwhile, and this may be a read of another cluster.
		if len(answers) > 0 {
			l.reading = reading{}
		}
		return
	}
	if len(answers) > 0 {
		l.sent = r.at
	}
	if len(answers) > 0 || !r.sameAs(l.reading) {
		l.changed()
	}
	l.reading = r
	l.due = r.at.Add(l.nextRead(r))
}

// nextRead is the time to the next read: short while an update runs, and
// longer each time that the service fails.
func (l *link) nextRead(r reading) time.Duration {
	if r.err != nil {
		l.failures++
		wait := min(l.interval<<min(l.failures-1, 10), slowestPolling)
		if refusal, ok := errors.AsType[*fleet.Error](r.err); ok {
			wait = max(wait, refusal.RetryAfter)
		}
		return wait
	}
	l.failures = 0
	changing := r.Busy != "" || r.at.Sub(l.sent) < quietPolls*l.interval
	for _, g := range r.Groups {
		changing = changing || g.Status == fleet.Updating || g.Size != len(g.Instances)
	}
	if changing {
		return l.interval
	}
	return quietPolls * l.interval
}

func (r reading) sameAs(old reading) bool {
	return (r.err == nil) == (old.err == nil) && r.Busy == old.Busy &&
		maps.EqualFunc(r.Groups, old.Groups, func(a, b fleet.Group) bool {
			return a.Limits == b.Limits && a.Status == b.Status && a.Size == b.Size && len(a.Instances) == len(b.Instances)
		})
}
