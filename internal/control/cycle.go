package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/policy"
)

// UnfitError says that a valid policy can't be carried out on this cluster.
type UnfitError struct{ Err error }

func (e *UnfitError) Error() string { return "the policy doesn't fit this cluster: " + e.Err.Error() }
func (e *UnfitError) Unwrap() error { return e.Err }

// Cycle observes, decides, acts and publishes, once. It reports whether another
// cycle should follow at once, to act on a read taken after a change of fences.
func (c *Controller) Cycle(ctx context.Context) (again bool, err error) {
	began := time.Now()
	var plan *policy.Plan
	lastRan := c.memory.Observed
	in, err := c.observe(ctx)
	if err == nil {
		plan = new(policy.Decide(in, c.memory))
		c.noteState(in, plan)
		if c.contend(in, plan, lastRan) {
			again = c.act(ctx, plan)
		}
		// A restart must not take another's fences for its own.
		if !c.rivalry.yielded && !c.rivalry.unsure {
			c.saveIfDue()
		}
	}
	if ctx.Err() == nil {
		c.journal.cycled(plan, time.Since(began), err)
	}
	return again, err
}

// Once is SyncClouds and then Cycle, but reads the clouds and Slurm side by side.
func (c *Controller) Once(ctx context.Context) error {
	c.syncing.Go(func() { c.SyncClouds(ctx) })
	_, err := c.Cycle(ctx)
	return err
}

// observe reads Slurm, joins that with the last reads of the clouds, and brings
// the memory up to date.
func (c *Controller) observe(ctx context.Context) (policy.Input, error) {
	c.adopt()
	began := time.Now()
	snapshot, err := c.setup.Slurm.Read(ctx)
	c.readTime = time.Since(began)
	c.syncing.Wait()
	if err != nil {
		c.journal.count(func(e *ErrorCounts) { e.SlurmRead++ })
		return policy.Input{}, fmt.Errorf("reading Slurm: %w", err)
	}
	c.snapshot.Store(snapshot)

	p := c.setup.policy
	roster := c.memory.Roster(p)
	c.clouds.watch(roster)
	in, answers := c.input(p, roster, snapshot, true)
	for _, a := range answers {
		c.answered(a)
	}
	// Once a policy has been found to fit, later changes to the cluster are
	// only reported.
	if !c.vetted {
		if err := c.vet(in); err != nil {
			return in, &UnfitError{err}
		}
		c.vetted = c.clouds.allRead()
	}
	c.memory.Observe(in)
	return in, nil
}

func (c *Controller) vet(in policy.Input) error {
	if c.opts.DryRun {
		return policy.Vet(in) // anyone may look
	}
	return errors.Join(policy.Vet(in), policy.VetRights(in))
}

// input joins a snapshot with the clouds. With collect, it also takes the
// answers to updates, which are older than the reads that come with them.
func (c *Controller) input(p *config.Policy, roster []config.Group, snapshot *cluster.Snapshot, collect bool) (policy.Input, []answer) {
	now := c.opts.Now()
	view, answers := c.clouds.view(collect)
	return join(p, roster, snapshot, view, now), answers
}

func join(p *config.Policy, roster []config.Group, snapshot *cluster.Snapshot, view view, now time.Time) policy.Input {
	in := policy.Input{Policy: p, Now: now, Slurm: snapshot, Groups: make([]policy.Facts, len(roster))}
	for i, nodes := range policy.RosterMembers(p, roster, snapshot.Nodes) {
		in.Groups[i] = policy.Facts{Config: &roster[i], Nodes: nodes, Cloud: view.of(&roster[i])}
	}
	return in
}
