// Package config reads, checks and watches the policy file.
package config

import (
	"math"
	"time"
)

// Limits on a policy file, all well above real use.
const (
	maxFileSize     = 1 << 20
	maxNesting      = 16
	maxKeys         = 30_000
	maxKeyLength    = 128
	maxGroups       = 256
	maxPools        = 128
	maxGroupWindows = 64
	maxWindows      = 2048
	maxDates        = 1000
	maxNodes        = 100_000
)

// Policy is a valid policy file, with every default filled in.
type Policy struct {
	Daemon Daemon
	Slurm  Slurm
	PCS    PCS
	ASG    ASG
	EKS    EKS
	Batch  Batch
	GCE    GCE
	GKEAWS GKEAWS
	Groups []Group // in the file's order
	Pools  []Pool
	Budget Budget
}

// Daemon is the [daemon] table.
type Daemon struct {
	Listen   string
	StateDir string
	Interval time.Duration
}

// Slurm is the [slurm] table.
type Slurm struct {
	BinDir  string        // empty for PATH
	Timeout time.Duration // for each client call
}

// Mode says what scalerd may do to a group.
type Mode string

// The modes.
const (
	ModeOn       Mode = "on"
	ModeGrowOnly Mode = "grow-only"
	ModeObserve  Mode = "observe"
	ModeOff      Mode = "off"
)

// Binding says when a job is tied to a node that must first boot.
type Binding string

// The bindings.
const (
	BindEarly Binding = "early"
	BindLate  Binding = "late"
)

// Group is one [group.NAME] table.
type Group struct {
	Name     string
	Provider Provider
	Nodes    string // a hostlist; empty for <name>-<n>
	Min, Max int
	BaseMax  int
	Mode     Mode
	Share    float64

	GrowAfter     time.Duration
	GrowStep      Step
	ShrinkStep    Step
	IdleAfter     time.Duration // 0 leaves it to Slurm's SuspendTime
	ShrinkAfter   time.Duration
	RespectManual time.Duration

	Warm      int
	Schedules []Schedule
	Learn     bool
	Overhead  float64
	Binding   Binding

	Price               *float64 // per node-hour; nil asks the cloud
	Backoff             time.Duration
	MaxSpotPricePercent float64 // 0 is no limit
	SpotStrategies      []string
	Repair              bool
	StuckAfter          time.Duration
	JoinTimeout         time.Duration

	ProviderKeys
}

// ProviderKeys are the group keys that belong to one provider each.
type ProviderKeys struct {
	JobQueue      string `json:"job_queue,omitempty"`
	JobDefinition string `json:"job_definition,omitempty"`
	NodesPerHost  int    `json:"nodes_per_host,omitempty"`
}

// Step limits nodes per minute, as a count or as a percentage of a group's
// max. The zero value is no limit.
type Step struct {
	Count   int
	Percent float64
}

// Of returns the nodes allowed in a minute to a group with the given max: at
// least 1, and math.MaxInt for no limit.
func (s Step) Of(groupMax int) int {
	switch {
	case s.Count > 0:
		return s.Count
	case s.Percent > 0:
		return max(1, int(s.Percent*float64(groupMax)/100))
	}
	return math.MaxInt
}

// Pool is one [pool.NAME] table.
type Pool struct {
	Name          string
	Groups        []string // in order of preference
	FallbackAfter time.Duration
	SpotShare     float64 // percent
	OnDemandBase  int
}

// Budget is the [budget] table. A zero is no cap.
type Budget struct {
	PerHour  float64
	PerMonth float64
	MaxVCPUs int
}
