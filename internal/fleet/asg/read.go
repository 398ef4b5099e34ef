package asg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// The most that one call takes or returns.
const (
	namesPerCall     = 50
	filterValues     = 200
	latestActivities = 100
)

const rebalancing = "AZRebalance"

// Read makes one call for every 50 groups. It makes more only for instances that
// are new, for a group that is short of its size, and seldom for its setting.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	found, err := p.describe(ctx, names)
	if err != nil {
		return fleet.Fleet{}, err
	}
	read := fleet.Fleet{Groups: make(map[string]fleet.Group, len(names)), Parallel: true}
	for _, name := range names {
		g := summarize(name, found[name])
		if g.Err == nil {
			p.complete(ctx, found[name], &g)
		}
		read.Groups[name] = g
	}
	return read, nil
}

// describe leaves out a group that doesn't exist, as the service does.
func (p *Provider) describe(ctx context.Context, names []string) (map[string]*types.AutoScalingGroup, error) {
	found := map[string]*types.AutoScalingGroup{}
	for some := range slices.Chunk(names, namesPerCall) {
		err := awsapi.EachPage(func(token *string) (*string, error) {
			out, err := p.describeGroups(ctx, &api.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: some, NextToken: token})
			if err != nil {
				return nil, err
			}
			if out.AutoScalingGroups == nil {
				return nil, awsapi.ErrEmptyReply
			}
			for i := range out.AutoScalingGroups {
				found[aws.ToString(out.AutoScalingGroups[i].AutoScalingGroupName)] = &out.AutoScalingGroups[i]
			}
			return out.NextToken, nil
		})
		if err != nil {
			return nil, faults.Explain("read the Auto Scaling groups", err)
		}
	}
	return found, nil
}

func title(name string) string { return "Auto Scaling group " + name }

// summarize returns all that the group's own record says.
func summarize(name string, g *types.AutoScalingGroup) fleet.Group {
	switch {
	case g == nil:
		return fleet.Group{Err: fleet.Refuse(fleet.NotFound, "there is no %s (check the name and the region)", title(name))}
	case g.MinSize == nil || g.MaxSize == nil || g.DesiredCapacity == nil:
		return fleet.Group{Err: fmt.Errorf("read %s: %w", title(name), awsapi.ErrEmptyReply)}
	case weighted(g):
		return fleet.Group{Err: fleet.Refuse(fleet.Unsupported,
			"%s counts its capacity by weight, so its size isn't a number of nodes: remove the weights, and set DesiredCapacityType to units", title(name))}
	}
	group := fleet.Group{
		Limits: fleet.Limits{Floor: int(*g.MinSize), Ceiling: int(*g.MaxSize)}, Status: fleet.Ready,
		Launches: fleet.Launches{Size: int(*g.DesiredCapacity), Exposed: exposure(g)},
	}
	if g.Status != nil {
		group.Status, group.Detail = fleet.Unavailable, *g.Status
	}
	if d := distribution(g); aws.ToInt32(d.OnDemandPercentageAboveBaseCapacity) < 100 {
		group.Spot, group.Strategy = true, cmp.Or(aws.ToString(d.SpotAllocationStrategy), "lowest-price")
	}
	for _, i := range g.Instances {
		if i.LifecycleState != types.LifecycleStateTerminated && i.LifecycleState != types.LifecycleStateDetached && !in(i, "Warmed") {
			group.Instances = append(group.Instances, fleet.Instance{ID: aws.ToString(i.InstanceId), Ending: leaving(i)})
		}
	}
	return group
}

func in(i types.Instance, state string) bool {
	return strings.HasPrefix(string(i.LifecycleState), state)
}

// leaving takes in standby too: such an instance is no part of the size.
func leaving(i types.Instance) bool {
	return in(i, "Terminat") || in(i, "Detach") || in(i, "Standby") || in(i, "EnteringStandby")
}

func overrides(g *types.AutoScalingGroup) []types.LaunchTemplateOverrides {
	if g.MixedInstancesPolicy == nil || g.MixedInstancesPolicy.LaunchTemplate == nil {
		return nil
	}
	return g.MixedInstancesPolicy.LaunchTemplate.Overrides
}

// distribution fills in the service's default of all On-Demand.
func distribution(g *types.AutoScalingGroup) (d types.InstancesDistribution) {
	if g.MixedInstancesPolicy != nil && g.MixedInstancesPolicy.InstancesDistribution != nil {
		d = *g.MixedInstancesPolicy.InstancesDistribution
	}
	d.OnDemandPercentageAboveBaseCapacity = cmp.Or(d.OnDemandPercentageAboveBaseCapacity, aws.Int32(100))
	return d
}

func weighted(g *types.AutoScalingGroup) bool {
	return cmp.Or(aws.ToString(g.DesiredCapacityType), "units") != "units" ||
		slices.ContainsFunc(overrides(g), func(o types.LaunchTemplateOverrides) bool {
			return cmp.Or(aws.ToString(o.WeightedCapacity), "1") != "1"
		})
}

