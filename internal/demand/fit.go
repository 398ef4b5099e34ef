package demand

import (
	"math"

	"scalerd/internal/cluster"
)

const (
	unlimited = math.MaxInt32
	gpu       = "gpu"
)

// space is what is free on a node. gres is in the order of the shape's GRES.
type space struct {
	cpus   int
	memory int64
	gres   []int64
}

// work is the part of a request that is divided among the job's nodes: its
// tasks, and then each GRES that it asks for per job.
type work [3]int64

const tasks = 0

func (w work) covers(v work) bool { return w[0] >= v[0] && w[1] >= v[1] && w[2] >= v[2] }

// An ask is a request, in the terms in which it is packed.
type ask struct {
	*cluster.Request
	settings  *cluster.Settings
	exclusive bool
	// seeksGPUs is set if its GPUs on a node depend on what the node has free.
	seeksGPUs, perSocket bool

	minNodes, maxNodes int
	wantNodes          int // Slurm gives a range as many nodes as it can
	cpusPerTask        int
	total              work
	least              work  // on each node
	leastGRES          int64 // a lower bound for each node, of all names together
}

func (a *ask) set(r *cluster.Request, part *cluster.Partition, settings *cluster.Settings) {
	*a = ask{
		Request:     r,
		settings:    settings,
		exclusive:   r.Exclusive || part.Exclusive || settings.WholeNodes,
		minNodes:    max(r.MinNodes, part.MinNodes, len(r.Named), 1),
		maxNodes:    unlimited,
		cpusPerTask: max(r.CPUsPerTask, 1),
	}
	if r.MaxNodes > 0 {
		a.maxNodes = max(r.MaxNodes, r.MinNodes, len(r.Named))
	} else if r.Tasks > 1 {
		a.maxNodes = max(r.Tasks, a.minNodes)
	}
	if part.MaxNodes > 0 {
		a.maxNodes = min(a.maxNodes, part.MaxNodes)
	}
	a.wantNodes = max(a.minNodes, min(r.MaxNodes, a.maxNodes))
	if r.Tasks == r.MaxNodes {
		a.wantNodes = a.minNodes // not a range: Slurm 26.05 shows -n12 as 1 to 12 nodes
	}
	a.least[tasks] = int64(max(r.TasksPerNode, 1))
	a.total[tasks] = int64(max(r.Tasks, 1))
	if r.CPUsPerGPU == 0 && r.CPUs > max(r.Tasks*a.cpusPerTask, r.CPUsPerNode*a.minNodes) {
		a.total[tasks] = int64(r.CPUs / a.cpusPerTask)
	}
	next := tasks
	for _, g := range r.GRES {
		if g.Name == gpu && g.Per != cluster.PerNode {
			a.seeksGPUs, a.perSocket = true, a.perSocket || g.Per == cluster.PerSocket
		}
		if g.Per != cluster.PerJob {
			a.leastGRES = max(a.leastGRES, g.Count)
		}
		if g.Per == cluster.PerJob && next+1 < len(a.total) {
			next++
			a.total[next], a.least[next] = g.Count, min(g.Count, 1)
			a.wantNodes = a.minNodes // Slurm stops once it has the GRES
		}
	}
	if a.wantNodes == 1 && a.total == (work{tasks: 1}) {
		a.maxNodes = 1
	}
}

// core returns how many CPUs are handed out at a time, and how many of those the job uses.
func (a *ask) core(shape *cluster.Shape) (size, usable int) {
	size = max(shape.ThreadsPerCore, 1)
	switch {
	case a.ThreadsPerCore > 0 && a.ThreadsPerCore < size:
		return size, a.ThreadsPerCore
	case a.settings.WholeCores:
		return size, size
	}
	return 1, 1
}

// leastMemory is a lower bound on the memory that any of the job's nodes needs.
func (a *ask) leastMemory(taskCount int64) int64 {
	switch a.Memory.Per {
	case cluster.PerCPU:
		return a.Memory.MiB * taskCount * int64(a.cpusPerTask)
	case cluster.PerGPU:
		return 0
	}
	return a.Memory.MiB
}

