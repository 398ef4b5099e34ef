package demand_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
)

func drawSite(t *rapid.T) *site {
	s := newSite()
	states := &s.Slurm.States
	for node := range s.Slurm.Nodes {
		switch rapid.IntRange(0, 9).Draw(t, "state") {
		case 4:
			s.move(&states.Booting, node)
		case 5:
			s.move(&states.Stopping, node)
		case 6:
			s.move(&states.Future, node)
		case 7:
			states.Down.Add(node)
		case 8, 9:
			s.up(rapid.IntRange(0, 16).Draw(t, "used"), node)
		}
	}
	for g := range s.Groups {
		s.Groups[g].Max = rapid.IntRange(0, 12).Draw(t, "max")
		s.Groups[g].Room = rapid.IntRange(0, 12).Draw(t, "room")
	}
	if rapid.Bool().Draw(t, "pool") {
		s.pool(0, od, spot)
	}
	return s
}

var requests = rapid.Custom(func(t *rapid.T) req {
	number := func(low, top int) int { return rapid.IntRange(low, top).Draw(t, "number") }
	r := req{
		MinNodes: number(1, 3), Tasks: number(1, 12), CPUsPerTask: number(1, 6), Exclusive: number(0, 4) == 4,
		Memory:     memory(int64(number(1, 8)), rapid.SampledFrom([]cluster.Per{cluster.PerNode, cluster.PerCPU}).Draw(t, "per")),
		Constraint: rapid.SampledFrom([]string{"", "", "", "od", "[spot|od]", "od*1"}).Draw(t, "constraint"),
	}
	if extra := number(-1, 1); extra >= 0 {
		r.MaxNodes = r.MinNodes + extra
	}
	if number(0, 2) == 0 {
		r.MinNodes, r.MaxNodes, r.Tasks = 1, 1, 1
	}
	switch number(0, 5) {
	case 3:
		r.GRES, r.Constraint = gpus(int64(number(1, 4)), rapid.SampledFrom([]cluster.Per{cluster.PerNode, cluster.PerJob, cluster.PerTask}).Draw(t, "per")), ""
	case 4:
		r.Named = []int{number(0, 15)}
	case 5:
		r.Excluded = []int{number(0, 15)}
	}
	return r
})

func drawQueue(t *rapid.T) *site {
	s := drawSite(t)
	for _, r := range rapid.SliceOfN(requests, 1, 12).Draw(t, "requests") {
		s.submit(job{Request: &r, Tasks: rapid.IntRange(1, 30).Draw(t, "tasks")})
	}
	return s
}

func TestAnArrayEqualsItsExpansion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, r, tasks := drawSite(t), requests.Draw(t, "request"), rapid.IntRange(1, 200).Draw(t, "tasks")
		asArray := demand.Estimate(s.submit(array(tasks, r)...).Input)
		s.Slurm.Pending = nil
		expanded := demand.Estimate(s.submit(slices.Repeat(one(r), tasks)...).Input)
		// Past a group's Max, tasks that span nodes are counted from a sample.
		for g, n := range expanded.Needed {
			if n > s.Groups[g].Max && asArray.Needed[g] > s.Groups[g].Max && r.MaxNodes != 1 {
				return
			}
		}
		if !slices.Equal(asArray.Needed, expanded.Needed) {
			t.Fatalf("the array needs %v, and its tasks %v", asArray.Needed, expanded.Needed)
		}
	})
}

func TestClaimsAccountForNeededWithinRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawQueue(t)
		states := s.Slurm.States
		result := demand.Estimate(s.Input)
		claimed, started := make([]int, len(s.Groups)), make([]int, len(s.Groups))
		free := states.Off.Union(states.Stopping).Minus(states.Down)
		for _, c := range result.Claims {
			claimed[c.Group] += c.Nodes * c.Repeat
			if !c.Overflow {
				started[c.Group] += c.Nodes * c.Repeat
			}
			if c.Nodes < 1 || c.Repeat < 1 || c.Nodes > s.Groups[c.Group].Max || len(c.Off) > c.Nodes*c.Repeat || c.Overflow && len(c.Off) > 0 {
				t.Fatalf("bad claim %+v", c)
			}
			for _, node := range c.Off {
				if !free.Has(node) || !s.Groups[c.Group].Nodes.Has(node) || slices.Contains(c.Job.Request.Excluded, node) {
					t.Fatalf("%+v can't have node %d", c, node)
				}
				free.Remove(node)
			}
			if !result.Filled.Covers(nodeset.Of(c.Beside...)) {
				t.Fatalf("%+v is beside nodes that aren't filled", c)
			}
		}
		if !slices.Equal(claimed, result.Needed) {
			t.Fatalf("claims add up to %v, and Needed is %v", claimed, result.Needed)
		}
		for g, n := range started {
			if n > s.Groups[g].Room {
				t.Fatalf("group %d starts %d nodes, with room for %d", g, n, s.Groups[g].Room)
			}
		}
		if !states.Up.Union(states.Booting).Covers(result.Filled) {
			t.Fatal("a filled node is neither up nor booting")
		}
	})
}

func TestFencesChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawQueue(t)
		want := s.outcome()
		s.reserve(cluster.FencePrefix+"spot-max", 0, nodeset.Of(rapid.SliceOf(rapid.IntRange(0, 19)).Draw(t, "fenced")...))
		if got := s.outcome(); got != want {
			t.Fatalf("got %q behind a fence, and %q without", got, want)
		}
	})
}

func TestAnyConstraintIsAnswered(t *testing.T) {
	tokens := rapid.SampledFrom([]string{"spot", "od", "&", "|", ",", "(", ")", "[", "]", "*", "2", "0"})
	rapid.Check(t, func(t *rapid.T) {
		constraint := strings.Join(rapid.SliceOf(tokens).Draw(t, "tokens"), "")
		if newSite().submit(one(req{Constraint: constraint})...).outcome() == "" {
			t.Fatalf("a job with the constraint %q got neither nodes nor a cause", constraint)
		}
	})
}
