package policy

import (
	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// repair ends scalerd's own drains, and returns to service the nodes that Slurm
// set DOWN for a missed boot. Any other reason is someone else's.
func (d *decision) repair(g *group) {
	if g.broken.Empty() || !d.Slurm.Settings.Admin || !g.inCustody {
		return
	}
	states := &d.Slurm.States
	var evicted, missed nodeset.Set
	for i := range g.broken.All() {
		switch node := &d.Slurm.Nodes[i]; {
		case node.Reason == cluster.EvictReason && !states.Down.Has(i):
			evicted.Add(i)
		case missedBoot(node.Reason) && !states.Drained.Has(i) && d.Now.Sub(node.ReasonAt).Abs() >= g.Backoff:
			if g.Repair || node.Name == g.mem.Trial.Downed { // the trial is scalerd's own doing
				missed.Add(i)
			}
		}
	}
	if !evicted.Empty() {
		d.act(Action{Group: g.Name, Kind: Undrain, Nodes: d.Slurm.Names(evicted), Reason: "scalerd drained them only to move their jobs"})
	}
	if !d.powers(g) || g.health == Tripped {
		return
	}
	if missed = missed.Minus(g.powered, g.busy, d.reserved); !missed.Empty() {
		d.act(Action{Group: g.Name, Kind: Restore, Nodes: d.Slurm.Names(missed), Reason: "they are DOWN only for a missed boot, " + span(g.Backoff) + " or more ago"})
	}
}

// countStuck reports the runnable jobs that have waited past stuck_after.
func (d *decision) countStuck(g *group) {
	var last *cluster.Job
	for _, claim := range g.claims {
		if claim.Job != last && d.waited(claim.Job) >= g.StuckAfter {
			g.stuck += claim.Job.Tasks
		}
		last = claim.Job
	}
	if g.stuck == 0 {
		return
	}
	why := "no limit of scalerd's holds them; see their reasons in squeue"
	if len(g.holds) > 0 {
		why = g.holds[len(g.holds)-1].Reason
	}
	d.note(g.Name, TopicStuck, "%s waiting for more than %s: %s", count(g.stuck, "job"), span(g.StuckAfter), why)
}
