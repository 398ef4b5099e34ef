package pcstest

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/fleet"
)

func TestUnknownsDecideWhichNodesDie(t *testing.T) {
	for name, c := range map[string]struct {
		unknowns         Unknowns
		to               fleet.Limits
		terminate, nodes []int
	}{
		"raise fills gaps":  {Unknowns{}, fleet.Limits{Floor: 2, Ceiling: 5}, nil, []int{1, 2, 3, 4, 5}},
		"highest go":        {Unknowns{}, fleet.Limits{Floor: 2, Ceiling: 2}, []int{4, 5}, []int{1, 3}},
		"lowest go":         {Unknowns{RemoveLowest: true}, fleet.Limits{Floor: 2, Ceiling: 2}, []int{1, 3}, []int{4, 5}},
		"freed nodes stay":  {Unknowns{}, fleet.Limits{Floor: 1, Ceiling: 4}, nil, []int{1, 3, 4, 5}},
		"freed nodes ended": {Unknowns{LowerFloorEndsJobs: true}, fleet.Limits{Floor: 1, Ceiling: 4}, []int{3}, []int{1, 3, 4, 5}},
	} {
		s := Server{cluster: Cluster{Unknowns: c.unknowns}}
		g := group{Group: Group{Limits: fleet.Limits{Floor: 2, Ceiling: 4}}, indexes: []int{1, 3, 4, 5}}
		want := Change{Terminate: c.terminate, Nodes: c.nodes, Static: c.nodes[:c.to.Floor], Resized: len(c.nodes) != 4}
		if diff := cmp.Diff(want, s.plan(&g, c.to)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
