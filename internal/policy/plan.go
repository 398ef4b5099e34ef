// Package policy decides what to do. It does no I/O and reads no clock.
package policy

import (
	"time"

	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/fleet"
)

// Plan is the outcome of one decision. It names no user, account or job, so
// that all of it can be shown to anyone.
type Plan struct {
	At       time.Time   `json:"at"`
	Groups   []GroupPlan `json:"groups"`
	Actions  []Action    `json:"actions"` // in the order in which to take them
	Unhelped []Unhelped  `json:"unhelped"`
	Notices  []Notice    `json:"notices"`
	Budget   BudgetPlan  `json:"budget"`
	// Unreadable counts the jobs that were skipped because they made no sense.
	Unreadable int `json:"unreadable_jobs"`
}

// Group returns nil if the plan has no such group, or is nil itself.
func (p *Plan) Group(name string) *GroupPlan {
	for i := 0; p != nil && i < len(p.Groups); i++ {
		if p.Groups[i].Name == name {
			return &p.Groups[i]
		}
	}
	return nil
}

// BudgetPlan is the estimated spend beside the caps, of which a zero is none.
type BudgetPlan struct {
	PerHour   float64 `json:"per_hour"`
	PerMonth  float64 `json:"per_month"`
	MaxVCPUs  int     `json:"max_vcpus"`
	Rate      float64 `json:"spend_per_hour"`
	Month     float64 `json:"spend_this_month"`
	VCPUs     int     `json:"vcpus"` // counted only under a budget
	Exhausted bool    `json:"exhausted"`
}

// GroupPlan is what a group has, what it should have, and what holds it back.
type GroupPlan struct {
	Name     string          `json:"name"`
	Provider config.Provider `json:"provider"`
	Mode     config.Mode     `json:"mode"`
	Min      int             `json:"min"`
	Max      int             `json:"max"`

	Window string `json:"window,omitempty"` // of the schedule
	Pool   string `json:"pool,omitempty"`

	// Each node is counted in one of these six.
	Busy        int `json:"busy"`
	Idle        int `json:"idle"`
	Booting     int `json:"booting"`
	Stopping    int `json:"stopping"`
	Off         int `json:"off"`
	Unavailable int `json:"unavailable"`

	Fenced int `json:"fenced"`
	Needed int `json:"needed"`

	Spares     int     `json:"spares"`
	WantSpares int     `json:"want_spares"`
	PowerUp    Verdict `json:"power_up,omitempty"`
	Stuck      int     `json:"stuck_jobs"`
	Orphans    int     `json:"orphans"`

	// KeepSpares are not powered down. With learn, Overhead is the recent spend on
	// idle and booting nodes, as a multiple of a plain timeout's; 0 until known.
	KeepSpares int     `json:"keep_spares"`
	Overhead   float64 `json:"overhead,omitempty"`

	Health         Health    `json:"health"`
	BackoffUntil   time.Time `json:"backoff_until,omitzero"`
	LaunchFailures int       `json:"launch_failures"` // since the state began
	BootSeconds    float64   `json:"boot_seconds"`    // 0 until one is timed

	Spot          bool     `json:"spot"`
	SpotPercent   float64  `json:"spot_price_percent,omitempty"` // of On-Demand
	Strategy      string   `json:"spot_strategy,omitempty"`
	Interruptions int      `json:"interruptions"` // that the cloud still lists
	Price         *float64 `json:"price"`         // per node-hour; nil if unknown
	Rate          float64  `json:"spend_per_hour"`

	// Known is false while the cloud can't be read; Floor and Ceiling are then
	// the last ones seen.
	Known       bool `json:"known"`
	Floor       int  `json:"floor"`
	Ceiling     int  `json:"ceiling"`
	WantFloor   int  `json:"want_floor"`
	WantCeiling int  `json:"want_ceiling"`

	// LimitedBy is the limit that binds, or empty. Holds has all of them.
	LimitedBy Limit   `json:"limited_by"`
	Holds     []Hold  `json:"holds,omitempty"`
	Update    *Flight `json:"update,omitempty"`
}

// Priced reports whether Rate means anything. Under a budget, a group with no
// price of its own may be charged at another's.
func (g *GroupPlan) Priced() bool { return g.Price != nil || g.Rate > 0 }

// Limit names something that keeps a group from the nodes that it needs.
type Limit string

