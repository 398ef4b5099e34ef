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

// provider is one service's part in drafting and examining.
type provider struct {
	survey func(context.Context, Query, *cluster.Snapshot) (*Draft, error)
	// examine, which may be nil, comes before the service is read. It reports
	// whether a read is worth trying.
	examine func(context.Context, *exam) bool
}

func providers() map[config.Provider]provider {
	return map[config.Provider]provider{
		config.ProviderPCS:    {surveyPCS, examinePCS},
		config.ProviderSlurm:  {surveyPowerSaving, nil},
		config.ProviderASG:    {surveyASG, examineASG},
		config.ProviderEKS:    {surveyEKS, examineEKS},
		config.ProviderBatch:  {surveyBatch, examineBatch},
		config.ProviderGCE:    {surveyGCE, nil},
		config.ProviderGKEAWS: {surveyGKEAWS, examineGKEAWS},
	}
}

// Providers returns the providers for which a policy can be drafted, sorted.
func Providers() []config.Provider { return slices.Sorted(maps.Keys(providers())) }
