package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"scalerd/internal/cluster"
)

type job struct {
	Job
	id               uint32
	submit, eligible time.Time
	reason           string
	restarts         int
	nodes            []*node
	bound            time.Time // when it was given its nodes
	started          time.Time // zero while they boot
}

// Submit queues a job and returns its id. Like sbatch, it rejects a job that
// no node suits, and takes one that is only wider than its partition.
func (c *Cluster) Submit(spec Job) (id uint32, err error) {
	err = c.edit(func() error {
		j := &job{Job: spec.withDefaults(), submit: c.now, eligible: c.now.Add(spec.Begin), reason: "None"}
		named, err := c.lookUp(j.Named)
		if err != nil {
			return err
		}
		if c.suitableNodes(j) == 0 || slices.ContainsFunc(named, func(n *node) bool { return !j.suits(n.group) }) {
			return errors.New("requested node configuration is not available")
		}
		if j.Reservation != "" && c.reservation(j.Reservation) < 0 {
			return errNoReservation
		}
		c.lastJob++
		id, j.id = c.lastJob, c.lastJob
		c.pending = append(c.pending, j)
		return nil
	})
	return id, err
}

func (j *job) suits(g *group) bool {
	return j.CPUs <= g.CPUs && slices.Contains(g.Partitions, j.Partition) &&
		(j.Feature == "" || slices.Contains(g.Features, j.Feature))
}

func (j *job) cpusOn(n *node) int {
	if j.Exclusive {
		return n.group.CPUs
	}
	return j.CPUs
}

func (c *Cluster) suitableNodes(j *job) int {
	count := 0
	for _, g := range c.groups {
		if j.suits(g) {
			if count += len(g.nodes); g.Launched {
				count += placeholders
			}
		}
	}
	return count
}

// schedule binds each job that has room, oldest first. A job without room
// holds nothing back.
func (c *Cluster) schedule() {
	waiting := "Resources"
	c.pending = slices.DeleteFunc(c.pending, func(j *job) bool {
		own := c.reservation(j.Reservation)
		switch {
		case j.Reservation != "" && own < 0:
			c.emit(Event{Kind: JobLost, Job: j.id, By: ByAdmin})
			return true
		case own >= 0 && !c.due(c.reservations[own].Start):
			j.reason = "Reservation"
		case !c.due(j.eligible):
			j.reason = "BeginTime"
		case c.suitableNodes(j) < j.Nodes:
			j.reason = "PartitionNodeLimit"
		default:
			if nodes := c.choose(j); nodes != nil {
				c.bind(j, nodes)
				return true
			}
			j.reason, waiting = waiting, "Priority"
		}
		return false
	})
}

// choose returns the best nodes for a job, or nil if too few have room.
func (c *Cluster) choose(j *job) []*node {
	var named, others []*node
	for _, g := range c.groups {
		if !j.suits(g) {
			continue
		}
		for _, n := range g.nodes {
			switch {
			case n.usedCPUs+j.cpusOn(n) > g.CPUs || !n.takesJobs() || c.barred(j, n):
			case slices.Contains(j.Named, n.name):
				named = append(named, n)
			default:
				others = append(others, n)
			}
		}
	}
	if len(named) < len(j.Named) || len(named)+len(others) < j.Nodes {
		return nil
	}
	slices.SortStableFunc(others, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.power, b.power), cmp.Compare(a.group.Weight, b.group.Weight), cmp.Compare(b.usedCPUs, a.usedCPUs))
	})
	return append(named, others[:j.Nodes-len(named)]...)
}

// barred reports whether the node is outside the job's reservation, or would be
// in another before the job's end.
func (c *Cluster) barred(j *job, n *node) bool {
	end := c.now.Add(j.Run)
	for i := range c.reservations {
		r := &c.reservations[i]
		if holds := slices.Contains(r.Nodes, n.name); r.Name == j.Reservation && !holds || r.Name != j.Reservation && holds && !r.Start.After(end) {
			return true
		}
	}
	return false
}

func (c *Cluster) bind(j *job, nodes []*node) {
	j.nodes, j.bound, j.reason = nodes, c.now, "None"
	for _, n := range nodes {
		n.jobs++
		n.usedCPUs += j.cpusOn(n)
		c.wake(n, true)
	}
	c.running = append(c.running, j)
}

func (c *Cluster) unbind(j *job) {
	for _, n := range j.nodes {
		n.jobs--
		n.usedCPUs -= j.cpusOn(n)
		n.lastBusy = c.now
	}
	j.nodes, j.bound, j.started = nil, time.Time{}, time.Time{}
}

// runJobs starts the jobs whose nodes are up, and ends those that are done.
func (c *Cluster) runJobs() {
	c.running = slices.DeleteFunc(c.running, func(j *job) bool {
		if j.started.IsZero() {
			if slices.ContainsFunc(j.nodes, func(n *node) bool { return n.power != Up }) {
				return false
			}
			j.started = c.now
			c.emit(Event{Kind: JobStarted, Job: j.id, Nodes: names(j.nodes)})
		}
		if !c.due(j.started.Add(j.Run)) {
			return false
		}
		c.emit(Event{Kind: JobCompleted, Job: j.id, Nodes: names(j.nodes)})
		c.unbind(j)
		return true
	})
}

func everyJob(*job) bool { return true }

// evict ends the chosen jobs on a node, and requeues those that allow it.
func (c *Cluster) evict(n *node, by Cause, chosen func(*job) bool) {
	c.running = slices.DeleteFunc(c.running, func(j *job) bool {
		if !slices.Contains(j.nodes, n) || !chosen(j) {
			return false
		}
		e := Event{Kind: JobKilled, Job: j.id, Group: n.group.Name, Nodes: []string{n.name}, By: by}
		if j.started.IsZero() && !j.NoRequeue {
			e.Kind = JobMoved
		}
		c.emit(e)
		c.unbind(j)
		if j.NoRequeue {
			e.Kind = JobLost
			c.emit(e)
			return true
		}
		j.submit, j.eligible, j.reason = c.now, c.now.Add(requeueDelay), "BeginTime"
		j.restarts++
		c.pending = append(c.pending, j)
		return true
	})
	slices.SortFunc(c.pending, func(a, b *job) int { return cmp.Compare(a.id, b.id) })
}

// row is the job as squeue shows it.
func (j *job) row(index nodeIndex) cluster.Job {
	request := &cluster.Request{
		Partitions: []string{j.Partition},
		MinNodes:   j.Nodes, MaxNodes: j.Nodes,
		Tasks: j.Nodes, TasksPerNode: 1,
		CPUs: j.Nodes * j.CPUs, CPUsPerNode: j.CPUs, CPUsPerTask: j.CPUs,
		Memory:      cluster.Memory{MiB: 1, Per: cluster.PerCPU},
		Exclusive:   j.Exclusive,
		Constraint:  j.Feature,
		Named:       index.list(j.Named),
		TimeLimit:   j.Run,
		Reservation: j.Reservation,
	}
	eligible := j.eligible
	if j.reason == "Reservation" {
		eligible = time.Time{}
	}
	return cluster.Job{
		ID: j.id, Tasks: 1, Priority: 1, Reason: j.reason, Requeueable: !j.NoRequeue, Restarts: j.restarts,
		Submit: j.submit, Eligible: eligible, Start: j.bound,
		Configuring: j.nodes != nil && j.started.IsZero(),
		Nodes:       index.list(names(j.nodes)),
		Request:     request,
	}
}

func names(nodes []*node) []string {
	out := make([]string, len(nodes))
	for i, n := range nodes {
		out[i] = n.name
	}
	return out
}
