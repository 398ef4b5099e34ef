package pcs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/ec2advice"
)

// groupTag is on every instance that PCS launches. It holds the group's id.
const groupTag = "aws:pcs:compute-node-group-id"

// Advise returns prices and instances for those of the groups that Read has seen.
func (p *Provider) Advise(ctx context.Context, names []string) map[string]fleet.Advice {
	groups := map[string]ec2advice.Group{}
	p.mu.Lock()
	for _, name := range names {
		if g, seen := p.launches[name]; seen {
			groups[name] = g
		}
	}
	p.mu.Unlock()
	return p.adviser.Advise(ctx, groups)
}

func (p *Provider) rememberLaunches(members []member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range members {
		if m.Err == nil {
			p.launches[m.name], p.launches[m.id] = m.launches, m.launches
		}
	}
}

func launchesOf(g *types.ComputeNodeGroup) ec2advice.Group {
	launches := ec2advice.Group{Tag: aws.ToString(g.Id), Subnets: g.SubnetIds, Spot: g.PurchaseOption == types.PurchaseOptionSpot}
	for _, c := range g.InstanceConfigs {
		launches.InstanceTypes = append(launches.InstanceTypes, aws.ToString(c.InstanceType))
	}
	return launches
}
