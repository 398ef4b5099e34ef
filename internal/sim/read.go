package sim

import (
	"context"
	"slices"
	"strconv"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// nodeIndex gives each node's place in a snapshot.
type nodeIndex map[string]int

// list leaves out nodes that came or went between the parts of the read.
func (x nodeIndex) list(names []string) []int {
	var out []int
	for _, name := range names {
		if i, ok := x[name]; ok {
			out = append(out, i)
		}
	}
	return out
}

// Read takes a snapshot in three calls, between which the cluster can change.
func (s Slurm) Read(context.Context) (*cluster.Snapshot, error) {
	c := s.c
	snap := &cluster.Snapshot{Taken: c.HostTime(), Settings: cluster.Settings{
		Version: "simulated", SlurmUser: "slurm", Admin: !c.spec.NoRights,
		ResumeTimeout: c.spec.ResumeTimeout, SuspendTimeout: c.spec.SuspendTimeout,
	}}
	var reserved [][]string
	var index nodeIndex
	parts := []struct {
		call Call
		read func()
	}{
		{ReadReservations, func() { reserved = c.readReservations(snap) }},
		{ReadNodes, func() { index = c.readNodes(snap) }},
		{ReadJobs, func() { c.readJobs(snap, index) }},
	}
	for _, part := range parts {
		if err := s.ask(part.call, func() error { part.read(); return nil }); err != nil {
			return nil, err
		}
	}
	for i, names := range reserved {
		snap.Reservations[i].Nodes = nodeset.Of(index.list(names)...)
	}
	return snap, nil
}

// readReservations returns each one's nodes, which have no index yet.
func (c *Cluster) readReservations(snap *cluster.Snapshot) (nodes [][]string) {
	for _, r := range c.reservations {
		snap.Reservations = append(snap.Reservations, cluster.Reservation{
			Name: r.Name, Start: r.Start, End: r.End, Active: !r.Start.After(c.now), Maintenance: r.Maintenance,
		})
		nodes = append(nodes, r.Nodes)
	}
	return nodes
}

func (c *Cluster) readNodes(snap *cluster.Snapshot) nodeIndex {
	index := make(nodeIndex, len(c.nodes))
	snap.Nodes = make([]cluster.Node, 0, len(c.nodes))
	for _, g := range c.groups {
		var members nodeset.Set
		for _, n := range g.nodes {
			i := len(snap.Nodes)
			index[n.name] = i
			members.Add(i)
			snap.Nodes = append(snap.Nodes, cluster.Node{
				Name: n.name, Shape: g.shape, UsedCPUs: n.usedCPUs,
				LastBusy: n.lastBusy, SuspendTime: c.spec.SuspendTime, Reason: n.reason, ReasonAt: n.reasonAt,
			})
			if n.machine != nil {
				snap.Nodes[i].InstanceID, snap.Nodes[i].SuspendTime = n.machine.id, 0
				snap.States.Dynamic.Add(i)
			} else if n.power == Up {
				snap.Nodes[i].InstanceID = n.launch.instance
			}
			c.addStates(&snap.States, n, i)
		}
		for number := 1; g.Launched && number <= placeholders; number++ {
			members.Add(len(snap.Nodes))
			snap.States.Future.Add(len(snap.Nodes))
			snap.Nodes = append(snap.Nodes, cluster.Node{Name: g.Name + "-" + strconv.Itoa(firstPlaceholder+number), Shape: g.shape})
		}
		for _, name := range g.Partitions {
			p := partition(snap, name)
			p.Nodes = p.Nodes.Union(members)
		}
	}
	return index
}

func partition(snap *cluster.Snapshot, name string) *cluster.Partition {
	i := slices.IndexFunc(snap.Partitions, func(p cluster.Partition) bool { return p.Name == name })
	if i < 0 {
		i = len(snap.Partitions)
		snap.Partitions = append(snap.Partitions, cluster.Partition{Name: name, Up: true, Tier: 1})
	}
	return &snap.Partitions[i]
}

func (c *Cluster) addStates(states *cluster.States, n *node, i int) {
	switch {
	case n.retired:
		states.Future.Add(i)
	case n.leaving || n.power == Stopping:
		states.Stopping.Add(i)
	case n.power == Up:
		states.Up.Add(i)
	case n.power == Booting:
		states.Booting.Add(i)
	default:
		states.Off.Add(i)
	}
	if n.jobs > 0 {
		states.Busy.Add(i)
	}
	if n.down {
		states.Down.Add(i)
	}
	if n.drained || n.leaving {
		states.Drained.Add(i)
	}
	if n.exempt || c.spec.FloorExempt && n.inFloor() {
		states.Exempt.Add(i)
	}
}

func (c *Cluster) readJobs(snap *cluster.Snapshot, index nodeIndex) {
	for _, j := range c.pending {
		snap.Pending = append(snap.Pending, j.row(index))
	}
	for _, j := range c.running {
		row := j.row(index)
		snap.Running = append(snap.Running, row)
		for _, i := range row.Nodes {
			snap.States.Busy.Add(i)
		}
	}
}
