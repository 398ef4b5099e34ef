package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

const (
	// clockSlack allows for a cloud's clock being ahead of Slurm's.
	clockSlack = time.Minute
	// silentReason is Slurm's own for a node whose slurmd has stopped answering.
	silentReason = "Not responding"
	// evictedReason ends the reason that a Kubernetes operator gives a node as its pod stops.
	evictedReason = "Pod is terminating"
)

// roll pairs the Slurm nodes of a group whose nodes join with its instances.
type roll struct {
	placeholders nodeset.Set
	retired      nodeset.Set // dynamic nodes that were up, and are placeholders only until they are deleted
	// Each node that has joined is in one of these four.
	live      nodeset.Set
	ending    nodeset.Set // its instance is being ended
	dead      nodeset.Set // its instance has gone
	strangers nodeset.Set // it can't be paired with just one instance

	instances map[int]*fleet.Instance // by node
	// unseen counts the instances that are being ended and have no node.
	unseen int
	// anonymous are nodes outside the group that could be on one of its instances.
	anonymous nodeset.Set
	// ghosts stand for the nodes that Slurm doesn't have.
	ghosts nodeset.Set
	// misfit names a node that offers less than the placeholders promise.
	misfit string
	// suspends is set if Slurm's power saving acts on the nodes.
	suspends bool
}

// owned is an instance of the group with that index.
type owned struct {
	group int
	*fleet.Instance
}

// directory finds the instances of every group by what a node may know of its own.
type directory struct {
	byID, byName, byAddress map[string][]owned
}

func hostName(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return host
}

func newDirectory(groups []Facts) directory {
	dir := directory{map[string][]owned{}, map[string][]owned{}, map[string][]owned{}}
	file := func(index map[string][]owned, key string, o owned) {
		if key != "" && !slices.Contains(index[key], o) {
			index[key] = append(index[key], o)
		}
	}
	for g, facts := range groups {
		if !facts.read() {
			continue
		}
		for i := range facts.Cloud.Instances {
			o := owned{g, &facts.Cloud.Instances[i]}
			file(dir.byID, o.ID, o)
			file(dir.byAddress, o.Address, o)
			for _, name := range o.Names {
				file(dir.byName, hostName(name), o)
			}
		}
	}
	return dir
}

func (f Facts) joins() bool { return f.Cloud != nil && f.Config.Provider.Lever().NodesJoin() }
func (f Facts) read() bool  { return f.Cloud != nil && f.Cloud.Err == nil }

