package policy

import (
	"fmt"
	"maps"
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// withGhosts returns the cluster as it would be if Slurm launched every group's
// nodes itself. A group whose nodes join gets a ghost for each one that Slurm
// lacks: booting for a launch, stopping for an instance that is being ended, and
// off for the rest of its max. Every step then treats it as any other group.
func (m *Memory) withGhosts(in Input, rolls []*roll) Input {
	if rolls == nil {
		return in
	}
	s := *in.Slurm
	s.Nodes, s.Partitions, s.Reservations = slices.Clone(s.Nodes), slices.Clone(s.Partitions), slices.Clone(s.Reservations)
	in.Slurm, in.Groups = &s, slices.Clone(in.Groups)
	for i, r := range rolls {
		if r != nil {
			facts := &in.Groups[i]
			r.restate(&s)
			r.addGhosts(&s, facts.Config.Name, facts.Config.Max, m.group(facts.Config.Name).Launches.Boots)
			facts.Nodes, facts.roll = r.placeholders.Union(r.live, r.strangers, r.ending, r.ghosts), r
		}
	}
	return in
}

// restate gives each node the state of its instance.
func (r *roll) restate(s *cluster.Snapshot) {
	states, up := &s.States, r.live.Union(r.strangers)
	for n := range up.Union(r.placeholders, r.ending).All() {
		r.suspends = r.suspends || s.Nodes[n].SuspendTime > 0 || states.Exempt.Has(n)
		s.Nodes[n].SuspendTime = 0
	}
	for _, state := range []*nodeset.Set{&states.Off, &states.Booting, &states.Up, &states.Stopping} {
		*state = state.Minus(up, r.ending, r.dead)
	}
	states.Up, states.Stopping = states.Up.Union(up), states.Stopping.Union(r.ending)
	states.Exempt = states.Exempt.Union(r.strangers)
}

// model is the node that new ones are taken to be like, or -1: a placeholder,
// unless a real node shows that it promises too much.
func (r *roll) model(s *cluster.Snapshot) int {
	model := -1
	for _, nodes := range []nodeset.Set{r.live, r.placeholders} {
		for n := range nodes.All() {
			model = n
		}
	}
	if !r.placeholders.Has(max(model, 0)) {
		return model
	}
	for n := range r.live.All() {
		if !offers(s.Nodes[n].Shape, s.Nodes[model].Shape) ||
			slices.ContainsFunc(s.Partitions, func(p cluster.Partition) bool { return p.Nodes.Has(model) && !p.Nodes.Has(n) }) {
			r.misfit = s.Nodes[n].Name
			return n
		}
	}
	return model
}

func offers(node, promise *cluster.Shape) bool {
	lacksGRES := func(want cluster.GRES) bool {
		return !slices.ContainsFunc(node.GRES, func(has cluster.GRES) bool {
			return has.Name == want.Name && (want.Type == "" || has.Type == want.Type) && has.Count >= want.Count
		})
	}
	return node.CPUs >= promise.CPUs && node.Memory >= promise.Memory && !slices.ContainsFunc(promise.GRES, lacksGRES) &&
		!slices.ContainsFunc(promise.Features, func(f string) bool { return !slices.Contains(node.Features, f) })
}

func (r *roll) addGhosts(s *cluster.Snapshot, group string, most int, boots map[string]*Boot) {
	model, shape := r.model(s), &cluster.Shape{Sockets: 1, ThreadsPerCore: 1}
	if model >= 0 {
		shape = s.Nodes[model].Shape
	}
	add := func(state *nodeset.Set, names ...string) {
		var added nodeset.Set
		for _, name := range names {
			added.Add(len(s.Nodes))
			s.Nodes = append(s.Nodes, cluster.Node{Name: name, Shape: shape})
		}
		*state, r.ghosts = state.Union(added), r.ghosts.Union(added)
	}
	unnamed := func(n int) []string { return slices.Repeat([]string{"a new node of " + group}, max(n, 0)) }
	add(&s.States.Booting, slices.Sorted(maps.Keys(boots))...)
	add(&s.States.Stopping, unnamed(r.unseen)...)
	add(&s.States.Off, unnamed(most-r.live.Union(r.strangers, r.ending, r.ghosts).Len())...)
	if model < 0 {
		return
	}
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.Nodes.Has(model) {
			p.Nodes = p.Nodes.Union(r.ghosts)
		}
	}
	for i := range s.Reservations {
		if res := &s.Reservations[i]; res.Maintenance && res.Nodes.Has(model) && res.Nodes.Covers(r.placeholders) {
			res.Nodes = res.Nodes.Union(r.ghosts)
		}
	}
}

// absent are the group's nodes that no job can take, or will. Only the removal
// fence holds any of them.
func (g *group) absent() nodeset.Set {
	if g.roll == nil {
		return nil
	}
	return g.roll.ghosts.Union(g.roll.ending, g.roll.dead)
}

func (d *decision) noteRoll(g *group) {
	r := g.roll
	if r.placeholders.Empty() && r.live.Len() < g.boundary {
		d.note(g.Name, TopicNoNodes, "Slurm has no placeholder for it, so jobs can't queue for nodes that aren't up; "+
			"add NodeName=%s State=FUTURE to slurm.conf, with the nodes' shape", placeholderNames(&g.Group, g.boundary))
	}
	if r.misfit != "" {
		d.note(g.Name, TopicNoNodes, "node %s lacks CPUs, memory, GRES, a feature or a partition that the placeholders have, "+
			"so some jobs queue for a node that never comes; make the two agree", r.misfit)
	}
	if r.suspends {
		d.note(g.Name, TopicSuspendTime, "Slurm's power saving would suspend its nodes with their instances running, or exempts them from removal; "+
			"set SuspendTime=INFINITE on their partitions, and list them in no SuspendExc setting")
	}
	// A node can join before the cloud lists its instance, but not a read later.
	if since := g.mem.Joins.Strange; !r.strangers.Empty() && g.cloud.ReadAt.Sub(since) > d.Policy.Daemon.Interval {
		d.note(g.Name, TopicUnmatched, "%s can't be paired with just one instance, and so won't be removed; start slurmd with --instance-id",
			some(d.Slurm.Names(r.strangers), "node"))
	}
	if failure := g.mem.Joins.Failure; failure != "" {
		d.note(g.Name, TopicUpdateFailed, "an instance could not be ended: %s", failure)
	}
}

// some names one thing, or counts several and gives an example.
func some(names []string, thing string) string {
	if len(names) == 1 {
		return thing + " " + names[0]
	}
	return fmt.Sprintf("%s, such as %s,", count(len(names), thing), names[0])
}
