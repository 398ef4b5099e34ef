package control

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// MaxFollowUps bounds the cycles that run at once after a change of fences.
	MaxFollowUps = 3
	// Reading Slurm takes at most one part in readShare of the time, measured
	// over readWindow.
	readShare  = 10
	readWindow = 30 * time.Second
	// A read that timed out says that Slurm was away, not that it is costly to
	// read, and scaling should resume soon after it is back.
	failedReadShare = 2
	// longestStretch keeps cycles close enough together to renew every fence.
	longestStretch = 4 * time.Minute
)

// Run cycles until ctx ends, and calls cycled after each cycle, failed or not.
// It returns an error only if the first policy can't be carried out.
func (c *Controller) Run(ctx context.Context, cycled func()) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { c.clouds.run(ctx) })

	var rested time.Time                 // when Slurm has had its rest from the reads so far
	lastRead := map[bool]time.Duration{} // by whether it was detailed
	for ctx.Err() == nil {
		began := time.Now()
		if credit := began.Add(-readWindow); rested.Before(credit) {
			rested = credit
		}
		for range MaxFollowUps + 1 {
			again, err := c.Cycle(ctx)
			if _, unfit := errors.AsType[*UnfitError](err); unfit {
				return err
			}
			cycled()
			if err != nil {
				rested = rested.Add(failedReadShare * c.readTime)
			} else {
				// One read far slower than the last of its kind, as across a restart of the controller, counts for little.
				detailed := c.snapshot.Load().Detailed
				rested = rested.Add(readShare * min(c.readTime, 2*lastRead[detailed]))
				lastRead[detailed] = c.readTime
			}
			if !again {
				break
			}
		}
		rest := min(time.Until(rested), longestStretch)
		rested = time.Now().Add(rest)
		due := began.Add(c.setup.policy.Daemon.Interval)
		c.journal.scheduled(max(rest, time.Until(due), 0))
		pause(ctx, rest, nil)
		pause(ctx, time.Until(due), c.wake)
	}
	return nil
}

// pause waits for d, or until ctx ends or wake is signalled.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}
