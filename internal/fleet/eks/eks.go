// Package eks holds managed node groups on Amazon EKS. A group grows through
// EKS, and loses chosen instances through the Auto Scaling group under it. That
// group is also what is read, since EKS copies its sizes only now and then.
package eks

import (
	"context"
	"maps"
	"slices"

	api "github.com/aws/aws-sdk-go-v2/service/eks"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg"
	"scalerd/internal/fleet/awsapi"
)

var faults = awsapi.Faults{
	"ResourceInUseException":         fleet.Conflict,
	"ResourceLimitExceededException": fleet.Quota,
	"InvalidParameterException":      fleet.Invalid,
	"InvalidRequestException":        fleet.Invalid,
	"ClientException":                fleet.Invalid,
}

// A call is a method without its client, which would keep every operation in the binary.
type call[In, Out any] func(context.Context, *In, ...func(*api.Options)) (*Out, error)

// Provider is the fleet.Launcher and fleet.Adviser for one cluster.
type Provider struct {
	describeGroup  call[api.DescribeNodegroupInput, api.DescribeNodegroupOutput]
	describeUpdate call[api.DescribeUpdateInput, api.DescribeUpdateOutput]
	updateGroup    call[api.UpdateNodegroupConfigInput, api.UpdateNodegroupConfigOutput]
	scaling        *asg.Provider
	cluster        string

	under   fleet.Notes[string] // the Auto Scaling group
	started fleet.Notes[string] // the last update, until it has succeeded
}

// New prepares the clients from the SDK's usual settings. It makes no call.
func New(ctx context.Context, c config.EKS) (*Provider, error) {
	settings, err := awsapi.Load(ctx, config.ProviderEKS, c.Region)
	if err != nil {
		return nil, err
	}
	reader, writer := api.NewFromConfig(settings), api.NewFromConfig(awsapi.TryOnce(settings))
	return &Provider{
		describeGroup: reader.DescribeNodegroup, describeUpdate: reader.DescribeUpdate, updateGroup: writer.UpdateNodegroupConfig,
		scaling: asg.FromSettings(settings), cluster: c.Cluster,
	}, nil
}

// Advise returns prices and interruptions for those of the groups that Read has seen.
func (p *Provider) Advise(ctx context.Context, names []string) map[string]fleet.Advice {
	above := map[string]string{}
	for _, name := range names {
		above[p.under.Get(name)] = name
	}
	advice := map[string]fleet.Advice{}
	for under, a := range p.scaling.Advise(ctx, slices.Collect(maps.Keys(above))) {
		advice[above[under]] = a
	}
	return advice
}

func title(name string) string { return "EKS node group " + name }
