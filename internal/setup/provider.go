// Package setup gets an administrator started. It drafts a first policy from
// what a cluster has, and examines a host's rights and settings. It changes
// nothing in Slurm or a cloud.
package setup

import (
	"context"
	"maps"
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
)

// provider is one service's part in drafting and examining. Each is in a file of its own.
type provider struct {
	survey func(context.Context, Query, *cluster.Snapshot) (*Draft, error)
	// examine, which may be nil, comes before the service is read. It reports
	// whether a read is worth trying.
	examine func(context.Context, *exam) bool
}

func providers() map[config.Provider]provider {
	return map[config.Provider]provider{
		config.ProviderPCS:   {survey: surveyPCS, examine: examinePCS},
		config.ProviderSlurm: {survey: surveyPowerSaving},
	}
}

// Providers returns the providers for which a policy can be drafted, sorted.
func Providers() []config.Provider { return slices.Sorted(maps.Keys(providers())) }
