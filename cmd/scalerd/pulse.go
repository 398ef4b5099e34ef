package main

import (
	"fmt"
	"sync"
	"time"

	"scalerd/internal/config"
)

// A slow Slurm is no reason to restart scalerd. So a cycle counts as stuck only
// after stallSlack, which outlasts the rest that the controller gives a slow
// Slurm, and the time in which stallCalls calls would time out.
const (
	stallSlack = 5 * time.Minute
	stallCalls = 10
)

// pulse knows whether cycles keep ending.
type pulse struct {
	mu       sync.Mutex
	last     time.Time
	patience time.Duration
	deadline time.Time
}

// expect sets how far apart cycles may be. A wait that began under a slower
// policy keeps its deadline.
func (p *pulse) expect(policy *config.Policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patience = policy.Daemon.Interval + stallCalls*policy.Slurm.Timeout + stallSlack
	if p.last.IsZero() {
		p.last = time.Now()
	}
	if deadline := p.last.Add(p.patience); deadline.After(p.deadline) {
		p.deadline = deadline
	}
}

// beat records the end of a cycle, whether it failed or not.
func (p *pulse) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = time.Now()
	p.deadline = p.last.Add(p.patience)
}

func (p *pulse) alive() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.deadline) {
		return fmt.Errorf("no cycle has ended for %s", time.Since(p.last).Round(time.Second))
	}
	return nil
}
