package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// unfencedLife is how long a read of Slurm is trusted to say that an instance
// hasn't joined. It has no node to fence.
const unfencedLife = 10 * time.Second

// beginTerminate writes the instances down and then hands them to their cloud.
func (c *Controller) beginTerminate(action policy.Action) {
	now := c.opts.Now()
	c.memory.Did(action, now)
	if err := c.save(); err != nil {
		err = unsaved(err)
		c.answered(answer{action: action, at: now, each: slices.Repeat([]error{err}, len(action.Instances))})
		c.journal.acted(action, err)
		return
	}
	c.clouds.send(action)
}

func (c *Controller) answered(a answer) {
	if a.action.Update != nil {
		c.memory.Answered(a.action.Group, a.err, a.at)
	}
	for i, err := range a.each {
		c.memory.Terminated(a.action.Group, a.action.Instances[i], err, a.at)
	}
	c.unsaved = true
}

// terminate ends the instances one by one, for as long as the read that chose them is fresh.
func (l *link) terminate(ctx context.Context, r request) (each []error) {
	life := queueLife
	if len(r.action.Nodes) == 0 {
		life = unfencedLife
	}
	for _, instance := range r.action.Instances {
		each = append(each, l.call(ctx, r, life, func(ctx context.Context) error {
			launcher, ok := r.provider.(fleet.Launcher)
			if !ok {
				return &fleet.Error{Fault: fleet.Unsupported, Err: errors.New("the provider can't end a chosen instance")}
			}
			return launcher.Terminate(ctx, r.action.Group, instance)
		}))
	}
	return each
}
