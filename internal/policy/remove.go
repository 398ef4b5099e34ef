package policy

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/nodeset"
)

// mostEnded bounds the instances in one action, so that a launch never waits long behind it.
const mostEnded = 20

// RemovalFence names the fence that holds a node from before its instance is
// ended until the node is retired.
func RemovalFence(group string) string { return fenceName(group, causeRemove) }

// idleFence holds the nodes that are about to go.
func (g *group) idleFence() *fence {
	if g.roll != nil {
		return &g.fences[causeRemove]
	}
	return &g.fences[causeIdle]
}

// fenceLeavers keeps jobs off the nodes whose instances are going or gone, and
// marks for removal those that have long been unusable.
func (d *decision) fenceLeavers(g *group) {
	if g.roll == nil {
		return
	}
	leavers := g.powered.Minus(g.awake).Union(g.roll.dead)
	g.fences[causeRemove].wish(leavers, "their instances are going, or have gone")
	if !g.Repair || g.Mode != config.ModeOn || g.lever != config.LeverSize || !d.powers(g) {
		return
	}
	d.remove(g, d.unusable(g), g.whyUnusable())
}

// remove fences nodes. Those that were already fenced when they were seen empty
// are powered down, or their instances are ended.
func (d *decision) remove(g *group, nodes nodeset.Set, reason string) {
	if nodes.Empty() {
		return
	}
	f := g.idleFence()
	f.wish(f.want.Union(nodes), reason)
	switch ready := nodes.Intersect(f.standing(d.Now)); {
	case ready.Empty():
	case g.roll != nil:
		g.doomed, g.doomReason = g.doomed.Union(ready), reason
	default:
		d.act(Action{Group: g.Name, Kind: PowerDown, Nodes: d.Slurm.Names(ready), Reason: reason})
	}
}

// endInstances takes one kind of removal a cycle, and none beside an update.
func (d *decision) endInstances(g *group) {
	joins := &g.mem.Joins
	if g.lever != config.LeverSize || g.Mode != config.ModeOn || !d.powers(g) || g.updated ||
		g.mem.Update != nil || joins.underWay() || d.Now.Before(joins.RetryAt) {
		return
	}
	for _, choose := range []func(*group) Action{d.endAgain, d.endEmpty, d.endUnjoined} {
		action := choose(g)
		if len(action.Instances) == 0 {
			continue
		}
		if risk := d.removalRisk(g); risk != "" {
			d.note(g.Name, TopicShrinkBlocked, "no instance is ended while %s", risk)
			return
		}
		action.Group, action.Kind = g.Name, Terminate
		d.act(action)
		return
	}
}

func (d *decision) removalRisk(g *group) string {
	switch {
	case d.roaming:
		return roamingJobs
	case g.cloud.Exposed != "" && !g.awake.Minus(g.fences[causeRemove].standing(d.Now).Minus(g.busy), g.overdue).Empty():
		return g.cloud.Exposed
	}
	return ""
}

func (d *decision) terminate(g *group, nodes nodeset.Set, most int, reason string) Action {
	nodes = pick(min(most, mostEnded), nodes)
	action := Action{Nodes: d.Slurm.Names(nodes), Reason: reason}
	for n := range nodes.All() {
		action.Instances = append(action.Instances, g.roll.instances[n].ID)
	}
	return action
}

// endAgain repeats the requests whose fate is unknown.
func (d *decision) endAgain(g *group) Action {
	var nodes nodeset.Set
	for n := range g.roll.ending.Intersect(g.fences[causeRemove].standing(d.Now)).Minus(g.busy, g.broken, d.Slurm.States.Exempt, d.reserved).All() {
		if instance := g.roll.instances[n]; instance != nil && !instance.Ending && !d.Now.Before(g.mem.Joins.Ending[instance.ID].Again) {
			nodes.Add(n)
		}
	}
	return d.terminate(g, nodes, mostEnded, "the last request shows no effect")
}

// endEmpty waits for the floor to fall first, or the cloud would replace the
// nodes. That is just what a broken one needs.
func (d *decision) endEmpty(g *group) Action {
	if broken := g.doomed.Intersect(g.broken); !broken.Empty() {
		return d.terminate(g, broken, mostEnded, g.whyUnusable())
	}
	return d.terminate(g, g.doomed, max(g.cloud.Size, g.cloud.Live())-g.limits.Floor-len(g.mem.Joins.Ending), g.doomReason)
}

// endUnjoined gives up on instances that no node could be on. With no launch
// time the cloud hasn't given the address either, by which one might be found.
func (d *decision) endUnjoined(g *group) Action {
	var expired []string
	for _, i := range g.cloud.Instances {
		if boot := g.mem.Launches.Boots[i.ID]; boot != nil && boot.Expired && !i.Launched.IsZero() {
			expired = append(expired, i.ID)
		}
	}
	if doubts := g.roll.strangers.Union(g.roll.anonymous); len(expired) > 0 && !doubts.Empty() {
		d.note(g.Name, TopicUnmatched, "%s seems not to have joined Slurm, but stays because %s could be on it; start slurmd with --instance-id",
			some(expired, "instance"), some(d.Slurm.Names(doubts), "node"))
		return Action{}
	}
	return Action{Instances: expired[:min(len(expired), mostEnded)], Reason: "they have not joined Slurm in " + span(g.JoinTimeout)}
}

// retireDead makes placeholders of the nodes whose instances have gone, which
// lets them leave the fence. Slurm deletes no node that is in a reservation.
func (d *decision) retireDead(g *group) {
	if g.roll == nil || !g.inCustody || g.paused || !d.Slurm.Settings.Admin {
		return
	}
	states := &d.Slurm.States
	// Someone's drain of a node in slurm.conf stands.
	if dead := g.roll.dead.Intersect(g.fences[causeRemove].standing(d.Now)).Minus(states.Busy, states.Drained.Minus(states.Dynamic)); !dead.Empty() {
		d.act(Action{Group: g.Name, Kind: Vacate, Nodes: d.Slurm.Names(dead), Reason: "their instances have gone"})
	}
	unused := g.roll.retired.Minus(g.fencedByAny(), d.reserved)
	if unused.Empty() || d.Slurm.Unreadable > 0 {
		return
	}
	// Slurm would give a deleted node's place in a job's list to the next that joins.
	for _, jobs := range [][]cluster.Job{d.Slurm.Pending, d.Slurm.Running} {
		for i := range jobs {
			for _, n := range slices.Concat(jobs[i].Request.Named, jobs[i].Request.Excluded) {
				unused.Remove(n)
			}
		}
	}
	if !unused.Empty() {
		d.act(Action{Group: g.Name, Kind: Delete, Nodes: d.Slurm.Names(unused), Reason: "they are dynamic nodes whose instances have gone"})
	}
}

// dropAbsent takes out of the fences what stood in them only for the steps' sake.
func (d *decision) dropAbsent(g *group) {
	if g.roll == nil {
		return
	}
	for c := range causes {
		if f := &g.fences[c]; c == causeRemove {
			f.want = f.want.Minus(g.roll.ghosts)
		} else {
			f.want = f.want.Minus(g.absent())
		}
	}
}
