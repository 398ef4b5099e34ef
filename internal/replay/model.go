package replay

import (
	"math"
	"slices"
	"strconv"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

const partition = "replay"

// model is Slurm with power saving. Its snapshot is kept as a read of it would
// be, and is all that the daemon sees. Times are seconds from the trace's start.
type model struct {
	Site
	fixed    Fixed
	snapshot cluster.Snapshot
	now      int64

	nodes   []node
	booting []int       // soonest first
	partly  nodeset.Set // nodes that hold a job and have room for another
	fenced  nodeset.Set

	jobs      []job
	submitted int
	queue     []int // jobs that hold no nodes, as in snapshot.Pending
	fitting   int   // how many of those, from the front, fit under the cap
	holders   []int // jobs that hold nodes, as in snapshot.Running
	events    events
	requests  map[int]*cluster.Request // by CPUs

	ledger ledger
}

type node struct {
	ready   int64 // when its boot ends
	idle    int64 // since when it has had no job
	running int   // jobs
}

func newModel(site Site, name string, fixed Fixed) *model {
	m := &model{
		Site: site, fixed: fixed,
		nodes:    make([]node, site.Nodes),
		jobs:     make([]job, len(site.Trace.Jobs)),
		requests: map[int]*cluster.Request{},
		ledger:   newLedger(seconds(site.Trace.Span() + site.Boot)),
	}
	s := &m.snapshot
	s.Settings = cluster.Settings{Admin: true, ResumeTimeout: 30*time.Minute + site.Boot}
	shape := &cluster.Shape{CPUs: site.CPUsPerNode, Sockets: 1, ThreadsPerCore: 1, Memory: 1, Weight: 1}
	for i := range site.Nodes {
		s.Nodes = append(s.Nodes, cluster.Node{Name: name + "-" + strconv.Itoa(i+1), Shape: shape, SuspendTime: fixed.Timeout})
		s.States.Off.Add(i)
	}
	s.Partitions = []cluster.Partition{{Name: partition, Up: true, Nodes: slices.Clone(s.States.Off)}}
	return m
}

func (m *model) clock() time.Time { return time.Unix(m.Trace.Start+m.now, 0).UTC() }

func (m *model) submitTime(job int) int64 { return m.Trace.Jobs[job].Submit - m.Trace.Start }

func (m *model) nextEvent() int64 {
	next := int64(math.MaxInt64)
	if len(m.booting) > 0 {
		next = m.nodes[m.booting[0]].ready
	}
	if len(m.events) > 0 {
		next = min(next, m.events[0].at)
	}
	if m.submitted < len(m.jobs) {
		next = min(next, m.submitTime(m.submitted))
	}
	return next
}

func (m *model) advance(to int64) {
	m.ledger.charge(m.now, to)
	m.now = to
}

func (m *model) powerUp(i int) {
	states := &m.snapshot.States
	if !states.Off.Has(i) {
		return
	}
	states.Off.Remove(i)
	states.Booting.Add(i)
	m.ledger.powered++
	m.nodes[i].ready = m.now + seconds(m.Boot)
	at := len(m.booting)
	for at > 0 && m.booting[at-1] > i && m.nodes[m.booting[at-1]].ready == m.nodes[i].ready {
		at--
	}
	m.booting = slices.Insert(m.booting, at, i)
}

func (m *model) finishBoots() {
	for len(m.booting) > 0 && m.nodes[m.booting[0]].ready <= m.now {
		i := m.booting[0]
		m.booting = m.booting[1:]
		m.snapshot.States.Booting.Remove(i)
		m.snapshot.States.Up.Add(i)
		m.touch(i)
	}
}

// touch restarts a node's idle time.
func (m *model) touch(i int) {
	m.nodes[i].idle, m.snapshot.Nodes[i].LastBusy = m.now, m.clock()
}

// powerDown leaves alone a node that holds a job or is still booting.
func (m *model) powerDown(i int) {
	if states := &m.snapshot.States; states.Up.Has(i) && !states.Busy.Has(i) {
		states.Up.Remove(i)
		states.Off.Add(i)
		m.snapshot.Nodes[i].LastBusy = time.Time{}
		m.ledger.powered--
	}
}

// savePower powers down the nodes whose timeout has passed, and keeps the buffer.
func (m *model) savePower() {
	states := &m.snapshot.States
	surplus := m.ledger.powered - states.Busy.Len() - m.fixed.Buffer
	if surplus < 0 {
		for i := range states.Off.First(-surplus).All() {
			m.powerUp(i)
		}
	}
	if surplus <= 0 {
		return
	}
	for i := range states.Up.Minus(states.Busy).All() {
		if surplus > 0 && m.now-m.nodes[i].idle >= seconds(m.fixed.Timeout) {
			m.powerDown(i)
			surplus--
		}
	}
}

// use gives CPUs of a node to a job, or with a negative count takes them back.
func (m *model) use(i, cpus int) {
	used := &m.snapshot.Nodes[i].UsedCPUs
	*used += cpus
	m.partly.Remove(i)
	if *used == 0 {
		m.snapshot.States.Busy.Remove(i)
		m.touch(i)
		return
	}
	m.snapshot.States.Busy.Add(i)
	if *used < m.CPUsPerNode {
		m.partly.Add(i)
	}
}
