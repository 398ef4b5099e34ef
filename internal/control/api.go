// Package control runs the cycle: observe, decide, act, publish.
package control

import (
	"context"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// Slurm is the cluster's controller.
type Slurm interface {
	// Read returns a whole snapshot or an error, never a part.
	Read(ctx context.Context) (*cluster.Snapshot, error)
	CreateFence(ctx context.Context, name string, nodes []string, until time.Time) error
	UpdateFence(ctx context.Context, name string, nodes []string, until time.Time) error
	LiftFence(ctx context.Context, name string) error
	Command(ctx context.Context, command cluster.NodeCommand, nodes []string) error
	// Expedite ends the delay that a requeue has put on pending jobs. A job that
	// has started or gone meanwhile is no error.
	Expedite(ctx context.Context, jobs []uint32) error
}

// Store keeps the state between runs.
type Store interface {
	// Load returns fs.ErrNotExist if nothing was ever saved.
	Load() ([]byte, error)
	// Save replaces the state, wholly or not at all.
	Save(state []byte) error
	// Previous is Load for the state that the last Save replaced.
	Previous() ([]byte, error)
	// SetAside moves a corrupt state out of Load's way, and keeps it to be looked at.
	SetAside() error
}

// World is what a policy is carried out on.
type World struct {
	Slurm Slurm
	// Providers has one entry for each provider that the policy names, but for
	// config.ProviderSlurm, which has no cloud.
	Providers map[config.Provider]fleet.Provider
}

// Options are a controller's surroundings.
type Options struct {
	// Connect is called at the start, and for each policy that is reloaded.
	Connect func(ctx context.Context, p *config.Policy) (World, error)
	Store   Store
	Now     func() time.Time
	Log     *zap.Logger
	// DryRun decides and reports, but writes nothing to Slurm, a cloud or Store.
	DryRun bool
}

// Report is what the last cycle published. It is never changed afterwards.
type Report struct {
	DryRun bool `json:"dry_run"`
	// Plan is that of the last cycle that could read Slurm.
	policy.Plan
	Cycle     CycleReport  `json:"cycle"`
	Reload    ReloadReport `json:"reload"`
	Decisions []Decision   `json:"decisions"` // the latest, newest first
	// Actions and errors since the start.
	Taken  []ActionCount `json:"taken"`
	Errors ErrorCounts   `json:"errors"`
}

// CycleReport describes the last cycle.
type CycleReport struct {
	Count       int           `json:"count"`
	Duration    time.Duration `json:"duration_ns"`
	Ended       time.Time     `json:"ended,omitzero"`
	LastSuccess time.Time     `json:"last_success,omitzero"`
	Error       string        `json:"error,omitempty"`
	// Next is how long after Ended the next cycle is due.
	Next time.Duration `json:"next_ns"`
}

// ReloadReport describes the last try to load the policy file.
type ReloadReport struct {
	LastSuccess time.Time `json:"last_success"`
	Error       string    `json:"error,omitempty"`
}

// Decision is an action that was taken or tried.
type Decision struct {
	At     time.Time   `json:"at"`
	Group  string      `json:"group"`
	Kind   policy.Kind `json:"kind"`
	Reason string      `json:"reason"`
	Error  string      `json:"error,omitempty"`
}

// ActionCount counts the actions of one kind that were taken on one group.
type ActionCount struct {
	Group string      `json:"group"`
	Kind  policy.Kind `json:"kind"`
	Count int         `json:"count"`
}

// ErrorCounts counts failures by where they happened.
type ErrorCounts struct {
	SlurmRead   int `json:"slurm_read"`
	SlurmWrite  int `json:"slurm_write"`
	CloudRead   int `json:"cloud_read"`
	CloudUpdate int `json:"cloud_update"`
	State       int `json:"state"`
}
