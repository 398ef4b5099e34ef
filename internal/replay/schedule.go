package replay

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// schedule binds the queued jobs that it can. At the cap they go first come,
// first served. One that only a fence holds up is passed over, as in Slurm.
func (m *model) schedule() {
	for len(m.queue) > 0 && m.tryBind(0) {
	}
	if len(m.queue) == 0 || m.fenced.Empty() {
		return
	}
	m.countFitting()
	var refused *cluster.Request
	for at := 1; at < m.fitting; {
		request := m.snapshot.Pending[at].Request
		if refused != nil && request.CPUs >= refused.CPUs || !m.tryBind(at) {
			if at++; refused == nil || request.CPUs < refused.CPUs {
				refused = request
			}
		}
	}
}

// tryBind binds the job at a place in the queue, if there are nodes for it.
func (m *model) tryBind(at int) bool {
	id, row := m.queue[at], m.snapshot.Pending[at]
	var nodes []int
	if row.Request.Exclusive {
		nodes = m.wholeNodes(row.Request.MinNodes)
	} else {
		nodes = m.partOfNode(row.Request.CPUs)
	}
	if nodes == nil {
		return false
	}
	if at < m.fitting {
		m.fitting--
	} else {
		m.jobs[id].fitted = m.now
	}
	m.queue, m.snapshot.Pending = remove(m.queue, at), remove(m.snapshot.Pending, at)
	m.bind(id, row, nodes)
	return true
}

// remove takes a time that depends on the place and not on the queue's length.
func remove[T any](queue []T, at int) []T {
	copy(queue[1:], queue[:at])
	return queue[1:]
}

func (m *model) partOfNode(cpus int) []int {
	states := &m.snapshot.States
	hasRoom := func(i int) bool { return m.snapshot.Nodes[i].UsedCPUs+cpus <= m.CPUsPerNode && !m.fenced.Has(i) }
	first := func(nodes nodeset.Set) []int {
		for i := range nodes.All() {
			if hasRoom(i) {
				return []int{i}
			}
		}
		return nil
	}
	if node := first(m.partly.Intersect(states.Up)); node != nil {
		return node
	}
	if node := first(states.Up.Minus(states.Busy)); node != nil {
		return node
	}
	if at := slices.IndexFunc(m.booting, hasRoom); at >= 0 {
		return []int{m.booting[at]}
	}
	return first(states.Off.Minus(m.fenced))
}

func (m *model) wholeNodes(count int) []int {
	states := &m.snapshot.States
	free := m.snapshot.Partitions[0].Nodes.Minus(states.Busy, m.fenced)
	if free.Len() < count {
		return nil
	}
	nodes := slices.AppendSeq(make([]int, 0, count), free.Intersect(states.Up).First(count).All())
	for _, i := range m.booting {
		if len(nodes) < count && free.Has(i) {
			nodes = append(nodes, i)
		}
	}
	return slices.AppendSeq(nodes, free.Intersect(states.Off).First(count-len(nodes)).All())
}

// countFitting starts the boot wait of each queued job that would have nodes
// by now if no fence stood.
func (m *model) countFitting() {
	if m.fitting == len(m.queue) {
		return
	}
	empty := m.Nodes - m.snapshot.States.Busy.Len()
	var room []int // on each node that is partly used
	for i := range m.partly.All() {
		room = append(room, m.CPUsPerNode-m.snapshot.Nodes[i].UsedCPUs)
	}
	for at, id := range m.queue {
		request := m.snapshot.Pending[at].Request
		if i := slices.IndexFunc(room, func(cpus int) bool { return cpus >= request.CPUs }); i >= 0 {
			room[i] -= request.CPUs
		} else if empty -= request.MinNodes; empty < 0 {
			return
		} else if !request.Exclusive {
			room = append(room, m.CPUsPerNode-request.CPUs)
		}
		if at == m.fitting {
			m.jobs[id].fitted = m.now
			m.fitting++
		}
	}
}
