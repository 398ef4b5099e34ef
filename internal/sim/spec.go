// Package sim is a simulated Slurm and cloud on a virtual clock. It has a
// scheduler of its own and shares no logic with the policy, so that it can
// judge it. The same calls in the same order give the same history.
package sim

import (
	"cmp"
	"time"

	"scalerd/internal/fleet"
)

// What a zero in a Spec stands for.
const (
	DefaultPartition      = "main"
	DefaultStrategy       = "price-capacity-optimized"
	DefaultCPUs           = 4
	DefaultBoot           = 2 * time.Minute
	DefaultSuspendTime    = time.Hour
	DefaultSuspendTimeout = 30 * time.Second
	DefaultResumeTimeout  = 30 * time.Minute
	DefaultUpdateTime     = 3 * time.Minute
)

// Spec describes a cluster as it starts.
type Spec struct {
	Groups []Group
	Start  time.Time // by default a Monday, at noon UTC
	// LastJob is the id before that of the first job.
	LastJob uint32

	SuspendTime    time.Duration // negative for never
	SuspendTimeout time.Duration
	ResumeTimeout  time.Duration
	UpdateTime     time.Duration // how long the cloud takes over an update
	NodeLimit      int           // the most that all ceilings may add up to; 0 is no limit
	InstanceLag    time.Duration // how long the cloud takes to list a new instance
	NoRights       bool          // scalerd is not a Slurm administrator
	Switches

	// Observe is told of each event. It must not call the cluster.
	Observe func(Event)
}

// Switches are the things about PCS that its documents leave open.
type Switches struct {
	Removal         Removal
	FloorKills      bool          // a lowered floor ends the jobs on the nodes that it frees
	FloorExempt     bool          // the floor's nodes show in SuspendExcNodes
	PowerUpIgnored  bool          // only a job makes the cloud launch a node
	UpdateOutage    time.Duration // how long Slurm is away after an update
	RemovalLag      time.Duration // how long the nodes above a lowered ceiling stay after the update
	ParallelUpdates bool          // two groups may update at once
	NoReservations  bool
}

// Removal says which nodes a lowered ceiling takes. The floor's nodes stay.
type Removal int

// The removals.
const (
	RemoveHighest Removal = iota
	RemoveLowest
	RemoveBusiest
)

// Group is a set of like nodes, named <Name>-1, <Name>-2 and so on. Slurm
// has as many of them as the ceiling says.
type Group struct {
	Name           string
	Floor, Ceiling int
	Fixed          bool // no cloud knows it: a group of the provider "slurm"
	// Launched makes it a group of the provider "asg". Slurm has placeholders for
	// it, and a dynamic node for each instance that has joined.
	Launched bool

	CPUs       int
	Weight     int
	Features   []string // besides its name
	Partitions []string
	Boot       time.Duration

	Spot          bool
	Strategy      string  // of a Spot group; by default PCS's
	Price         float64 // per node-hour; 0 is unknown to the cloud
	OnDemandPrice float64 // of a Spot group's instances
	Launches      Launches
}

// Job is a batch job.
type Job struct {
	Run         time.Duration
	Nodes       int // by default one, or as many as are named
	CPUs        int // on each node; by default one
	Exclusive   bool
	Partition   string
	Feature     string
	Named       []string
	Begin       time.Duration // after it is submitted
	NoRequeue   bool
	Reservation string
}

func (s Spec) withDefaults() Spec {
	if s.Start.IsZero() {
		s.Start = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	}
	s.SuspendTime = max(0, cmp.Or(s.SuspendTime, DefaultSuspendTime))
	s.SuspendTimeout = cmp.Or(s.SuspendTimeout, DefaultSuspendTimeout)
	s.ResumeTimeout = cmp.Or(s.ResumeTimeout, DefaultResumeTimeout)
	s.UpdateTime = cmp.Or(s.UpdateTime, DefaultUpdateTime)
	return s
}

func (g Group) withDefaults() Group {
	g.CPUs = cmp.Or(g.CPUs, DefaultCPUs)
	g.Weight = cmp.Or(g.Weight, 1)
	g.Boot = cmp.Or(g.Boot, DefaultBoot)
	if g.Spot {
		g.Strategy = cmp.Or(g.Strategy, DefaultStrategy)
	}
	g.Features = append([]string{g.Name}, g.Features...)
	if len(g.Partitions) == 0 {
		g.Partitions = []string{DefaultPartition}
	}
	return g
}

func (g Group) limits() fleet.Limits { return fleet.Limits{Floor: g.Floor, Ceiling: g.Ceiling} }

func (j Job) withDefaults() Job {
	j.Nodes = max(j.Nodes, len(j.Named), 1)
	j.CPUs = cmp.Or(j.CPUs, 1)
	j.Partition = cmp.Or(j.Partition, DefaultPartition)
	return j
}
