// Package gce holds sole-tenant node groups on Google Compute Engine. Google
// counts hosts, which it calls nodes; scalerd counts the Slurm nodes that they
// can carry, whose VMs the site's own ResumeProgram creates.
package gce

import (
	"context"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi"
)

// Provider is the fleet.Provider for the node groups of one zone.
type Provider struct {
	calls

	perHost fleet.Notes[int]
	started fleet.Notes[string] // the last operation, until it has succeeded
}

// New prepares a client from Google's application default credentials.
func New(ctx context.Context, c config.GCE, groups []config.Group) (*Provider, error) {
	options := []option.ClientOption{option.WithScopes(compute.ComputeScope), option.WithTelemetryDisabled()}
	if endpoint := gcpapi.Endpoint("COMPUTE"); endpoint != "" {
		options = append(options, option.WithEndpoint(endpoint))
	}
	service, err := compute.NewService(context.WithoutCancel(ctx), options...)
	if err != nil {
		return nil, gcpapi.NoClient(err)
	}
	p := &Provider{calls: newCalls(service, c)}
	p.Configure(groups)
	return p, nil
}

// Configure takes each group's nodes_per_host.
func (p *Provider) Configure(groups []config.Group) {
	for i := range groups {
		p.perHost.Set(groups[i].Name, groups[i].NodesPerHost)
	}
}

func title(name string) string { return "sole-tenant node group " + name }
