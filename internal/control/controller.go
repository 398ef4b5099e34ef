package control

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/policy"
)

// Controller carries out a policy. Reload, Report and SyncClouds may be called
// from any goroutine, and Cycle, Once, Run and Release from one at a time.
type Controller struct {
	opts    Options
	clouds  *clouds
	journal *journal
	wake    chan struct{}

	next     atomic.Pointer[setup] // the latest good policy
	snapshot atomic.Pointer[cluster.Snapshot]

	reloading sync.Mutex

	// Only the cycle touches these.
	setup    *setup
	memory   *policy.Memory
	savedAt  time.Time
	unsaved  bool
	saveErr  error
	loss     loss
	rivalry  rivalry
	vetted   bool
	syncing  sync.WaitGroup // only under Once
	readTime time.Duration  // that the last cycle spent reading Slurm
}

// setup is a policy and the world that it names.
type setup struct {
	policy *config.Policy
	World
}

// New connects to the policy's world and loads the state. It reads nothing yet.
func New(ctx context.Context, p *config.Policy, opts Options) (*Controller, error) {
	world, err := opts.Connect(ctx, p)
	if err != nil {
		return nil, err
	}
	c := &Controller{opts: opts, wake: make(chan struct{}, 1), journal: newJournal(opts)}
	c.clouds = newClouds(opts.Now, c.journal, c.nudge)
	if c.memory, err = c.loadState(); err != nil {
		return nil, err
	}
	c.next.Store(&setup{p, world})
	c.adopt()
	return c, nil
}

// Report returns what was last published.
func (c *Controller) Report() *Report { return c.journal.report.Load() }

// SyncClouds sends each cloud its waiting update, then reads it and asks its
// advice if they are due. It waits only briefly for the advice.
func (c *Controller) SyncClouds(ctx context.Context) {
	c.clouds.sync(ctx)
	for _, link := range c.clouds.all() {
		link.advise(ctx, briefAdvice)
	}
}

// Reload offers a policy, or the error from loading one. The running policy
// stays unless the new one is good.
func (c *Controller) Reload(ctx context.Context, p *config.Policy, err error) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	var world World
	if err == nil {
		world, err = c.opts.Connect(ctx, p)
	}
	if snapshot := c.snapshot.Load(); err == nil && snapshot != nil {
		in, _ := c.input(p, p.Groups, snapshot, false)
		err = c.vet(in)
	}
	c.journal.reloaded(err)
	if err != nil {
		return
	}
	old := c.next.Swap(&setup{p, world}).policy.Daemon
	if old.Listen != p.Daemon.Listen || old.StateDir != p.Daemon.StateDir {
		c.opts.Log.Warn("listen and state_dir take effect only after a restart",
			zap.String("listen", p.Daemon.Listen), zap.String("state_dir", p.Daemon.StateDir))
	}
	c.nudge()
}

// adopt switches to the latest policy, between two cycles.
func (c *Controller) adopt() {
	next := c.next.Load()
	if next == c.setup {
		return
	}
	c.setup, c.unsaved = next, true
	c.clouds.connect(next, c.memory.Roster(next.policy))
}

// nudge asks for a cycle ahead of its time.
func (c *Controller) nudge() { signal(c.wake) }

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