// The limits.
const (
	LimitMax          Limit = "max"
	LimitGrowAfter    Limit = "grow_after"
	LimitGrowStep     Limit = "grow_step"
	LimitCluster      Limit = "cluster_limit"
	LimitManual       Limit = "manual_change"
	LimitMaintenance  Limit = "maintenance"
	LimitMode         Limit = "mode"
	LimitUpdate       Limit = "update_in_flight"
	LimitUpdateFailed Limit = "update_failed"
	LimitBudget       Limit = "budget"
	LimitBackoff      Limit = "backoff"
	LimitBreaker      Limit = "breaker"
	LimitSpotPrice    Limit = "spot_price"
	LimitCloud        Limit = "cloud_unavailable"
)

// Hold is a limit at work, with its reason.
type Hold struct {
	Limit  Limit  `json:"limit"`
	Reason string `json:"reason"`
}

// Kind is the kind of an action.
type Kind string

// The kinds of action.
const (
	Fence        Kind = "fence"   // make a fence, or add nodes to it
	Unfence      Kind = "unfence" // take nodes out of a fence, or lift it
	Renew        Kind = "renew"
	PowerUp      Kind = "power_up"
	PowerDown    Kind = "power_down"
	RaiseCeiling Kind = "raise_ceiling"
	LowerCeiling Kind = "lower_ceiling"
	RaiseFloor   Kind = "raise_floor"
	SetStrategy  Kind = "set_strategy"
	Evict        Kind = "evict" // move jobs off overdue boots
	Undrain      Kind = "undrain"
	Expedite     Kind = "expedite" // end the delay that follows such a move
	Restore      Kind = "restore"
	LowerFloor   Kind = "lower_floor"
	Launch       Kind = "launch"
	CallOff      Kind = "call_off" // launches for which the cloud has no instance
	Protect      Kind = "protect"  // instances from being ended by their cloud
	DeleteHosts  Kind = "delete_hosts"
	Terminate    Kind = "terminate"
	Delete       Kind = "delete_node"
	Vacate       Kind = "vacate_node" // make it a placeholder
)

// Action is one thing to do, with the reason for it.
type Action struct {
	Group  string `json:"group"`
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	// Nodes get the command. For a fence they are all that it holds afterwards,
	// so none means that it is lifted.
	Nodes     []string      `json:"nodes,omitempty"`
	Lease     *Lease        `json:"fence,omitempty"`
	Update    *fleet.Update `json:"update,omitempty"`
	Instances []string      `json:"instances,omitempty"` // to terminate

	Jobs []uint32 `json:"-"`

	// For Memory.Did.
	trial        bool
	opened       int // nodes that count against grow_step
	ceiling      int
	afterFailure bool
}

// Lease is a fence's name and term.
type Lease struct {
	Name   string    `json:"name"`
	Until  time.Time `json:"until"`
	Exists bool      `json:"-"`
}

// Unhelped counts the pending jobs that buy nothing for one cause.
type Unhelped struct {
	Cause  demand.Cause `json:"cause"`
	Jobs   int          `json:"jobs"`
	Reason string       `json:"reason"`
}

// Notice is something that an administrator should know, with the fix.
type Notice struct {
	Group string `json:"group,omitempty"`
	Topic Topic  `json:"topic"`
	Text  string `json:"text"`
}

// Topic is the subject of a notice.
type Topic string

// The topics.
const (
	TopicRights         Topic = "no_rights"
	TopicCloud          Topic = "cloud_unavailable"
	TopicOutsideChange  Topic = "outside_change"
	TopicMaintenance    Topic = "maintenance"
	TopicUpdateFailed   Topic = "update_failed"
	TopicUpdateStuck    Topic = "update_stuck"
	TopicClusterLimit   Topic = "cluster_limit"
	TopicNoNodes        Topic = "no_nodes"
	TopicShrinkBlocked  Topic = "shrink_blocked"
	TopicPowerSaving    Topic = "no_power_saving"
	TopicActionFailed   Topic = "action_failed"
	TopicLaunchFailures Topic = "launch_failures"
	TopicBreaker        Topic = "breaker"
	TopicOverdueBoot    Topic = "overdue_boot"
	TopicStuck          Topic = "stuck_jobs"
	TopicOrphans        Topic = "orphans"
	TopicAdvice         Topic = "advice_off"
	TopicBudget         Topic = "budget"
	TopicNoPrice        Topic = "no_price"
	TopicRival          Topic = "another_instance"
	TopicStrayFence     Topic = "stray_fence"
	TopicLateBinding    Topic = "late_binding_off"
	TopicSuspendTime    Topic = "suspend_time"
	TopicCloudSetting   Topic = "cloud_setting"
	TopicUnmatched      Topic = "unmatched_nodes"
	TopicFirstMonth     Topic = "first_month"
	TopicState          Topic = "state"
)
