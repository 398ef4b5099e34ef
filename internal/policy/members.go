package policy

import (
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
)

// Members finds each group's Slurm nodes. No node is in two groups: a group's
// nodes key comes before another's name, and an earlier group before a later.
func Members(groups []config.Group, nodes []cluster.Node) []nodeset.Set {
	listed := map[string]int{}
	named := map[string]int{}
	for i := len(groups) - 1; i >= 0; i-- {
		if groups[i].Nodes == "" {
			named[groups[i].Name] = i
			continue
		}
		names, _ := hostlist.Expand(groups[i].Nodes) // checked when the file was read
		for _, name := range names {
			listed[name] = i
		}
	}
	members := make([]nodeset.Set, len(groups))
	for n := range nodes {
		name := nodes[n].Name
		i, ok := listed[name]
		if stem := strings.TrimRight(name, "0123456789"); !ok && stem != name && strings.HasSuffix(stem, "-") {
			i, ok = named[stem[:len(stem)-1]]
		}
		if ok {
			members[i].Add(n)
		}
	}
	return members
}

// RosterMembers is Members for a Memory.Roster. A group that the policy no
// longer names keeps only the nodes that no other has taken over.
func RosterMembers(p *config.Policy, roster []config.Group, nodes []cluster.Node) []nodeset.Set {
	members := Members(p.Groups, nodes)
	if removed := roster[len(p.Groups):]; len(removed) > 0 {
		for _, set := range Members(removed, nodes) {
			members = append(members, set.Minus(members...))
		}
	}
	return members
}
