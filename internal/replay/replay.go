// Package replay runs a job history on a model of Slurm, under plain power
// saving or under the daemon's own decisions. docs/simulate.md has the rules.
package replay

import (
	"context"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/policy"
	"scalerd/internal/trace"
)

const (
	// tick is the seconds between two looks at idle nodes, and between two cycles.
	tick = 15
	day  = 24 * 60 * 60
	// overtime is how long after the last submission queued jobs may still start.
	overtime = 30 * day
)

// Site is a cluster, and the jobs that it gets.
type Site struct {
	Trace       *trace.Trace // with at least one job, and none wider than the cluster
	CPUsPerNode int
	Nodes       int
	Boot        time.Duration
	Price       float64 // per node-hour; 0 if unknown
	// Progress, if set, is told of each further day that a replay has covered.
	Progress func()
	// Watch, if set, is handed the daemon's memory after each cycle.
	Watch func(*policy.Memory)
}

// Fixed is power saving as an administrator can tune it.
type Fixed struct {
	Timeout time.Duration
	Buffer  int // nodes kept up without a job
}

// Baseline is Slurm's power saving as the clouds ship it.
var Baseline = Fixed{Timeout: 10 * time.Minute}

// Defaults of a replay under scalerd.
const (
	DefaultBoot        = 4 * time.Minute
	DefaultSuspendTime = 2 * time.Hour
)

// PowerSaving replays the jobs without scalerd.
func (s Site) PowerSaving(ctx context.Context, fixed Fixed) (Result, error) {
	return newModel(s, "node", fixed).run(ctx, nil)
}

// Scalerd replays the jobs with the daemon in charge of a group of all the
// site's nodes, and Slurm's SuspendTime as the backstop.
func (s Site) Scalerd(ctx context.Context, group config.Group, suspendTime time.Duration) (Result, error) {
	m := newModel(s, group.Name, Fixed{Timeout: suspendTime})
	return m.run(ctx, newDaemon(m, group))
}

// run moves from one second in which something happens to the next.
func (m *model) run(ctx context.Context, d *daemon) (Result, error) {
	for nextTick := int64(0); m.now < m.ledger.end || m.ledger.started < len(m.jobs) && m.now < m.ledger.end+overtime; {
		m.advance(min(nextTick, m.nextEvent()))
		m.finishBoots()
		m.startAndEndJobs()
		m.submitJobs()
		m.schedule()

		if m.now < nextTick {
			if d != nil && d.late && len(m.queue) > 0 {
				d.cycle()
			}
			continue
		}
		nextTick += tick
		m.savePower()
		if d != nil {
			d.cycle()
		}
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		if m.Progress != nil && m.now%day == 0 && m.now <= m.ledger.end {
			m.Progress()
		}
	}
	return m.result(), nil
}

func seconds(d time.Duration) int64 { return int64(d / time.Second) }
