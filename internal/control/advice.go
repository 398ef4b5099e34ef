package control

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"scalerd/internal/fleet"
)

// briefAdvice is how long a caller that waits for advice waits at most.
const briefAdvice = 2 * time.Second

// counsel is a link's advice. It has a turn of its own, so that a slow adviser
// delays no read and no update.
type counsel struct {
	turn sync.Mutex // held while asking

	groups map[string]advice // replaced, never changed
	asked  time.Time
}

// advice is for a group at one purchase option.
type advice struct {
	fleet.Advice
	spot bool
}

// advise asks the provider for advice, if it gives any and some is due.
func (l *link) advise(ctx context.Context, limit time.Duration) {
	if !l.counsel.turn.TryLock() {
		return
	}
	defer l.counsel.turn.Unlock()

	l.mu.Lock()
	adviser, advises := l.provider.(fleet.Adviser)
	names, generation, groups, now := l.names, l.generation, l.reading.Groups, l.now()
	due := advises && l.adviceDue(now)
	l.mu.Unlock()
	if !due {
		return
	}
	callCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	fresh := adviser.Advise(callCtx, names)

	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil || generation != l.generation {
		return
	}
	all := make(map[string]advice, len(names))
	for _, name := range names {
		old := l.counsel.groups[name]
		all[name] = old.updated(fresh[name], groups[name])
		if a := all[name]; a.Price != old.Price || a.SpotPercent != old.SpotPercent || a.VCPUs != old.VCPUs {
			l.changed()
		}
	}
	l.counsel.groups, l.counsel.asked = all, now
}

// adviceDue waits for a provider's first read, from which it knows its groups.
// Asking is cheap, since an adviser caches and backs off by itself.
func (l *link) adviceDue(now time.Time) bool {
	if len(l.names) == 0 || l.due.IsZero() || l.reading.err != nil {
		return false
	}
	wait := quietPolls * l.interval
	if slices.ContainsFunc(l.names, func(name string) bool {
		return l.counsel.groups[name].holdingFor(l.reading.Groups[name]).Price == 0
	}) {
		wait = l.interval
	}
	return now.Sub(l.counsel.asked).Abs() >= wait
}

// holdingFor drops the price of a purchase option that the group has left. A
// group that couldn't be read has no status.
func (a advice) holdingFor(g fleet.Group) advice {
	if g.Status != "" && g.Spot != a.spot {
		a.Price, a.SpotPercent, a.spot = 0, 0, g.Spot
	}
	return a
}

// updated keeps what fresh doesn't know: a reload brings a new provider, with an empty cache.
func (a advice) updated(fresh fleet.Advice, g fleet.Group) advice {
	a = a.holdingFor(g)
	fresh.Price = cmp.Or(fresh.Price, a.Price)
	fresh.SpotPercent = cmp.Or(fresh.SpotPercent, a.SpotPercent)
	fresh.VCPUs = cmp.Or(fresh.VCPUs, a.VCPUs)
	if fresh.InstancesAt.IsZero() && !a.InstancesAt.IsZero() {
		fresh.Instances, fresh.InstancesAt, fresh.Interruptions = a.Instances, a.InstancesAt, a.Interruptions
	}
	return advice{fresh, a.spot}
}
