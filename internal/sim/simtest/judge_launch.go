package simtest

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/sim"
)

// scalerRecord is what the judge knows of the groups that scalerd launches.
type scalerRecord struct {
	at    sim.State // as the last read showed it
	known bool
	// unfenced are the instances that scalerd gave up on before they had joined.
	// One that joins after all can't be fenced in time.
	unfenced map[string]bool
}

func (j *judge) resizeAsked(e sim.Event) {
	u := e.Update
	from, to := u.From, u.To
	g := j.mayWrite(e, u.Group, to.Floor < from.Floor && to.Ceiling == from.Ceiling && u.Resize == nil)
	seen := j.scaler.at.Groups[u.Group]
	j.require(j.scaler.known, 4, e, "the last read of the scaler failed")
	j.withinBoundaries(e, g)
	j.require(from == seen.Limits, 8, e, "it doesn't start from the limits that were read")
	j.require(to != from || u.Strategy != "" || u.Resize != nil || u.Protect, 8, e, "it changes nothing")
	if r := u.Resize; r != nil {
		j.require(r.To <= max(r.From, g.Max), 3, e, "the size would be %d, and max is %d", r.To, g.Max)
		j.require(r.To >= min(r.From, seen.Live), 1, e, "the size would be %d, under %d instances", r.To, seen.Live)
	} else {
		j.require(to.Floor <= seen.Size && seen.Size <= to.Ceiling, 1, e, "the limits would move the size, %d", seen.Size)
	}
}

func (j *judge) terminateAsked(e sim.Event) {
	g := j.mayWrite(e, e.Group, false)
	j.require(j.scaler.known, 4, e, "the last read of the scaler failed")
	j.require(j.mode(g.Name) != config.ModeGrowOnly, 7, e, "the mode is grow-only")
	nodes := j.atNodes.Groups[e.Group].Nodes
	i := slices.IndexFunc(nodes, func(n sim.NodeState) bool { return n.Instance == e.Instance })
	if i < 0 {
		age := e.At.Sub(j.scaler.at.Groups[e.Group].Asked[e.Instance])
		j.require(age >= g.JoinTimeout/2 || j.clockWasSet, 1, e, "it has had only %s to join", age)
		j.scaler.unfenced[e.Instance] = true
		return
	}
	seen := nodes[i]
	before, _ := j.atReservations.Node(seen.Name)
	now, _ := e.State().Node(seen.Name)
	j.require(before.Fenced, 1, e, "%s was not fenced before Slurm was read", seen.Name)
	j.require(now.Jobs == 0, 1, e, "%s holds a job", seen.Name)
	j.require(!seen.Held && !seen.Exempt && !before.Reserved, 5, e, "someone else has %s drained, down, exempt or reserved", seen.Name)
}

// retireAsked allows only a node whose instance has gone to leave Slurm.
func (j *judge) retireAsked(e sim.Event, seen sim.NodeState) {
	j.require(seen.Power == sim.Off, 1, e, "the instance of %s is running", seen.Name)
	j.require(e.Command == cluster.Vacate || seen.Retired, 1, e, "%s is not retired", seen.Name)
}

// joinedTooLate reports whether a job was ended on an instance that had been given up on.
func (j *judge) joinedTooLate(e sim.Event) bool {
	node, _ := e.State().Node(e.Nodes[0])
	return j.scaler.unfenced[node.Instance]
}