// find returns the instances that a node could be on.
func (dir directory) find(node *cluster.Node) []owned {
	if node.InstanceID != "" {
		return dir.byID[node.InstanceID]
	}
	// A Kubernetes operator names the machine under a slurmd's pod in the Comment.
	var comment struct{ Node string }
	if node.Comment != "" {
		_ = json.Unmarshal([]byte(node.Comment), &comment) // any other text names none
	}
	for _, found := range [][]owned{dir.byName[hostName(comment.Node)], dir.byName[hostName(node.Name)], dir.byAddress[node.Address]} {
		// Names and addresses are reused, and a node that was up before an instance isn't its node.
		found = slices.DeleteFunc(slices.Clone(found), func(o owned) bool {
			return !node.LastBusy.IsZero() && o.Launched.Sub(node.LastBusy) > clockSlack
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// callRolls returns a roll for each group whose nodes join, or nil if there is none.
func (m *Memory) callRolls(in Input) []*roll {
	if !slices.ContainsFunc(in.Groups, Facts.joins) {
		return nil
	}
	c := rollCall{Input: in, memory: m, rolls: make([]*roll, len(in.Groups)), removing: make([]nodeset.Set, len(in.Groups))}
	foreign := in.Slurm.States.Future
	for g, facts := range in.Groups {
		if !facts.joins() {
			foreign = foreign.Union(facts.Nodes)
			continue
		}
		c.rolls[g] = &roll{placeholders: facts.Nodes.Intersect(in.Slurm.States.Future), instances: map[int]*fleet.Instance{}}
		c.removing[g] = fenced(in.Slurm, RemovalFence(facts.Config.Name))
	}
	for n := range in.Slurm.States.Future.Intersect(in.Slurm.States.Dynamic).All() {
		if g := c.owner(n, nil); g >= 0 && !in.Slurm.Nodes[n].LastBusy.IsZero() {
			c.rolls[g].placeholders.Remove(n)
			c.rolls[g].retired.Add(n)
		}
	}
	dir := newDirectory(in.Groups)
	found, claims := map[int][]owned{}, map[*fleet.Instance]int{}
	for n := range in.Slurm.Nodes {
		if !foreign.Has(n) {
			found[n] = c.identify(dir, n)
			for _, o := range found[n] {
				claims[o.Instance]++
			}
		}
	}
	var anonymous nodeset.Set
	for n := range foreign.Intersect(in.Slurm.States.Up).All() {
		if slices.ContainsFunc(dir.find(&in.Slurm.Nodes[n]), func(o owned) bool { return claims[o.Instance] == 0 }) {
			anonymous.Add(n)
		}
	}
	for n, candidates := range found {
		switch g := c.owner(n, candidates); {
		case g >= 0:
			c.enter(g, n, candidates, len(candidates) == 1 && claims[candidates[0].Instance] == 1)
		case in.Slurm.States.Dynamic.Has(n) && in.Slurm.Nodes[n].InstanceID == "":
			anonymous.Add(n)
		}
	}
	for g, r := range c.rolls {
		if r == nil || !in.Groups[g].read() {
			continue
		}
		r.anonymous = anonymous
		for i := range in.Groups[g].Cloud.Instances {
			if instance := &in.Groups[g].Cloud.Instances[i]; claims[instance] == 0 && c.joinsOf(g).ends(instance) {
				r.unseen++
			}
		}
	}
	return c.rolls
}

func fenced(s *cluster.Snapshot, fence string) nodeset.Set {
	if i := slices.IndexFunc(s.Reservations, func(r cluster.Reservation) bool { return r.Name == fence }); i >= 0 {
		return s.Reservations[i].Nodes
	}
	return nil
}

// rollCall is the working state of callRolls.
type rollCall struct {
	Input
	memory   *Memory
	rolls    []*roll
	removing []nodeset.Set // the nodes in each group's removal fence
}

func (c *rollCall) joinsOf(g int) *Joins { return &c.memory.group(c.Groups[g].Config.Name).Joins }

// identify falls back on memory for an instance whose address can't be read now.
func (c *rollCall) identify(dir directory, n int) []owned {
	node := &c.Slurm.Nodes[n]
	if found := dir.find(node); len(found) > 0 || node.InstanceID != "" {
		return found
	}
	for g := range c.Groups {
		if found := dir.byID[c.joinsOf(g).Nodes[node.Name]]; len(found) > 0 {
			return found
		}
	}
	return nil
}

// owner is the group that a node is in, or -1: by its instance, by its name or
// its past, or else by a feature that has the group's name.
func (c *rollCall) owner(n int, candidates []owned) int {
	if len(candidates) > 0 {
		return candidates[0].group
	}
	node, byFeature := &c.Slurm.Nodes[n], -1
	for g, facts := range c.Groups {
		switch {
		case c.rolls[g] == nil:
		case facts.Nodes.Has(n) || c.removing[g].Has(n) || c.joinsOf(g).Nodes[node.Name] != "":
			return g
		case byFeature < 0 && c.Slurm.States.Dynamic.Has(n) && slices.Contains(node.Shape.Features, facts.Config.Name):
			byFeature = g
		}
	}
	return byFeature
}

// evicted reports whether a node's pod was stopped while its group was being thinned.
func (c *rollCall) evicted(g, n int) bool {
	return strings.HasSuffix(c.Slurm.Nodes[n].Reason, evictedReason) && fenced(c.Slurm, ShrinkFence(c.Groups[g].Config.Name)).Has(n)
}

func (c *rollCall) enter(g, n int, candidates []owned, sure bool) {
	r, facts, joins, node := c.rolls[g], c.Groups[g], c.joinsOf(g), &c.Slurm.Nodes[n]
	if sure {
		r.instances[n] = candidates[0].Instance
	}
	removing, down := c.removing[g].Has(n), c.Slurm.States.Down.Has(n)
	silent := down && node.Reason == silentReason
	was := joins.Nodes[node.Name]
	if c.memory.group(facts.Config.Name).Launches.Boots[node.InstanceID] != nil {
		was = node.InstanceID // it may have joined and gone between two cycles
	}
	switch {
	case !facts.read() && removing:
		r.ending.Add(n)
	case !facts.read():
		r.live.Add(n)
	case facts.Config.Provider.Lever() == config.LeverFloor && (silent || down && (removing || c.evicted(g, n))):
		r.dead.Add(n)
	case facts.Config.Provider.Lever() == config.LeverFloor:
		r.live.Add(n)
	case slices.ContainsFunc(candidates, func(o owned) bool { return joins.ends(o.Instance) }):
		r.ending.Add(n)
	case sure:
		r.live.Add(n)
	case len(candidates) > 0:
		r.strangers.Add(n)
	case was != "" && node.InstanceID != "" && node.InstanceID != was:
		r.strangers.Add(n) // a newer instance than the cloud has shown has taken its name
	case was != "" || removing || silent:
		r.dead.Add(n)
	default:
		r.strangers.Add(n)
	}
}
