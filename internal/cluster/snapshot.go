// Package cluster describes a Slurm cluster at one moment, as plain values.
package cluster

import (
	"strings"
	"time"

	"scalerd/internal/nodeset"
)

// Snapshot is one complete read of Slurm. Reservations are read first, so a
// fence in it was already standing when its nodes and jobs were read.
type Snapshot struct {
	Taken    time.Time // when the read began
	Settings Settings
	// Nodes is in natural order (spot-2 before spot-10). Sets and jobs refer to
	// nodes by their index in it.
	Nodes        []Node
	States       States
	Partitions   []Partition
	Reservations []Reservation
	Pending      []Job // in the order in which Slurm would try them
	Running      []Job // every job that holds nodes, whatever its state
	Unreadable   int   // jobs that were skipped because their row made no sense
	Detailed     bool  // the read needed the jobs' details, which take several times as long
}

// Settings are the parts of Slurm's configuration that bear on scaling.
type Settings struct {
	Version        string
	SlurmUser      string
	Admin          bool // the reader may change nodes and reservations
	ResumeTimeout  time.Duration
	SuspendTimeout time.Duration
	SlurmdTimeout  time.Duration // how long a node may be silent before it is DOWN
	NoPowerSaving  bool          // Slurm has no SuspendProgram, and refuses every power command
	WholeNodes     bool          // select/linear: no two jobs share a node
	WholeCores     bool          // CR_Core or CR_Socket: a job takes every thread of a core
	MaxNodeCount   int           // the most nodes that Slurm can hold, those that join included
	EnforcesLimits bool          // EnforcePartLimits: a job too wide for its partition is rejected at submit
	CountsMemory   bool          // memory is a consumable resource
}

// Partition is a Slurm queue.
type Partition struct {
	Name      string
	Up        bool // its jobs may start
	Nodes     nodeset.Set
	Tier      int
	MinNodes  int
	MaxNodes  int           // 0 is unlimited
	MaxTime   time.Duration // 0 is unlimited
	Exclusive bool          // every job takes whole nodes
}

// Reservation is a Slurm reservation: a fence, or someone else's.
type Reservation struct {
	Name        string
	Nodes       nodeset.Set
	Start, End  time.Time
	Active      bool // by the controller's clock
	Maintenance bool
	// Roams is set if its jobs may run on any node, even a fenced one.
	Roams bool
}

// FencePrefix starts the name of every reservation that scalerd makes.
const FencePrefix = "scalerd-"

// IsFence reports whether a reservation is one of scalerd's.
func IsFence(reservation string) bool { return strings.HasPrefix(reservation, FencePrefix) }

// Names returns the names of the nodes in a set.
func (s *Snapshot) Names(nodes nodeset.Set) []string {
	names := make([]string, 0, nodes.Len())
	for i := range nodes.All() {
		names = append(names, s.Nodes[i].Name)
	}
	return names
}