// capacity returns the most work that fits in the space, which is none unless
// everything that the job needs on each node fits too.
func (a *ask) capacity(shape *cluster.Shape, free *space) work {
	cpus, gpus := int64(free.cpus), int64(unlimited)
	size, usable := a.core(shape)
	if size > 1 {
		cpus = int64(free.cpus / size * usable)
	}
	switch mem := a.Memory; {
	case mem.Per == cluster.PerNode:
		if free.memory < mem.MiB || mem.MiB == 0 && free.memory < shape.Memory {
			return work{}
		}
	case mem.MiB == 0:
	case mem.Per == cluster.PerGPU:
		gpus = free.memory / mem.MiB
	case cpus*mem.MiB > free.memory:
		if a.exclusive && a.settings.CountsMemory && !a.settings.WholeNodes {
			return work{} // it is given every CPU, and must have memory for each
		}
		cpus = free.memory / mem.MiB
		cpus -= cpus % int64(usable)
	}
	if cpus < int64(a.CPUsPerNode) {
		return work{}
	}
	if a.CPUsPerGPU > 0 {
		gpus = min(gpus, cpus/int64(a.CPUsPerGPU))
	}
	most := work{tasks: cpus / int64(a.cpusPerTask)}
	part := tasks
	for i := range a.GRES {
		g := &a.GRES[i]
		have := countGRES(shape, free.gres, &g.GRES)
		if g.Name == gpu {
			have = min(have, gpus)
		}
		switch {
		case g.Per == cluster.PerJob && part+1 < len(most):
			part++
			most[part] = have
		case g.Per == cluster.PerTask && g.Count > 0:
			most[tasks] = min(most[tasks], have/g.Count)
		case have < a.perNode(g):
			return work{}
		}
	}
	if !most.covers(a.least) {
		return work{}
	}
	if a.TasksPerNode > 0 {
		most[tasks] = a.least[tasks]
	}
	return most
}

// perNode is how much of a GRES that isn't divided as work each node gives.
func (a *ask) perNode(g *cluster.GRESRequest) int64 {
	if g.Per == cluster.PerJob {
		return (g.Count + int64(a.minNodes) - 1) / int64(a.minNodes)
	}
	return g.Count
}

// consume takes a share of the job's work out of a space that has room for it.
func (a *ask) consume(shape *cluster.Shape, free *space, share work) {
	if a.exclusive {
		free.cpus = 0
		return
	}
	var gpus int64
	part := tasks
	for i := range a.GRES {
		g := &a.GRES[i]
		var amount int64
		switch {
		case g.Per == cluster.PerJob && part+1 < len(share):
			part++
			amount = share[part]
		case g.Per == cluster.PerTask:
			amount = g.Count * share[tasks]
		default:
			amount = a.perNode(g)
		}
		if g.Name == gpu {
			gpus += amount
		}
		takeGRES(shape, free.gres, &g.GRES, amount)
	}
	cpus := max(int(share[tasks])*a.cpusPerTask, a.CPUsPerNode, int(gpus)*a.CPUsPerGPU)
	size, usable := a.core(shape)
	cores := (cpus + usable - 1) / usable
	cpus = cores * usable
	free.cpus -= cores * size
	switch mem := a.Memory; {
	case !a.settings.CountsMemory:
	case mem.Per == cluster.PerCPU:
		free.memory -= mem.MiB * int64(cpus)
	case mem.Per == cluster.PerGPU:
		free.memory -= mem.MiB * gpus
	case mem.MiB == 0:
		free.memory = 0
	default:
		free.memory -= mem.MiB
	}
}

func matches(has, wanted *cluster.GRES) bool {
	return has.Name == wanted.Name && (wanted.Type == "" || has.Type == wanted.Type)
}

func countGRES(shape *cluster.Shape, free []int64, wanted *cluster.GRES) (total int64) {
	for i, n := range free {
		if matches(&shape.GRES[i], wanted) {
			total += n
		}
	}
	return total
}

func takeGRES(shape *cluster.Shape, free []int64, wanted *cluster.GRES, amount int64) {
	for i := range free {
		if matches(&shape.GRES[i], wanted) {
			n := min(amount, free[i])
			free[i] -= n
			amount -= n
		}
	}
}
