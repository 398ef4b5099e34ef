package control

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/policy"
)

const (
	// stampSlack allows for Slurm keeping whole seconds.
	stampSlack = 2 * time.Second
	// rivalMemory is how long another's write counts against it, and how long work
	// must lie undone before that other is taken to be gone.
	rivalMemory = 10 * time.Minute
	// An established instance yields too, to one that has written in so many cycles.
	stubborn = 4
	// tenure is how long a newcomer must run unopposed to become established.
	tenure = time.Hour
)

// rivalry keeps scalerds with separate state folders, which share no lock, from
// both writing. Each knows the ends that it gave its fences, so a later end is
// someone else's renewal. An established instance answers one with a renewal of
// its own; a newcomer that sees one only observes. Caps are renewed seldom, so
// a newcomer that finds fences asks: it renews one, and waits for the answer.
type rivalry struct {
	ends     map[string]time.Time // nil before the first read
	newcomer time.Time            // when it last was one; zero if established
	wrote    bool

	foreign []time.Time // the last few cycles that showed another's write
	speak   bool        // a question or an answer is due
	asking  time.Time   // when it asked, until the wait is over
	unsure  bool        // it has found fences that it didn't write, and has had no answer yet

	yielded bool
	undone  time.Time // since when, having yielded, it has seen work that nobody does
}

// ownFences are the fences of the groups that this instance may act on.
func (c *Controller) ownFences(snapshot *cluster.Snapshot) []cluster.Reservation {
	return slices.DeleteFunc(slices.Clone(snapshot.Reservations), func(r cluster.Reservation) bool {
		group, _ := policy.FenceGroup(r.Name)
		m := c.memory.Groups[group]
		return policy.LeaseOf(r.Name) == 0 || m == nil || m.Managed == nil || !m.Left.IsZero() || !r.Active
	})
}

// contend reports whether this instance may carry out the plan, which it may
// change. lastRan is when its stored state was last brought up to date.
func (c *Controller) contend(in policy.Input, plan *policy.Plan, lastRan time.Time) bool {
	if c.opts.DryRun || !in.Slurm.Settings.Admin {
		return true
	}
	r, now, fences := &c.rivalry, in.Now, c.ownFences(in.Slurm)
	r.observe(fences, now, lastRan)

	if r.yielded {
		if len(plan.Actions) == 0 {
			r.undone = now
		}
		if now.Sub(r.undone).Abs() < rivalMemory {
			note(plan, "another scalerd is renewing the fences, so this one only observes; stop one of them, or give both one state folder")
			return false
		}
		r.yielded = false
		r.question(now)
	}
	if len(r.foreign) > 0 {
		note(plan, "another scalerd, or a person, has renewed a fence; run only one scalerd for a group")
		// It may be about to send the update that such a fence guards.
		plan.Actions = slices.DeleteFunc(plan.Actions, func(a policy.Action) bool {
			return a.Kind == policy.Unfence && (a.Lease.Name == policy.ShrinkFence(a.Group) || a.Lease.Name == policy.RemovalFence(a.Group))
		})
	}
	if r.unsure && (len(fences) == 0 || !r.speak && now.Sub(r.asking).Abs() >= 3*in.Policy.Daemon.Interval+4*stampSlack) {
		r.unsure, r.speak = false, false
	}
	if r.unsure {
		plan.Actions = []policy.Action{}
	}
	if renewal, ok := r.renewal(fences, in); ok {
		plan.Actions = slices.Insert(plan.Actions, 0, renewal)
	}
	return true
}

func note(plan *policy.Plan, text string) {
	plan.Notices = append(plan.Notices, policy.Notice{Topic: policy.TopicRival, Text: text})
}

func (r *rivalry) question(now time.Time) { r.newcomer, r.unsure, r.speak = now, true, true }

// observe compares the fences' ends with those that this instance knows.
func (r *rivalry) observe(fences []cluster.Reservation, now, lastRan time.Time) {
	first, foreign := r.ends == nil, false
	if first {
		r.ends = map[string]time.Time{}
	}
	for _, f := range fences {
		switch written := f.End.Add(-policy.LeaseOf(f.Name)); {
		case first && written.After(lastRan.Add(2*saveEvery)):
			r.question(now)
		case first:
			r.wrote = true
		case f.End.Sub(r.ends[f.Name]) >= stampSlack && (!r.ends[f.Name].IsZero() || now.Sub(written) < rivalMemory):
			foreign = true // and not just an old fence of a group that is new to the policy
		}
		r.gave(f.Name, f.End)
	}
	maps.DeleteFunc(r.ends, func(_ string, end time.Time) bool { return now.Sub(end) > time.Hour })
	r.foreign = slices.DeleteFunc(r.foreign, func(at time.Time) bool { return now.Sub(at).Abs() >= rivalMemory })
	if !r.yielded && now.Sub(r.newcomer) >= tenure {
		r.newcomer = time.Time{}
	}
	if !foreign {
		return
	}
	r.foreign = append(r.foreign[max(0, len(r.foreign)-stubborn+1):], now)
	r.yielded = r.yielded || !r.wrote || !r.newcomer.IsZero() || len(r.foreign) == stubborn
	r.speak, r.undone = !r.yielded, now
}

// gave notes the end of a fence, before it is sent: a call that fails may yet take effect.
func (r *rivalry) gave(fence string, end time.Time) {
	if r.ends != nil && end.After(r.ends[fence]) {
		r.ends[fence] = end
	}
}

// renewal returns the question or answer that is due, once it would move a
// fence's end by enough to be seen.
func (r *rivalry) renewal(fences []cluster.Reservation, in policy.Input) (policy.Action, bool) {
	if !r.speak {
		return policy.Action{}, false
	}
	for _, f := range fences {
		until := in.Now.Add(policy.LeaseOf(f.Name))
		if until.Sub(f.End).Abs() <= 2*stampSlack || f.Nodes.Empty() {
			continue
		}
		r.speak, r.asking = false, in.Now
		group, _ := policy.FenceGroup(f.Name)
		reason := "to show another scalerd that this one is running"
		if r.unsure {
			reason = fmt.Sprintf("this scalerd has no record of %s, and any other that is running will answer", f.Name)
		}
		return policy.Action{
			Group: group, Kind: policy.Renew, Reason: reason,
			Nodes: in.Slurm.Names(f.Nodes), Lease: &policy.Lease{Name: f.Name, Until: until, Exists: true},
		}, true
	}
	return policy.Action{}, false
}
