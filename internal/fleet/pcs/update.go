package pcs

import (
	"context"
	"math"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/pcs"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"

	"scalerd/internal/fleet"
)

// Update starts a change of limits or of Spot strategy. It succeeds without a
// write if the group is already as wanted.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	floor, ceiling := u.To.Floor, u.To.Ceiling
	if ceiling < 1 || ceiling > math.MaxInt32 || floor < 0 || floor > ceiling {
		return refusal(fleet.Invalid, "won't set PCS group %s to min %d, max %d", u.Group, floor, ceiling)
	}
	g, err := p.get(ctx, u.Group)
	if err != nil {
		return unsent(explain("read PCS group "+u.Group+" before updating it", err))
	}
	if err := checkUnchanged(g.Group, u); err != nil {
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
	if _, err := p.client.UpdateComputeNodeGroup(ctx, in, tryOnce); err != nil {
		return explain("update PCS group "+u.Group, err)
	}
	return nil
}

func checkUnchanged(g fleet.Group, u fleet.Update) error {
	switch {
	case g.Status == fleet.Updating:
		return refusal(fleet.Conflict, "PCS group %s is being updated", u.Group)
	case g.Status == fleet.Unavailable:
		return refusal(fleet.Conflict, "PCS group %s is %s", u.Group, g.Detail)
	case g.Limits != u.From && g.Limits != u.To:
		return refusal(fleet.Changed, "PCS group %s now has min %d, max %d, not min %d, max %d",
			u.Group, g.Floor, g.Ceiling, u.From.Floor, u.From.Ceiling)
	}
	return nil
}

// tryOnce turns the SDK's retries off. If a first attempt started the update
// and a second was refused, the refusal would wrongly say that nothing started.
func tryOnce(o *api.Options) {
	o.Retryer = aws.NopRetryer{}
	o.RetryMaxAttempts = 0
}
