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
	At       time.Time
	Kind     EventKind
	By       Cause
	Group    string
	Nodes    []string
	Job      uint32
	Instance string

	Fence   string
	Until   time.Time // a fence's end, or what a clock is set to
	Renewal bool      // the fence keeps its nodes
	Command cluster.NodeCommand
	Update  fleet.Update
	Late    bool // the update was begun by a request that had been given up on
	Call    Call
	Err     error

	// State returns the cluster at this moment, until the observer returns.
	State func() State
}

// EventKind is the kind of an event.
type EventKind string

// The kinds. What scalerd asks for is told before it is done or refused.
const (
	FenceAsked     EventKind = "fence"
	LiftAsked      EventKind = "lift"
	CommandAsked   EventKind = "command"
	ExpediteAsked  EventKind = "expedite"
	UpdateAsked    EventKind = "update asked"
	ResizeAsked    EventKind = "resize asked" // any update of a Launched group
	TerminateAsked EventKind = "terminate asked"
	Malformed      EventKind = "malformed"
	Resized        EventKind = "resized"
	NodeJoined     EventKind = "node joined"
	Answered       EventKind = "answered" // ends each call
	UpdateBegun    EventKind = "update begun"
	UpdateEnded    EventKind = "update ended"
	NodeWoken      EventKind = "node woken"
	NodeStopped    EventKind = "node stopped"
	JobStarted     EventKind = "job started"
	JobCompleted   EventKind = "job completed"
	JobMoved       EventKind = "job moved"  // requeued before it had started
	JobKilled      EventKind = "job killed" // and then requeued or lost
	JobLost        EventKind = "job lost"   // it can't be requeued, or its node or reservation is gone
	JobExpedited   EventKind = "job expedited"
	BeginOverruled EventKind = "begin overruled" // a job was expedited that its user had delayed
	LaunchFailed   EventKind = "launch failed"
	NodeEdited     EventKind = "node edited"
	PriceRose      EventKind = "price rose"
	FenceLapsed    EventKind = "lapsed"
	ClockSet       EventKind = "clock set"
)

// Cause says who began an update or ended a job.
type Cause string

// The causes.
const (
	ByScalerd       Cause = "scalerd"
	ByAdmin         Cause = "admin"
	ByCloud         Cause = "cloud"
	ByResumeTimeout Cause = "ResumeTimeout"
)

// String describes the event on one line.
func (e Event) String() string {
	words := []string{string(e.Kind), string(e.Call), string(e.Command), e.Fence, e.Group, e.Instance, strings.Join(e.Nodes, ",")}
	if e.Job != 0 {
		words = append(words, fmt.Sprint("job ", e.Job))
	}
	if u := e.Update; u.Group != "" {
		words = append(words, fmt.Sprintf("%d/%d to %d/%d", u.From.Floor, u.From.Ceiling, u.To.Floor, u.To.Ceiling))
	}
	if r := e.Update.Resize; r != nil {
		words = append(words, fmt.Sprintf("size %d to %d", r.From, r.To))
	}
	if e.Update.Strategy != "" {
		words = append(words, e.Update.Strategy)
	}
	if e.Late {
		words = append(words, "late")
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
	// Coming is the highest floor and ceiling that it has, or that an update under way or on its way asks for.
	Coming   fleet.Limits
	Strategy string
	CPUs     int
	Boot     time.Duration
	Price    float64
	Spent    float64
	Nodes    []NodeState

	// Of a Launched group: its size, its instances that aren't ending, those that
	// are paid for or soon will be, and those that have yet to join.
	Launched                      bool
	Size, Live, PaidFor, Unjoined int
	Asked                         map[string]time.Time // when each instance was launched
}

// NodeState is the truth about a node.
type NodeState struct {
	Name     string
	Power    Power
	Since    time.Time // when it began to boot or stop
	Paid     bool      // from its waking until it is off again
	Reason   string
	Jobs     int // that hold it, running or not
	LastBusy time.Time
	InFloor  bool
	Exempt   bool
	Held     bool // drained or down, but not by power_down_asap
	Named    bool // by a pending job
	Down     bool
	Fenced   bool
	Capped   bool   // by a fence for max or the budget
	Reserved bool   // by someone else, for now or later
	Instance string // of a node that has joined, which is Off once that has gone
	Retired  bool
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
		truth := GroupState{
			Limits: g.limits(), Updating: g.update != nil, Coming: c.coming(g), Nodes: nodes,
			Strategy: g.Strategy, CPUs: g.CPUs, Boot: g.Boot, Price: g.Price, Spent: g.spent,
		}
		if g.Launched {
			truth.Launched, truth.Size, truth.Live, truth.PaidFor = true, g.size, len(g.live()), g.paidFor()
			truth.Unjoined, truth.Asked = max(0, g.size-truth.Live), map[string]time.Time{}
			for _, m := range g.machines {
				if truth.Asked[m.id] = m.launched; !m.joined && !m.ending() {
					truth.Unjoined++
				}
			}
		}
		s.Groups[g.Name] = truth
	}
	return s
}

func (c *Cluster) coming(g *group) fleet.Limits {
	most := g.limits()
	raise := func(to fleet.Limits) {
		most = fleet.Limits{Floor: max(most.Floor, to.Floor), Ceiling: max(most.Ceiling, to.Ceiling)}
	}
	if g.update != nil {
		raise(g.update.to)
	}
	for _, u := range c.late {
		if u.Group == g.Name && !slices.Contains(g.tokens, u.Token) {
			raise(u.To)
		}
	}
	return most
}

func (c *Cluster) nodeState(n *node) NodeState {
	s := NodeState{
		Name: n.name, Power: n.power, Jobs: n.jobs, LastBusy: n.lastBusy,
		Since: n.since, Paid: n.paid, Reason: n.reason, Down: n.down,
		InFloor: n.inFloor(), Exempt: n.exempt, Held: n.drained || n.down,
		Named: slices.ContainsFunc(c.pending, func(j *job) bool { return slices.Contains(j.Named, n.name) }),
	}
	if m := n.machine; m != nil {
		if s.Instance, s.Retired = m.id, n.retired; !slices.Contains(n.group.machines, m) {
			s.Power = Off
		} else if m.ending() {
			s.Power = Stopping
		}
	}
	for _, r := range c.reservations {
		switch {
		case !slices.Contains(r.Nodes, n.name):
		case strings.HasPrefix(r.Name, cluster.FencePrefix):
			s.Fenced = true
			s.Capped = s.Capped || strings.HasSuffix(r.Name, "-max") || strings.HasSuffix(r.Name, "-budget")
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
	if slices.Contains(powers, Booting) {
		count = g.Unjoined
	}
	for _, n := range g.Nodes {
		if slices.Contains(powers, n.Power) {
			count++
		}
	}
	return count
}
