package policy

import (
	"time"

	"scalerd/internal/nodeset"
)

const (
	trialPatience = 15 * time.Minute // until a boot has been timed
	// retrialAfter is how long a cloud that ignored power_up is taken to do so.
	retrialAfter = 7 * 24 * time.Hour
)

// Verdict says whether a cloud launches a node that is powered up with no job.
// PCS doesn't document it.
type Verdict string

// The verdicts. The empty one is that nobody knows yet.
const (
	Launched Verdict = "launches"
	Ignored  Verdict = "ignored"
)

// Trial is the test of power_up on one node, and its answer.
type Trial struct {
	Verdict Verdict   `json:"verdict,omitempty"`
	Node    string    `json:"node,omitempty"` // until it stops booting
	Began   time.Time `json:"began,omitzero"`
	Downed  string    `json:"downed,omitempty"` // the node, while it is DOWN for never having come
	// Overtaken is the node, while it boots on after a job or the floor has ended its trial.
	Overtaken string `json:"overtaken,omitempty"`
}

// observeTrial returns the node on trial, or -1.
func (g *GroupMemory) observeTrial(in Input, facts Facts, r *round) int {
	t := &g.Trial
	age := in.Now.Sub(t.Began).Abs()
	if t.Verdict == Ignored && age > retrialAfter {
		*t = Trial{}
	}
	if t.Overtaken != "" {
		if i := locate(in.Slurm.Nodes, t.Overtaken, -1); i < 0 || !in.Slurm.States.Booting.Has(i) {
			t.Downed, t.Overtaken = t.Overtaken, ""
		}
	}
	if t.Downed != "" && !in.Slurm.States.Down.Has(max(0, locate(in.Slurm.Nodes, t.Downed, -1))) {
		t.Downed = ""
	}
	if t.Node == "" {
		return -1
	}
	states, i := &in.Slurm.States, locate(in.Slurm.Nodes, t.Node, -1)
	patience := trialPatience
	if boot := g.Launches.BootTime; boot > 0 {
		patience = 3*boot + 30*time.Second
	}
	switch {
	case i < 0 || states.Busy.Has(i) || facts.Cloud != nil && facts.Nodes.First(facts.Cloud.Floor).Has(i):
		// A job or the floor would have started it anyway, but Slurm's timeout runs from the trial.
		t.Overtaken = t.Node
	case states.Up.Has(i) && !states.Down.Has(i):
		t.Verdict, r.succeeded = Launched, true
		if age < patience {
			r.took = age
		}
	case states.Booting.Has(i) || states.Off.Has(i) && !states.Down.Has(i) && age < patience && in.Slurm.Nodes[i].ReasonAt.Before(t.Began):
		if age >= patience {
			t.Verdict = Ignored
		}
		return i
	case failedToLaunch(in.Slurm.Nodes[i].Reason) && !in.Slurm.Nodes[i].ReasonAt.Before(t.Began.Truncate(time.Second)):
		t.Verdict = Launched // it tried
	default:
		t.Verdict, t.Downed = Ignored, t.Node
		r.counted.Add(i)
	}
	t.Node = ""
	return -1
}

// trialNode holds the node that is on trial, if there is one.
func (d *decision) trialNode(g *group) nodeset.Set {
	if name := g.mem.Trial.Node; name != "" {
		if i := locate(d.Slurm.Nodes, name, -1); i >= 0 && g.nodes.Has(i) {
			return nodeset.Of(i)
		}
	}
	return nil
}

// canWake reports whether power_up is known to start the group's nodes.
func (d *decision) canWake(g *group) bool {
	return d.powers(g) && (!g.mirrored() || g.mem.Trial.Verdict == Launched)
}

// tryWaking puts one node on trial, as far as can be from the floor's.
func (d *decision) tryWaking(g *group) {
	if g.mem.Trial != (Trial{Began: g.mem.Trial.Began}) {
		return
	}
	wakeable := d.wakeable(g)
	if last := wakeable.Minus(wakeable.First(wakeable.Len() - 1)); !last.Empty() {
		g.wakes = append(g.wakes, wake{nodes: last, trial: true, reason: "a trial of whether the cloud launches a node that has no job"})
	}
}
