package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

const (
	// patience is how many rounds in a row may fail before Release stops trying.
	patience = 3
	// restartTakes is how long an update of a group may keep Slurm's controller away.
	restartTakes = 5 * time.Minute
)

// Release gives every group back: it waits for a lowering update, returns
// floors to min and lifts the fences. The caller holds the lock.
func (c *Controller) Release(ctx context.Context) error {
	c.vetted = true // a policy that doesn't fit can still be left
	c.clouds.sync(ctx)
	in, err := c.observe(ctx)
	if err != nil {
		return err
	}
	ruled := map[string]bool{}
	for name, g := range c.memory.Groups {
		ruled[name] = g.Managed != nil
	}
	off := *c.setup.policy
	off.Groups = slices.Clone(off.Groups)
	for i := range off.Groups {
		off.Groups[i].Mode = config.ModeOff
	}
	c.next.Store(&setup{&off, c.setup.World})

	for failures := 0; failures < patience; {
		if in, err = c.observeAcrossRestart(ctx); err != nil {
			return err
		}
		plan := policy.Decide(in, c.memory)
		errorsBefore := c.Report().Errors
		moved := c.act(ctx, &plan)
		c.saveIfDue()
		waiting, blind := c.awaitsUpdate(in)
		if len(plan.Actions) == 0 && !waiting {
			break
		}
		if failures++; !blind && c.Report().Errors == errorsBefore {
			failures = 0
		}
		if !moved {
			pause(ctx, min(off.Daemon.Interval, time.Second), nil)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return errors.Join(c.liftRest(ctx, in.Slurm), floorsLeft(in, ruled))
}

// observeAcrossRestart reads the clouds and Slurm, until Slurm answers.
func (c *Controller) observeAcrossRestart(ctx context.Context) (policy.Input, error) {
	for began := time.Now(); ; pause(ctx, time.Second, nil) {
		c.clouds.sync(ctx)
		in, err := c.observe(ctx)
		if err == nil || ctx.Err() != nil || time.Since(began) > restartTakes {
			return in, err
		}
	}
}

// awaitsUpdate reports whether an update that may lower a limit is under way,
// and whether its cloud can't be read.
func (c *Controller) awaitsUpdate(in policy.Input) (waiting, blind bool) {
	for _, g := range in.Groups {
		if g.Cloud == nil {
			continue
		}
		if m := c.memory.Groups[g.Config.Name]; m != nil && (m.Update != nil || m.Removing()) {
			waiting, blind = true, blind || g.Cloud.Err != nil
		} else if g.Cloud.Status == fleet.Updating && slices.ContainsFunc(in.Slurm.Reservations, func(r cluster.Reservation) bool {
			return r.Name == policy.ShrinkFence(g.Config.Name)
		}) {
			waiting = true
		}
	}
	return waiting, blind
}

// liftRest lifts the fences that giving back has left, those of groups that
// the policy doesn't name among them, but not one that an update relies on.
func (c *Controller) liftRest(ctx context.Context, snapshot *cluster.Snapshot) error {
	var problems []error
	for _, r := range snapshot.Reservations {
		if !cluster.IsFence(r.Name) {
			continue
		}
		group, _ := policy.FenceGroup(r.Name)
		if m := c.memory.Groups[group]; m != nil && m.Update != nil && r.Name == policy.ShrinkFence(group) {
			problems = append(problems, fmt.Errorf("fence %s stays, because a lowering update may be in flight: "+
				"run release again when the cloud can be read, or let the fence lapse at %s", r.Name, r.End.Format(time.DateTime)))
			continue
		}
		if m := c.memory.Groups[group]; m != nil && m.Managed != nil && r.Name == policy.RemovalFence(group) {
			problems = append(problems, fmt.Errorf("fence %s stays, because its nodes' instances are being ended or have gone: "+
				"run release again later, or delete the nodes and then the reservation", r.Name))
			continue
		}
		err := c.setup.Slurm.LiftFence(ctx, r.Name)
		c.journal.acted(policy.Action{Group: group, Kind: policy.Unfence, Reason: "scalerd is leaving", Lease: &policy.Lease{Name: r.Name}}, err)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func floorsLeft(in policy.Input, ruled map[string]bool) error {
	var problems []error
	for _, g := range in.Groups {
		switch {
		case g.Cloud == nil || !ruled[g.Config.Name]:
		case g.Cloud.Err != nil:
			problems = append(problems, fmt.Errorf("group %s can't be read, so its floor may be above min: %w", g.Config.Name, g.Cloud.Err))
		case g.Cloud.Floor > g.Cloud.Range.Fit(fleet.Limits{Floor: g.Config.Min}).Floor:
			problems = append(problems, fmt.Errorf("the floor of group %s is still %d, above min %d, because its nodes hold jobs, "+
				"someone else set it or the update failed: run release again later", g.Config.Name, g.Cloud.Floor, g.Config.Min))
		}
	}
	return errors.Join(problems...)
}
