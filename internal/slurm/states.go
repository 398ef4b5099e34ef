package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// addState files node i under its state, such as "MIXED+CLOUD+POWERING_UP".
func addState(s *cluster.States, i int, n *node) {
	var future, stopping, booting, off bool
	if n.UsedCPUs > 0 {
		s.Busy.Add(i)
	}
	for flag := range strings.SplitSeq(n.state, "+") {
		switch strings.TrimSuffix(flag, "*") {
		case "FUTURE":
			future = true
		case "DYNAMIC_NORM":
			s.Dynamic.Add(i)
		case "POWER_DOWN", "POWERING_DOWN":
			stopping = true
		case "POWER_UP", "POWERING_UP":
			booting = true
		case "POWERED_DOWN":
			off = true
		case "ALLOCATED", "MIXED", "COMPLETING":
			s.Busy.Add(i)
		case "DOWN":
			s.Down.Add(i)
		case "INVALID_REG":
			s.Invalid.Add(i)
			s.Drained.Add(i)
		case "DRAIN", "FAIL", "ERROR", "REBOOT_REQUESTED", "REBOOT_ISSUED":
			s.Drained.Add(i)
		}
	}
	switch {
	case future:
		s.Future.Add(i)
	case stopping:
		s.Stopping.Add(i)
	case booting, off && n.UsedCPUs > 0: // a job is bound a moment before its node is resumed
		s.Booting.Add(i)
	case off:
		s.Off.Add(i)
	default:
		s.Up.Add(i)
	}
}

// exemptByName returns the nodes that SuspendExcNodes keeps up. An item such as
// "od-[1-8]:2" keeps the first two that are up, idle and healthy.
func (r *reading) exemptByName(s *cluster.Snapshot, index nodeIndex) (nodeset.Set, error) {
	var exempt nodeset.Set
	var v values
	usable := s.States.Up.Minus(s.States.Busy, s.States.Down, s.States.Drained)
	for _, item := range items(r.conf.exemptNodes) {
		hosts, count, counted := strings.Cut(item, ":")
		nodes, unknown, err := index.find(hosts)
		set := nodeset.Of(nodes...)
		switch {
		case strings.EqualFold(hosts, "ALL"):
			set = nodeset.Of(index.places...)
		case unknown == hosts && !r.numberedLikeANode(hosts):
			// Which of a NodeSet's nodes a count keeps can't be told.
			set, counted = r.aroundNodeSet(hosts, s, index), false
		}
		if counted {
			set = set.Intersect(usable).First(v.number(count))
		}
		if err := cmp.Or(err, v.err); err != nil {
			return exempt, fmt.Errorf("SuspendExcNodes: %w", err)
		}
		exempt = exempt.Union(set)
	}
	return exempt, nil
}

// numberedLikeANode tells the name of a node that has gone from that of a NodeSet.
func (r *reading) numberedLikeANode(name string) bool {
	const digits = "0123456789"
	stem := strings.TrimRight(name, digits)
	return stem != name && (strings.HasSuffix(stem, "-") ||
		slices.ContainsFunc(r.nodes, func(n node) bool { return strings.TrimRight(n.Name, digits) == stem }))
}

// aroundNodeSet returns the nodes that may be in a NodeSet. No client lists its
// members, but they are in every partition that names it.
func (r *reading) aroundNodeSet(name string, s *cluster.Snapshot, index nodeIndex) nodeset.Set {
	set := nodeset.Of(index.places...)
	for i, p := range r.partitions {
		if slices.Contains(p.nodeSets, name) {
			set = set.Intersect(s.Partitions[i].Nodes)
		}
	}
	return set
}

// exemptByState returns the nodes that SuspendExcStates keeps up. A fence makes
// a node RESERVED too, but is set in order to power it down.
func exemptByState(states []string, nodes []node, reservations []cluster.Reservation) nodeset.Set {
	var exempt nodeset.Set
	if len(states) == 0 {
		return exempt
	}
	named := func(flag string) bool { // Slurm takes MAINT for MAINTENANCE
		return slices.ContainsFunc(states, func(state string) bool { return strings.HasPrefix(flag, state) })
	}
	for _, r := range reservations {
		if r.Active && !cluster.IsFence(r.Name) && named("RESERVED") {
			exempt = exempt.Union(r.Nodes)
		}
	}
	for i := range nodes {
		for flag := range strings.SplitSeq(nodes[i].state, "+") {
			if flag != "RESERVED" && named(flag) {
				exempt.Add(i)
			}
		}
	}
	return exempt
}
