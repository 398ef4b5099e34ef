package pcstest

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"scalerd/internal/fleet"
)

// Unknowns are what AWS's documents leave open. The zero value is the mildest.
type Unknowns struct {
	// RemoveLowest makes a lowered ceiling take the nodes with the lowest
	// numbers, which Slurm fills first, instead of the highest.
	RemoveLowest bool
	// LowerFloorEndsJobs terminates the nodes that a lowered floor frees.
	LowerFloorEndsJobs bool
	// RestartController restarts slurmctld at each update.
	RestartController bool
	// OneUpdateAtATime refuses an update while another group's is under way.
	OneUpdateAtATime bool
}

// Backend is the Slurm cluster that a stand-in acts on.
type Backend interface {
	// Apply is called as an update ends, before the group is ACTIVE again.
	Apply(Change) error
	// Instances returns the machines behind its nodes.
	Instances() []Instance
}

// Change is what an update does to a group's nodes, given by their numbers.
type Change struct {
	Group string
	// Terminate go first, with no drain: their jobs die.
	Terminate []int
	// Nodes are all that the group has afterwards, and Static those to keep up.
	Nodes, Static     []int
	Resized           bool
	RestartController bool
}

// HoldUpdates keeps the updates that start from now on UPDATING until release
// is called.
func (s *Server) HoldUpdates() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gate := make(chan struct{})
	s.gate = gate
	return sync.OnceFunc(func() { close(gate) })
}

// FailNextUpdate makes the next update end in UPDATE_FAILED, changing nothing.
func (s *Server) FailNextUpdate(code, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, errorInfo{code, message})
}

// ChangeFromOutside starts an update as a person at the console would.
func (s *Server) ChangeFromOutside(name string, to fleet.Limits) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.find(name)
	if refusal := s.check(g, to); refusal != nil {
		s.t.Fatalf("change %s from outside: %+v", name, refusal)
	}
	s.begin(g, to, g.Strategy)
}

func (s *Server) update(g *group, call *Call) reply {
	if n := len(call.Token); n < 8 || n > 100 {
		return refuse(Validation, "clientToken must have 8 to 100 characters")
	}
	if first, repeated := s.replies[call.Token]; repeated {
		return first
	}
	strategies := []string{"lowest-price", "capacity-optimized", "price-capacity-optimized"}
	if call.Strategy != "" && (!g.Spot || !slices.Contains(strategies, call.Strategy)) {
		return refuse(Validation, "bad spotOptions")
	}
	to := *cmp.Or(call.Limits, &g.Limits)
	if refusal := s.check(g, to); refusal != nil {
		return refusal
	}
	s.begin(g, to, cmp.Or(call.Strategy, g.Strategy))
	call.Started = true
	s.replies[call.Token] = g.reply()
	return g.reply()
}

// check returns PCS's refusal of new limits, or nil.
func (s *Server) check(g *group, to fleet.Limits) reply {
	if to.Floor < 0 || to.Floor > to.Ceiling {
		return refuse(Validation, "minInstanceCount must be between 0 and maxInstanceCount")
	}
	if s.status != active {
		return refuse(Conflict, "the cluster is "+s.status)
	}
	if g.Status != active && g.Status != updateFailed {
		return refuse(Conflict, "the group is "+g.Status)
	}
	total := to.Ceiling
	for _, other := range s.groups {
		if other.Status == updating && s.cluster.OneUpdateAtATime {
			return refuse(Conflict, "another group is UPDATING")
		}
		if other != g {
			total += other.Ceiling
		}
	}
	if limit := map[string]int{"SMALL": 32, "MEDIUM": 512, "LARGE": 2048}[s.cluster.Size]; total > limit {
		return refuse(QuotaExceeded, fmt.Sprintf("the total of maxInstances is %d, above %d", total, limit))
	}
	return nil
}

// begin starts an update. Until it ends the group shows its old values.
func (s *Server) begin(g *group, to fleet.Limits, strategy string) {
	g.Status, g.errors = updating, nil
	gate, change := s.gate, s.plan(g, to)
	var failure []errorInfo
	if len(s.failures) > 0 {
		failure, s.failures = s.failures[:1], s.failures[1:]
	}
	s.updates.Go(func() {
		if !s.await(gate) {
			return
		}
		if failure == nil {
			s.apply(change)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if failure != nil {
			g.Status, g.errors = updateFailed, failure
			return
		}
		g.Status, g.Limits, g.Strategy, g.indexes = active, to, strategy, change.Nodes
	})
}

// await waits until an update may end. It reports false if the test ended first.
func (s *Server) await(gate <-chan struct{}) bool {
	select {
	case <-time.After(s.cluster.UpdateTakes):
	case <-s.closed:
		return false
	}
	select {
	case <-gate:
		return true
	case <-s.closed:
		return false
	}
}

func (s *Server) apply(change Change) {
	if s.cluster.Backend == nil {
		return
	}
	s.backend.Lock()
	defer s.backend.Unlock()
	if err := s.cluster.Backend.Apply(change); err != nil {
		s.t.Errorf("PCS stand-in: apply %+v: %v", change, err)
	}
}

func (s *Server) plan(g *group, to fleet.Limits) Change {
	c := Change{Group: g.Name, Resized: to.Ceiling != g.Ceiling, RestartController: s.cluster.RestartController}
	switch surplus := len(g.indexes) - to.Ceiling; {
	case surplus <= 0:
		c.Nodes = grow(g.indexes, to.Ceiling)
	case s.cluster.RemoveLowest:
		c.Nodes = g.indexes[surplus:]
	default:
		c.Nodes = g.indexes[:to.Ceiling]
	}
	c.Static = c.Nodes[:to.Floor]
	for rank, n := range g.indexes {
		freed := rank >= to.Floor && rank < g.Floor
		if !slices.Contains(c.Nodes, n) || (freed && s.cluster.LowerFloorEndsJobs) {
			c.Terminate = append(c.Terminate, n)
		}
	}
	return c
}

// grow adds the lowest numbers that are free until there are size of them.
func grow(indexes []int, size int) []int {
	grown := slices.Clone(indexes)
	for n := 1; len(grown) < size; n++ {
		if !slices.Contains(indexes, n) {
			grown = append(grown, n)
		}
	}
	slices.Sort(grown)
	return grown
}
