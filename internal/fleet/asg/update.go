package asg

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

const protectionsPerCall = 50

// reread is the read before a write.
func (p *Provider) reread(ctx context.Context, name string) (*types.AutoScalingGroup, fleet.Group, error) {
	found, err := p.describe(ctx, []string{name})
	if err != nil {
		return nil, fleet.Group{}, fleet.BeforeWrite(err)
	}
	g := summarize(name, found[name])
	if g.Err != nil {
		return nil, g, fleet.BeforeWrite(g.Err)
	}
	return found[name], g, nil
}

// Update takes effect at once, and the instances follow. The service has no
// idempotency token, but every value is absolute.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	record, g, err := p.reread(ctx, u.Group)
	if err != nil {
		return err
	}
	if err := u.Check(g, title(u.Group)); err != nil {
		return err
	}
	if u.Strategy != "" && g.Strategy == "" {
		return fleet.Refuse(fleet.Invalid, "%s has no mixed instances policy with Spot, and so no strategy: remove spot_strategies", title(u.Group))
	}
	if u.Protect {
		if err := p.protect(ctx, record); err != nil {
			return err
		}
	}
	if u.To == u.From && u.Resize == nil && u.Strategy == "" {
		return nil
	}
	in := api.UpdateAutoScalingGroupInput{AutoScalingGroupName: &u.Group}
	if u.To != u.From {
		in.MinSize, in.MaxSize = new(int32(u.To.Floor)), new(int32(u.To.Ceiling))
	}
	if u.Resize != nil {
		in.DesiredCapacity = new(int32(u.Resize.To))
	}
	if u.Strategy != "" {
		// Another share of On-Demand would replace instances, so it is repeated as read.
		was := distribution(record)
		in.MixedInstancesPolicy = &types.MixedInstancesPolicy{InstancesDistribution: &types.InstancesDistribution{
			SpotAllocationStrategy: &u.Strategy, OnDemandBaseCapacity: was.OnDemandBaseCapacity,
			OnDemandPercentageAboveBaseCapacity: was.OnDemandPercentageAboveBaseCapacity,
		}}
	}
	if _, err := p.updateGroup(ctx, &in); err != nil {
		return faults.Explain("update "+title(u.Group), err)
	}
	return nil
}

// protect covers idle instances too, since any may take a job before the next
// read. Protection doesn't hinder Terminate.
func (p *Provider) protect(ctx context.Context, g *types.AutoScalingGroup) error {
	name := g.AutoScalingGroupName
	if rebalances(g) {
		if _, err := p.suspendProcesses(ctx, &api.SuspendProcessesInput{AutoScalingGroupName: name, ScalingProcesses: []string{rebalancing}}); err != nil {
			return faults.Explain("suspend zone rebalancing in "+title(*name), err)
		}
	}
	if !aws.ToBool(g.NewInstancesProtectedFromScaleIn) {
		if _, err := p.updateGroup(ctx, &api.UpdateAutoScalingGroupInput{AutoScalingGroupName: name, NewInstancesProtectedFromScaleIn: new(true)}); err != nil {
			return faults.Explain("protect the new instances of "+title(*name), err)
		}
	}
	for ids := range slices.Chunk(unprotected(g), protectionsPerCall) {
		if _, err := p.setProtection(ctx, &api.SetInstanceProtectionInput{AutoScalingGroupName: name, InstanceIds: ids, ProtectedFromScaleIn: new(true)}); err != nil {
			return faults.Explain("protect the instances of "+title(*name), err)
		}
	}
	return nil
}

// Terminate ends one instance. A second call for it would lower the size twice,
// which the read before it prevents.
func (p *Provider) Terminate(ctx context.Context, group, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	_, g, err := p.reread(ctx, group)
	if err != nil || !slices.ContainsFunc(g.Instances, func(i fleet.Instance) bool { return i.ID == instance && !i.Ending }) {
		return err
	}
	// Where someone has lowered the size under the instances, it has no more to give.
	decrement := g.Size > g.Floor && g.Size >= g.Live()
	if _, err := p.terminate(ctx, &api.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instance, ShouldDecrementDesiredCapacity: &decrement}); err != nil {
		return faults.Explain("terminate "+instance+" in "+title(group), err)
	}
	return nil
}
