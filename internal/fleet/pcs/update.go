package pcs

import (
	"context"
	"math"

	api "github.com/aws/aws-sdk-go-v2/service/pcs"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// Update starts a change of limits or of Spot strategy. It succeeds without a
// write if the group is already as wanted.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()

	floor, ceiling := u.To.Floor, u.To.Ceiling
	if ceiling < 1 || ceiling > math.MaxInt32 || floor < 0 || floor > ceiling {
		return fleet.Refuse(fleet.Invalid, "won't set PCS group %s to min %d, max %d", u.Group, floor, ceiling)
	}
	g, err := p.get(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(explain("read PCS group "+u.Group+" before updating it", err))
	}
	if err := u.Check(g.Group, "PCS group "+u.Group); err != nil {
		return err
	}

	in := &api.UpdateComputeNodeGroupInput{
		ClusterIdentifier: &p.cluster, ComputeNodeGroupIdentifier: &g.id, ClientToken: &u.Token,
	}
	if g.Limits != u.To {
		in.ScalingConfiguration = &types.ScalingConfigurationRequest{
			MinInstanceCount: int32(floor), MaxInstanceCount: int32(ceiling),
		}
	}
	if u.Strategy != "" && u.Strategy != g.Strategy {
		in.SpotOptions = &types.SpotOptions{AllocationStrategy: types.SpotAllocationStrategy(u.Strategy)}
	}
	if in.ScalingConfiguration == nil && in.SpotOptions == nil {
		return nil
	}
	if _, err := p.writer.UpdateComputeNodeGroup(ctx, in); err != nil {
		return explain("update PCS group "+u.Group, err)
	}
	return nil
}
