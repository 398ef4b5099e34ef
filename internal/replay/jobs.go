package replay

import (
	"cmp"
	"container/heap"

	"scalerd/internal/cluster"
)

type job struct {
	fitted int64 // when it first fitted under the cap
	row    int   // in snapshot.Running, while it holds nodes
}

// An event is the start or the end of a job that holds nodes.
type event struct {
	at  int64
	job int
}

// events is a heap, soonest first.
type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }

func (e events) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(e[i].at, e[j].at), cmp.Compare(e[i].job, e[j].job)) < 0
}

func (e *events) Pop() any {
	*e = (*e)[:len(*e)-1]
	return nil
}

// request words a job as Slurm would: part of one node, or whole nodes. It has
// no time limit, because some logs give the true run time as one.
func (m *model) request(cpus int) *cluster.Request {
	if m.requests[cpus] == nil {
		nodes, each := (cpus+m.CPUsPerNode-1)/m.CPUsPerNode, min(cpus, m.CPUsPerNode)
		m.requests[cpus] = &cluster.Request{
			Partitions: []string{partition}, MinNodes: nodes, MaxNodes: nodes, Tasks: nodes,
			CPUs: nodes * each, CPUsPerNode: each, CPUsPerTask: each, Exclusive: each == m.CPUsPerNode,
		}
	}
	return m.requests[cpus]
}

func (m *model) submitJobs() {
	for ; m.submitted < len(m.jobs) && m.submitTime(m.submitted) <= m.now; m.submitted++ {
		m.queue = append(m.queue, m.submitted)
		m.snapshot.Pending = append(m.snapshot.Pending, cluster.Job{
			ID: uint32(m.submitted + 1), Tasks: 1, Priority: 1, Reason: "Resources", Requeueable: true,
			Submit: m.clock(), Eligible: m.clock(), Request: m.request(m.Trace.Jobs[m.submitted].CPUs),
		})
	}
}

// bind gives a job its nodes for good, and wakes those that are off.
func (m *model) bind(id int, row cluster.Job, nodes []int) {
	start := m.now
	for _, i := range nodes {
		m.powerUp(i)
		m.use(i, row.Request.CPUsPerNode)
		start = max(start, m.nodes[i].ready)
	}
	row.Nodes, row.Start, row.Configuring, row.Reason = nodes, m.clock(), true, "None"
	m.jobs[id].row = len(m.holders)
	m.holders, m.snapshot.Running = append(m.holders, id), append(m.snapshot.Running, row)
	if start == m.now {
		start += m.start(id)
	}
	heap.Push(&m.events, event{start, id})
}

func (m *model) startAndEndJobs() {
	for len(m.events) > 0 && m.events[0].at <= m.now {
		if next := &m.events[0]; m.snapshot.Running[m.jobs[next.job].row].Configuring {
			next.at += m.start(next.job)
			heap.Fix(&m.events, 0)
		} else {
			m.end(next.job)
			heap.Pop(&m.events)
		}
	}
}

// start returns how long the job will run.
func (m *model) start(id int) int64 {
	row := &m.snapshot.Running[m.jobs[id].row]
	// Slurm, too, moves a job's start time to the end of the boot.
	row.Start, row.Configuring = m.clock(), false
	for _, i := range row.Nodes {
		if m.nodes[i].running++; m.nodes[i].running == 1 {
			m.ledger.working++
		}
	}
	m.ledger.started++
	m.ledger.waited(m.Trace.Jobs[id].CPUs, m.now-m.submitTime(id), m.now-m.jobs[id].fitted)
	return m.Trace.Jobs[id].Run
}

func (m *model) end(id int) {
	running, at, last := m.snapshot.Running, m.jobs[id].row, len(m.holders)-1
	for _, i := range running[at].Nodes {
		m.use(i, -running[at].Request.CPUsPerNode)
		if m.nodes[i].running--; m.nodes[i].running == 0 {
			m.ledger.working--
		}
	}
	running[at], m.holders[at] = running[last], m.holders[last]
	m.jobs[m.holders[at]].row = at
	m.snapshot.Running, m.holders = running[:last], m.holders[:last]
}
