package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
)

// The columns of squeue that describe a request.
const (
	colPartition = iota
	colCPUs
	colCPUsPerNode
	colMaxNodes
	colTasks
	colTasksPerNode
	colTasksPerCore
	colCPUsPerTask
	colSockets
	colThreads
	colMemory
	colTRES
	colPerNode
	colPerJob
	colPerTask
	colPerSocket
	colMemoryPerGPU
	colCPUsPerGPU
	colOverSubscribe
	colExclusive
	colTimeLimit
	colNamed
	colExcluded
	colConstraint
	colReservation
	requestColumns
)

type requestRow [requestColumns]string

var requestFields = requestRow{
	colPartition:     "Partition",
	colCPUs:          "NumCPUs",
	colCPUsPerNode:   "MinCpus",
	colMaxNodes:      "MaxNodes",
	colTasks:         "NumTasks",
	colTasksPerNode:  "NTPerNode",
	colTasksPerCore:  "NTPerCore",
	colCPUsPerTask:   "cpus-per-task",
	colSockets:       "Sockets",
	colThreads:       "Threads",
	colMemory:        "MinMemory",
	colTRES:          "tres-alloc",
	colPerNode:       "tres-per-node",
	colPerJob:        "tres-per-job",
	colPerTask:       "tres-per-task",
	colPerSocket:     "tres-per-socket",
	colMemoryPerGPU:  "mem-per-tres",
	colCPUsPerGPU:    "cpus-per-tres",
	colOverSubscribe: "OverSubscribe",
	colExclusive:     "Exclusive",
	colTimeLimit:     "TimeLimit",
	colNamed:         "ReqNodes",
	colExcluded:      "ExcNodes",
	colConstraint:    "Feature",
	colReservation:   "Reservation",
}

// totals are a job's trackable resources, as Slurm printed them.
type totals struct{ cpus, memory, nodes string }

func parseTotals(tres string) (t totals) {
	for item := range strings.SplitSeq(tres, ",") {
		switch name, amount, _ := strings.Cut(item, "="); name {
		case "cpu":
			t.cpus = amount
		case "mem":
			t.memory = amount
		case "node":
			t.nodes = amount
		}
	}
	return t
}

// parseRequest reads a row, but for its partitions. Without a detail, it takes the likeliest meaning
// of what squeue leaves open.
func parseRequest(row *requestRow, d detail, index nodeIndex) (*cluster.Request, error) {
	var v values
	tres := parseTotals(row[colTRES])
	r := &cluster.Request{
		// NumNodes is only Slurm's guess, and for a range its upper end.
		MinNodes:     max(1, v.optional(tres.nodes)),
		MaxNodes:     v.optional(row[colMaxNodes]),
		CPUsPerNode:  max(1, v.optional(row[colCPUsPerNode])),
		Tasks:        max(1, v.optional(row[colTasks])),
		TasksPerNode: v.optional(row[colTasksPerNode]),
		CPUsPerTask:  max(1, v.optional(row[colCPUsPerTask])),
		Constraint:   orEmpty(row[colConstraint]),
		Reservation:  orEmpty(row[colReservation]),
		TimeLimit:    v.limit(row[colTimeLimit]),
		// Where there is an Exclusive column, ordinary jobs have OverSubscribe=NO too.
		Exclusive: takesWholeNodes(row[colExclusive]) || row[colExclusive] == "" && row[colOverSubscribe] == "NO",
	}
	if r.TasksPerNode > 0 {
		r.MinNodes = max(r.MinNodes, (r.Tasks+r.TasksPerNode-1)/r.TasksPerNode)
	}
	if d.anyNodeCount {
		r.MaxNodes = 0
	} else if r.MaxNodes > 0 {
		r.MinNodes = min(r.MinNodes, r.MaxNodes)
	}
	r.CPUs = max(v.number(row[colCPUs]), r.Tasks*r.CPUsPerTask, r.MinNodes*r.CPUsPerNode)
	r.ThreadsPerCore = cmp.Or(v.optional(row[colThreads]), v.optional(row[colTasksPerCore])*r.CPUsPerTask)

	r.GRES = v.requestedGRES(row)
	hasGPU := slices.ContainsFunc(r.GRES, func(g cluster.GRESRequest) bool { return g.Name == "gpu" })
	if d.tasksPerGPU > 0 && !hasGPU {
		gpus := cluster.GRES{Name: "gpu", Count: int64((r.Tasks + d.tasksPerGPU - 1) / d.tasksPerGPU)}
		r.GRES, hasGPU = append(r.GRES, cluster.GRESRequest{GRES: gpus, Per: cluster.PerJob}), true
	}
	r.Memory = v.requestedMemory(row[colMemory], tres, d)
	if hasGPU {
		r.CPUsPerGPU = int(v.perGPU(row[colCPUsPerGPU]))
		if mib := v.perGPU(row[colMemoryPerGPU]); mib > 0 {
			r.Memory = cluster.Memory{MiB: mib, Per: cluster.PerGPU}
		}
	}

	var unknown string
	var namedErr, excludedErr error
	if r.Named, unknown, namedErr = index.find(row[colNamed]); unknown != "" {
		namedErr = fmt.Errorf("there is no node %s", unknown)
	}
	r.Excluded, _, excludedErr = index.find(cmp.Or(row[colExcluded], d.excluded))
	return r, cmp.Or(v.err, namedErr, excludedErr)
}

func (v *values) requestedGRES(row *requestRow) []cluster.GRESRequest {
	var all []cluster.GRESRequest
	add := func(column int, per cluster.Per, times int) {
		for _, g := range v.jobGRES(row[column]) {
			g.Count *= int64(times)
			all = append(all, cluster.GRESRequest{GRES: g, Per: per})
		}
	}
	add(colPerNode, cluster.PerNode, 1)
	add(colPerJob, cluster.PerJob, 1)
	add(colPerTask, cluster.PerTask, 1)
	add(colPerSocket, cluster.PerSocket, max(1, v.optional(row[colSockets])))
	return all
}

// requestedMemory tells memory per CPU from memory per node, which squeue prints alike, by the total.
func (v *values) requestedMemory(amount string, tres totals, d detail) cluster.Memory {
	m := cluster.Memory{MiB: v.mebibytes(amount), Per: cluster.PerNode}
	perCPU := d.memoryPerCPU
	if !d.known && tres.memory != "" {
		cpus, nodes := v.optional(tres.cpus), v.optional(tres.nodes)
		perCPU = cpus != nodes && v.mebibytes(tres.memory) == m.MiB*int64(cpus)
	}
	if perCPU && m.MiB > 0 {
		m.Per = cluster.PerCPU
	}
	return m
}

// isPlain reports whether nothing that squeue leaves open can change where the
// job fits: it is one task, with no GRES, and gets just the CPUs that it asks for.
func isPlain(r *cluster.Request, conf *config) bool {
	roundedUp := r.Exclusive || conf.WholeNodes || conf.WholeCores || r.CPUsPerNode > r.CPUsPerTask
	return r.Tasks == 1 && len(r.GRES) == 0 && (!roundedUp || r.Memory.Per == cluster.PerCPU || !conf.CountsMemory)
}
