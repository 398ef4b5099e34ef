package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// clouds keeps every cloud call off the cycle's path, with one link a provider.
type clouds struct {
	now     func() time.Time
	journal *journal
	changed func() // called when there is news for the cycle
	kick    chan struct{}

	mu       sync.Mutex // guards these and every link's mailbox
	links    map[config.Provider]*link
	policy   *config.Policy
	interval time.Duration
}

func newClouds(now func() time.Time, j *journal, changed func()) *clouds {
	return &clouds{now: now, journal: j, changed: changed, kick: make(chan struct{}, 1), links: map[config.Provider]*link{}}
}

// connect switches to a policy's providers. One that it no longer names stays,
// so that its groups can be given back.
func (c *clouds) connect(s *setup, roster []config.Group) {
	c.mu.Lock()
	for name, provider := range s.Providers {
		l := c.links[name]
		if l == nil {
			l = &link{clouds: c}
			c.links[name] = l
		}
		if c.policy != nil && !c.policy.SameCloud(s.policy, name) {
			l.reading, l.counsel.groups = reading{}, nil
		}
		l.provider, l.due, l.counsel.asked = provider, time.Time{}, time.Time{}
		l.generation++
	}
	c.policy, c.interval = s.policy, s.policy.Daemon.Interval
	c.mu.Unlock()
	c.watch(roster)
	signal(c.kick)
}

// configurable is a provider that needs its groups' own keys. It gets those of
// the groups that are being given back too, which the policy no longer has.
type configurable interface{ Configure(groups []config.Group) }

// watch sets the groups that each link reads.
func (c *clouds) watch(roster []config.Group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for provider, l := range c.links {
		l.names = nil
		for i := range roster {
			if roster[i].Provider == provider {
				l.names = append(l.names, roster[i].Name)
				if p, ok := l.provider.(configurable); ok {
					p.Configure(roster[i : i+1])
				}
			}
		}
	}
}

func (c *clouds) all() []*link {
	c.mu.Lock()
	defer c.mu.Unlock()
	var links []*link
	for _, name := range slices.Sorted(maps.Keys(c.links)) {
		links = append(links, c.links[name])
	}
	return links
}

// sync gives each link its turn, and waits for it.
func (c *clouds) sync(ctx context.Context) {
	for _, l := range c.all() {
		l.sync(ctx)
	}
}

// allRead reports whether every cloud has been read with success.
func (c *clouds) allRead() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		if l.reading.at.IsZero() || l.reading.err != nil {
			return false
		}
	}
	return true
}

// send queues an action's update with the link that reads its group.
func (c *clouds) send(action policy.Action) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		if slices.Contains(l.names, action.Group) {
			l.queue = append(l.queue, request{action, l.provider, c.now()})
		}
	}
	signal(c.kick)
}

// run gives each link a turn whenever it may have work, until ctx ends.
func (c *clouds) run(ctx context.Context) {
	var turns sync.WaitGroup
	defer turns.Wait()
	for ctx.Err() == nil {
		for _, l := range c.all() {
			turns.Go(func() {
				l.sync(ctx)
				l.advise(ctx, cloudTimeout)
			})
		}
		c.mu.Lock()
		tick := min(c.interval, time.Second) / 2
		c.mu.Unlock()
		pause(ctx, tick, c.kick)
	}
}

// view is the last read of every cloud.
type view map[config.Provider]serviceView

type serviceView struct {
	reading
	advice  map[string]advice
	service *policy.Service
}

func (c *clouds) view(collect bool) (view, []answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := view{}
	var answers []answer
	for name, l := range c.links {
		r := l.reading
		if age := c.now().Sub(r.at).Abs(); r.err == nil && !r.at.IsZero() && age > max(staleAfter, 2*quietPolls*c.interval) {
			r.err = fmt.Errorf("the last read is %s old", age.Round(time.Second))
		}
		v[name] = serviceView{r, l.counsel.groups, &policy.Service{NodeLimit: r.NodeLimit, Unnamed: r.Unnamed, Busy: r.Busy, Uncounted: r.Uncounted, Parallel: r.Parallel}}
		if collect {
			answers, l.answers = append(answers, l.answers...), nil
		}
	}
	return v, answers
}

// of returns nil for a group that has no cloud.
func (v view) of(g *config.Group) *policy.Cloud {
	if g.Provider == config.ProviderSlurm {
		return nil
	}
	s, connected := v[g.Provider]
	if !connected {
		s.service = &policy.Service{}
	}
	group, read := s.Groups[g.Name]
	switch {
	case s.err != nil:
		group = fleet.Group{Err: s.err}
	case !read:
		group = fleet.Group{Err: policy.ErrNotRead}
	}
	return &policy.Cloud{Group: group, ReadAt: s.at, Advice: s.advice[g.Name].holdingFor(group).Advice, Service: s.service}
}
