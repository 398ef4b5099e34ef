package cluster

import (
	"time"

	"scalerd/internal/nodeset"
)

// Node is one Slurm node. Its state is in the snapshot's States.
type Node struct {
	Name        string
	Shape       *Shape // shared between nodes that are alike
	UsedCPUs    int
	UsedMemory  int64 // MiB
	UsedGRES    []GRES
	LastBusy    time.Time     // when its last job ended or it came up; zero if unknown
	SuspendTime time.Duration // idle time after which Slurm powers it down; 0 is never
	Reason      string        // without Slurm's trailing "[user@time]"
	ReasonAt    time.Time
	Address     string
	InstanceID  string
	Comment     string
}

// Shape is what a node offers to jobs.
type Shape struct {
	CPUs           int
	Sockets        int
	ThreadsPerCore int
	Memory         int64 // MiB
	GRES           []GRES
	Features       []string
	Weight         int
}

// GRES is an amount of a generic resource, such as four gpu of type a10.
type GRES struct {
	Name, Type string
	Count      int64
}

// States sorts the nodes by what they are doing.
type States struct {
	// Each node is in exactly one of these five.
	Off      nodeset.Set
	Booting  nodeset.Set // POWERING_UP, or asked to power up
	Up       nodeset.Set
	Stopping nodeset.Set // POWERING_DOWN, or asked to power down
	Future   nodeset.Set // placeholders, which give a shape and are never supply

	// Busy nodes hold a job by the node's own state or by the job list.
	Busy nodeset.Set
	// Down nodes are DOWN; Drained ones are in DRAIN, FAIL or INVALID_REG, or
	// wait for a reboot. Neither takes a job. The DRAIN that comes with
	// power_down_asap counts too, so such a node is both Stopping and Drained.
	Down    nodeset.Set
	Drained nodeset.Set
	// Invalid are the Drained nodes that registered with less than they were said to have.
	Invalid nodeset.Set
	// Exempt nodes are kept from power saving by a SuspendExc setting.
	Exempt nodeset.Set
	// Dynamic nodes are in no slurm.conf: "slurmd -Z" or "scontrol create" made them.
	Dynamic nodeset.Set
}

// NodeCommand is a value of "scontrol update state=". The ones that can end a
// job, DOWN and power_down_force, are left out on purpose.
type NodeCommand string

// The commands that scalerd sends to nodes.
const (
	PowerUp   NodeCommand = "power_up"
	PowerDown NodeCommand = "power_down_asap"
	// Restore returns a node that missed its boot from DOWN to service.
	Restore NodeCommand = "power_down"
	// Evict drains a booting node, with EvictReason. Slurm requeues the jobs that
	// wait for it, and leaves alone any that has started.
	Evict NodeCommand = "drain"
	// Undrain ends an Evict.
	Undrain NodeCommand = "undrain"
	// Vacate makes a node a placeholder, and Delete removes a dynamic one. Slurm
	// refuses both for a node that holds a job.
	Delete NodeCommand = "delete"
	Vacate NodeCommand = "future"
)

// Reasons that a node can carry.
const (
	EvictReason      = "scalerd: boot overdue"
	MissedBootReason = "ResumeTimeout reached"
)
