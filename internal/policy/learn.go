package policy

import (
	"cmp"
	"fmt"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/learn"
	"scalerd/internal/nodeset"
)

const (
	// learnSuspendTime is the least SuspendTime that leaves the learner free to
	// keep a spare through a lull.
	learnSuspendTime = time.Hour
	// schedulerRound is the longest that Slurm takes, by default, to try its queue.
	schedulerRound = time.Minute
	// mostWaiting bounds the pending jobs that the learner is shown in a cycle.
	mostWaiting = 512
)

// observeJobs shows the group's learner what has just been read.
func (g *GroupMemory) observeJobs(in Input, facts Facts) {
	if !facts.Config.Learn {
		g.Learner = nil
		return
	}
	if g.Learner == nil {
		g.Learner = &learn.Learner{}
	}
	d := decision{Input: in}
	now, _ := facts.Config.At(in.Now, d.lead(g))
	seen := &group{Group: now, nodes: facts.Nodes.Minus(in.Slurm.States.Future)}
	r := learn.Reading{
		Now: in.Now, Slurm: in.Slurm, Nodes: seen.nodes, Late: now.Binding == config.BindLate || facts.roll != nil,
		Floor: now.Min, Max: now.Max, CannotWake: g.Trial.Verdict == Ignored,
		Boot: cmp.Or(g.Launches.BootTime, untimedBoot), Interval: in.Policy.Daemon.Interval, Overhead: now.Overhead,
	}
	for i := range in.Policy.Groups {
		if in.Policy.Groups[i].Learn {
			r.Groups++
		}
	}
	r.IdleAfter = d.idleAfter(seen, seen.nodes)
	r.Pending = func(yield func(*cluster.Job) bool) {
		for i := range min(len(in.Slurm.Pending), mostWaiting) {
			job := &in.Slurm.Pending[i]
			if demand.Runnable(job, in.Now) && d.mayUse(job, seen) && !yield(job) {
				return
			}
		}
	}
	g.Learner.Observe(r)
}

// learnSpares lets the learner's choice stand for idle_after, and for warm
// where it is more.
func (d *decision) learnSpares(g *group) {
	if !g.Learn || g.mem.Learner == nil {
		return
	}
	if g.overflows() {
		g.free = g.free.Union(d.passedOver(g))
	}
	var choice learn.Choice
	if !d.exhausted {
		choice = g.mem.Learner.Choose(g.free.Len())
	}
	g.spares.keep, g.spares.learned = max(g.spares.keep, choice.Keep), true
	if choice.Wake <= g.spares.boot {
		return
	}
	g.spares.boot = choice.Wake
	g.spares.reason = fmt.Sprintf("going by the group's history, %.2g jobs an hour would now start at once on %s",
		choice.JobsPerBoot/cmp.Or(g.mem.Launches.BootTime, untimedBoot).Hours(), count(choice.Wake, "spare"))
}

// passedOver are the idle nodes that queued jobs would fit, and that Slurm keeps
// from them for a job that is first in the queue and has no room.
func (d *decision) passedOver(g *group) nodeset.Set {
	var nodes nodeset.Set
	for node := range g.awake.Minus(g.free, g.busy, g.broken, g.held, d.Slurm.States.Booting, d.inUseByOthers).All() {
		if d.Now.Sub(d.Slurm.Nodes[node].LastBusy) >= schedulerRound {
			nodes.Add(node)
		}
	}
	return nodes
}

// whyUnwanted is the reason for powering down spares that the learner doesn't keep.
func (g *group) whyUnwanted() string {
	if g.spares.keep == 0 {
		return "going by the group's history, no job is likely soon enough to pay for a spare"
	}
	return "going by the group's history, jobs are likely to pay for only " + count(g.spares.keep, "spare")
}

func (d *decision) noteLearning(g *group) {
	suspend := d.suspendTime(g.nodes)
	if !g.Learn || g.Mode == config.ModeOff || suspend == 0 || suspend >= learnSuspendTime {
		return
	}
	first := ""
	if g.IdleAfter == 0 {
		first = fmt.Sprintf("set idle_after = %q, so that the allowance stays as it is, and then ", span(suspend))
	}
	d.note(g.Name, TopicSuspendTime, "Slurm powers idle nodes down after %s, which cuts short the spares that learn keeps; %s%s",
		span(suspend), first, d.suspendTimeFix(g))
}