func suspended(g *types.AutoScalingGroup, process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(s types.SuspendedProcess) bool { return aws.ToString(s.ProcessName) == process })
}

func rebalances(g *types.AutoScalingGroup) bool {
	return len(g.AvailabilityZones) > 1 && !suspended(g, rebalancing)
}

// unprotected leaves out pending instances: protection starts in service.
func unprotected(g *types.AutoScalingGroup) (ids []string) {
	for _, i := range g.Instances {
		if i.LifecycleState == types.LifecycleStateInService && !aws.ToBool(i.ProtectedFromScaleIn) {
			ids = append(ids, aws.ToString(i.InstanceId))
		}
	}
	return ids
}

func exposure(g *types.AutoScalingGroup) string {
	switch {
	case rebalances(g):
		return "zone rebalancing may end any instance"
	case !aws.ToBool(g.NewInstancesProtectedFromScaleIn) || len(unprotected(g)) > 0:
		return "a scale-in may end any instance that isn't protected"
	}
	return ""
}

// complete adds what takes further calls. Scaling goes on without any of them.
func (p *Provider) complete(ctx context.Context, record *types.AutoScalingGroup, g *fleet.Group) {
	name := aws.ToString(record.AutoScalingGroupName)
	k := p.recall(name)
	k.setting = p.refresh(ctx, record, k.setting)
	k.launches = launchesOf(record, k.setting)
	g.Spot = g.Spot || k.launches.Spot
	g.Warnings = append(hazards(record), k.setting.warnings...)

	var err error
	if k.instances, err = p.identify(ctx, g.Instances, k.instances); err != nil {
		g.Warnings = append(g.Warnings, fmt.Sprintf("new instances are known by their ids alone, and none is ended for not joining: %v", err))
	}
	if g.Live() < g.Size {
		if g.Failures, err = p.failures(ctx, name); err != nil {
			g.Warnings = append(g.Warnings, fmt.Sprintf("a failed launch is seen only when it is overdue: %v", err))
		}
	}
	p.remember(name, k)
}

// identify gives the instances their addresses, names and launch times, and
// returns those that have them.
func (p *Provider) identify(ctx context.Context, instances []fleet.Instance, before map[string]fleet.Instance) (map[string]fleet.Instance, error) {
	details := make(map[string]fleet.Instance, len(instances))
	var unknown []string
	for _, i := range instances {
		if old, known := before[i.ID]; known {
			details[i.ID] = old
		} else if !i.Ending {
			unknown = append(unknown, i.ID)
		}
	}
	err := p.lookUp(ctx, unknown, details)
	for n, i := range instances {
		if full, known := details[i.ID]; known {
			full.Ending = i.Ending
			instances[n] = full
		}
	}
	return details, err
}

// lookUp asks by filter, since an id that EC2 doesn't show yet would fail the whole call.
func (p *Provider) lookUp(ctx context.Context, ids []string, into map[string]fleet.Instance) error {
	for some := range slices.Chunk(ids, filterValues) {
		err := awsapi.EachPage(func(token *string) (*string, error) {
			out, err := p.describeInstances(ctx, &ec2.DescribeInstancesInput{
				Filters: []ec2types.Filter{{Name: new("instance-id"), Values: some}}, NextToken: token,
			})
			if err != nil {
				return nil, err
			}
			for _, r := range out.Reservations {
				for _, i := range r.Instances {
					if id := aws.ToString(i.InstanceId); i.PrivateIpAddress != nil {
						into[id] = fleet.Instance{
							ID: id, Address: *i.PrivateIpAddress, Launched: aws.ToTime(i.LaunchTime),
							Names: []string{aws.ToString(i.PrivateDnsName), id},
						}
					}
				}
			}
			return out.NextToken, nil
		})
		if err != nil {
			return faults.Explain("describe the instances", err)
		}
	}
	return nil
}

// failures reads the newest activities. Only its description tells a launch from a termination.
func (p *Provider) failures(ctx context.Context, name string) (failures []fleet.LaunchFailure, err error) {
	out, err := p.describeActivities(ctx, &api.DescribeScalingActivitiesInput{AutoScalingGroupName: &name, MaxRecords: aws.Int32(latestActivities)})
	if err != nil {
		return nil, faults.Explain("read the scaling activities", err)
	}
	for _, a := range out.Activities {
		failed := a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled
		if failed && strings.HasPrefix(aws.ToString(a.Description), "Launching") {
			failures = append(failures, fleet.LaunchFailure{
				At: aws.ToTime(cmp.Or(a.EndTime, a.StartTime)), Cause: aws.ToString(cmp.Or(a.StatusMessage, a.Description)),
			})
		}
	}
	return failures, nil
}
