package control

import (
	"context"
	"fmt"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// act takes the actions in order, adds a notice for each that Slurm refuses, and
// reports whether a fence has changed.
func (c *Controller) act(ctx context.Context, plan *policy.Plan) (moved bool) {
	if c.opts.DryRun {
		c.journal.planned(plan.Actions)
		return false
	}
	unclosed := map[string]bool{}
	for _, action := range plan.Actions {
		if ctx.Err() != nil {
			break
		}
		if action.Update != nil {
			c.beginUpdate(action)
			continue
		}
		if action.Kind == policy.Terminate {
			c.beginTerminate(action)
			continue
		}
		// A node that leaves one fence may have been due to enter another.
		if unclosed[action.Group] && (action.Kind == policy.Unfence || action.Kind == policy.PowerUp || action.Kind == policy.Expedite) {
			continue
		}
		if action.Lease != nil {
			c.rivalry.gave(action.Lease.Name, action.Lease.Until)
			c.rivalry.wrote = true
		}
		err := c.tellSlurm(ctx, action)
		c.journal.acted(action, err)
		if err != nil {
			c.journal.count(func(e *ErrorCounts) { e.SlurmWrite++ })
			plan.Notices = append(plan.Notices, policy.Notice{
				Group: action.Group, Topic: policy.TopicActionFailed, Text: fmt.Sprintf("Slurm refused to %s: %v", action.Kind, err),
			})
			unclosed[action.Group] = unclosed[action.Group] || action.Kind == policy.Fence
			continue
		}
		c.memory.Did(action, c.opts.Now())
		c.unsaved = true
		moved = moved || action.Lease != nil || action.Kind == policy.Evict || action.Kind == policy.Vacate
	}
	return moved
}

var commands = map[policy.Kind]cluster.NodeCommand{
	policy.PowerUp:   cluster.PowerUp,
	policy.PowerDown: cluster.PowerDown,
	policy.Restore:   cluster.Restore,
	policy.Evict:     cluster.Evict,
	policy.Undrain:   cluster.Undrain,
	policy.Delete:    cluster.Delete,
	policy.Vacate:    cluster.Vacate,
}

func (c *Controller) tellSlurm(ctx context.Context, action policy.Action) error {
	slurm, lease := c.setup.Slurm, action.Lease
	switch {
	case commands[action.Kind] != "":
		return slurm.Command(ctx, commands[action.Kind], action.Nodes)
	case action.Kind == policy.Expedite:
		return slurm.Expedite(ctx, action.Jobs)
	case lease == nil:
		return nil // a ceiling that exists only as a fence, which has its own action
	case len(action.Nodes) == 0:
		return slurm.LiftFence(ctx, lease.Name)
	case lease.Exists:
		return slurm.UpdateFence(ctx, lease.Name, action.Nodes, lease.Until)
	}
	return slurm.CreateFence(ctx, lease.Name, action.Nodes, lease.Until)
}

// beginUpdate writes an update down and then hands it to its cloud.
func (c *Controller) beginUpdate(action policy.Action) {
	now := c.opts.Now()
	c.memory.Did(action, now)
	// Growth goes on with a full disk. After a crash it looks like someone else's
	// change, which is harmless; a forgotten shrink is not.
	if err := c.save(); err != nil && action.Kind != policy.RaiseCeiling && action.Kind != policy.Launch && action.Kind != policy.Protect {
		err = unsaved(err)
		c.memory.Answered(action.Group, err, now)
		c.journal.acted(action, err)
		return
	}
	c.clouds.send(action)
}

func unsaved(err error) error {
	return fleet.Refuse(fleet.Unsent, "not sent, because the state can't be saved: %w", err)
}
