package cluster

import "time"

// Job is one row of the queue. The pending tasks of an array are one Job.
type Job struct {
	ID       uint32
	ArrayID  uint32 // 0 unless it belongs to an array
	HetID    uint32 // 0 unless it is a component of a heterogeneous job
	Tasks    int    // array tasks in this row; 1 for any other job
	Throttle int    // most tasks of its array that may run at once; 0 is unlimited
	Priority uint32
	Reason   string // Slurm's own words for why it is pending
	Submit   time.Time
	Eligible time.Time // zero if Slurm has set none; ahead for a --begin job
	Start    time.Time // of a job that holds nodes: when it was given them

	Configuring bool // it holds nodes and waits for them to boot
	Requeueable bool // a batch job that Slurm would put back in the queue
	Restarts    int  // times that it has been requeued, which resets Submit
	Nodes       []int

	Request *Request // shared between jobs that ask for the same
}

// Request is what a job asks of the nodes.
type Request struct {
	Partitions     []string
	MinNodes       int
	MaxNodes       int // 0 is as many as it takes
	CPUs           int // in all, at least
	CPUsPerNode    int // at least
	Tasks          int
	TasksPerNode   int // 0 if not asked
	CPUsPerTask    int
	CPUsPerGPU     int // 0 if not asked
	ThreadsPerCore int // most threads of a core that it uses; 0 is all
	Memory         Memory
	GRES           []GRESRequest
	Exclusive      bool
	Constraint     string // as given to --constraint
	Named          []int  // nodes that it must have
	Excluded       []int
	Reservation    string
	TimeLimit      time.Duration // 0 is unlimited
}

// Per says what an amount is counted for.
type Per uint8

// The things that memory and GRES can be asked for per.
const (
	PerNode Per = iota
	PerCPU
	PerGPU
	PerJob
	PerTask
	PerSocket // the amount is for all of the job's sockets on a node
)

// Memory is a memory request. No MiB per node means all of a node's memory.
type Memory struct {
	MiB int64
	Per Per
}

// GRESRequest asks for a generic resource. An empty Type takes any.
type GRESRequest struct {
	GRES
	Per Per
}
