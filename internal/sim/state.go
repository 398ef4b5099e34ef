package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
)

// Event is something that happened. Each kind fills the fields that it needs.
type Event struct {
	At    time.Time
	Kind  EventKind
	By    Cause
	Group string
	Nodes []string
	Job   uint32

	Fence   string
	Until   time.Time
	Command cluster.NodeCommand
	Update  fleet.Update
	Call    Call
	Err     error

	// State returns the cluster at this moment, until the observer returns.
	State func() State
}

// EventKind is the kind of an event.
type EventKind string

// The kinds. What scalerd asks for is told before it is done or refused.
const (
	FenceAsked   EventKind = "fence"
	LiftAsked    EventKind = "lift"
	CommandAsked EventKind = "command"
	UpdateAsked  EventKind = "update asked"
	Answered     EventKind = "answered" // ends each call
	UpdateBegun  EventKind = "update begun"
	UpdateEnded  EventKind = "update ended"
	NodeWoken    EventKind = "node woken"
	NodeStopped  EventKind = "node stopped"
	JobStarted   EventKind = "job started"
	JobCompleted EventKind = "job completed"
	JobKilled    EventKind = "job killed" // and requeued
	JobLost      EventKind = "job lost"   // it named a node that was removed
)

// Cause says who began an update or ended a job.
type Cause string

// The causes.
const (
	ByScalerd       Cause = "scalerd"
	ByAdmin         Cause = "admin"
	ByResumeTimeout Cause = "ResumeTimeout"
)

// String describes the event on one line.
func (e Event) String() string {
	words := []string{string(e.Kind), string(e.Call), string(e.Command), e.Fence, e.Group, strings.Join(e.Nodes, ",")}
	if e.Job != 0 {
		words = append(words, fmt.Sprint("job ", e.Job))
	}
	if u := e.Update; u.Group != "" {
		words = append(words, fmt.Sprintf("%d/%d to %d/%d", u.From.Floor, u.From.Ceiling, u.To.Floor, u.To.Ceiling))
	}
	if e.By != "" {
		words = append(words, "by "+string(e.By))
	}
	if e.Err != nil {
		words = append(words, e.Err.Error())
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

func (c *Cluster) emit(e Event) {
	if c.spec.Observe != nil {
		e.At, e.State = c.now, c.state
		c.spec.Observe(e)
	}
}

// State is the truth about a cluster at one moment.
type State struct {
	Groups           map[string]GroupState
	Reservations     []Reservation
	Pending, Running int
}

// GroupState is the truth about a group.
type GroupState struct {
	fleet.Limits
	Updating bool
	Nodes    []NodeState
}

// NodeState is the truth about a node.
type NodeState struct {
	Name     string
	Power    Power
	Jobs     int // that hold it, running or not
	LastBusy time.Time
	InFloor  bool
	Exempt   bool
	Held     bool // drained or down, but not by power_down_asap
	Named    bool // by a pending job
	Fenced   bool
	Reserved bool // by someone else, for now or later
}

// State returns the truth about the cluster.
func (c *Cluster) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state()
}

func (c *Cluster) state() State {
	s := State{
		Groups: make(map[string]GroupState, len(c.groups)), Reservations: slices.Clone(c.reservations),
		Pending: len(c.pending), Running: len(c.running),
	}
	for _, g := range c.groups {
		nodes := make([]NodeState, len(g.nodes))
		for i, n := range g.nodes {
			nodes[i] = c.nodeState(n)
		}
		s.Groups[g.Name] = GroupState{Limits: g.limits(), Updating: g.update != nil, Nodes: nodes}
	}
	return s
}

func (c *Cluster) nodeState(n *node) NodeState {
	s := NodeState{
		Name: n.name, Power: n.power, Jobs: n.jobs, LastBusy: n.lastBusy,
		InFloor: n.inFloor(), Exempt: n.exempt, Held: n.drained || n.down,
		Named: slices.ContainsFunc(c.pending, func(j *job) bool { return slices.Contains(j.Named, n.name) }),
	}
	for _, r := range c.reservations {
		switch {
		case !slices.Contains(r.Nodes, n.name):
		case strings.HasPrefix(r.Name, cluster.FencePrefix):
			s.Fenced = true
		default:
			s.Reserved = true
		}
	}
	return s
}

// Node finds a node and its group. The group is empty if there is none.
func (s State) Node(name string) (node NodeState, group string) {
	for group, g := range s.Groups {
		if i := slices.IndexFunc(g.Nodes, func(n NodeState) bool { return n.Name == name }); i >= 0 {
			return g.Nodes[i], group
		}
	}
	return NodeState{}, ""
}

// Count counts the group's nodes that are in one of the power states.
func (g GroupState) Count(powers ...Power) int {
	count := 0
	for _, n := range g.Nodes {
		if slices.Contains(powers, n.Power) {
			count++
		}
	}
	return count
}
