package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
)

const (
	digits = "0123456789"
	// longestStem leaves room for a number within the longest name of a group.
	longestStem = 56
)

var (
	numbers   = regexp.MustCompile(`\d+`)
	notInName = regexp.MustCompile(`[^\w-]`)
)

// surveyPowerSaving makes a group of each kind of node that Slurm powers up and down.
func surveyPowerSaving(_ context.Context, _ Query, s *cluster.Snapshot) (*Draft, error) {
	if s.Settings.NoPowerSaving {
		return nil, errors.New("power saving is off in this Slurm: set SuspendProgram, ResumeProgram and SuspendTime in slurm.conf first")
	}
	d := &Draft{}
	for _, nodes := range kindsOfNode(s) {
		names := s.Names(nodes)
		hosts := hostlist.Compress(names)
		if firstNode(s, nodes).SuspendTime == 0 || s.States.Exempt.Covers(nodes) {
			d.leaveOut(hosts, "Slurm never powers it down")
		} else {
			d.groups = append(d.groups, group{name: d.freeName(stem(names)), hostlist: hosts, Limits: fleet.Limits{Ceiling: len(names)}})
		}
	}
	return d, nil
}

// kindsOfNode sorts together the nodes that differ only in their names' numbers.
func kindsOfNode(s *cluster.Snapshot) (kinds []nodeset.Set) {
	places := map[string]int{}
	for i, n := range s.Nodes {
		if s.States.Future.Has(i) {
			continue
		}
		kind := fmt.Sprint(numbers.ReplaceAllString(n.Name, "#"), queuesOf(s, nodeset.Of(i)),
			n.SuspendTime, n.Shape.CPUs, n.Shape.Memory, n.Shape.GRES, n.Shape.Features)
		place, seen := places[kind]
		if !seen {
			place, places[kind], kinds = len(kinds), len(kinds), append(kinds, nil)
		}
		kinds[place].Add(i)
	}
	return kinds
}

// stem is what the names start with, as the name of a group.
func stem(names []string) string {
	prefix := names[0]
	for _, name := range names {
		for !strings.HasPrefix(name, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	prefix = strings.Trim(notInName.ReplaceAllString(strings.TrimRight(prefix, digits), "-"), "-_")
	return cmp.Or(prefix[:min(len(prefix), longestStem)], "nodes")
}

func (d *Draft) freeName(stem string) string {
	name := stem
	for n := 2; slices.ContainsFunc(d.groups, func(g group) bool { return strings.EqualFold(g.name, name) }); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	return name
}
