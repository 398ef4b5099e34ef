package asg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"scalerd/internal/fleet/awsapi"
	"scalerd/internal/fleet/ec2advice"
)

const settingLife = 5 * time.Minute

// setting is what surrounds a group and seldom changes: its launch template, and
// whatever else scales it.
type setting struct {
	at           time.Time
	instanceType string
	spot         bool
	warnings     []string
}

// refresh keeps the template's last known values if it can't be read.
func (p *Provider) refresh(ctx context.Context, g *types.AutoScalingGroup, s setting) setting {
	if time.Since(s.at) < settingLife {
		return s
	}
	rivals, err := p.rivals(ctx, g.AutoScalingGroupName)
	if s.at, s.warnings = time.Now(), rivals; err != nil {
		s.warnings = append(s.warnings, faults.Explain("look for rival scaling policies", err).Error())
	}
	if data, err := p.template(ctx, g); err != nil {
		s.warnings = append(s.warnings, faults.Explain("read the launch template for its instance type", err).Error())
	} else if data != nil {
		s.instanceType = string(data.InstanceType)
		s.spot = data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == ec2types.MarketTypeSpot
	}
	return s
}

func (p *Provider) rivals(ctx context.Context, group *string) (warnings []string, err error) {
	rival := func(kind string, name *string) {
		warnings = append(warnings, fmt.Sprintf("%s %q also changes its size: remove it, and let scalerd's policy do that", kind, aws.ToString(name)))
	}
	err = awsapi.EachPage(func(token *string) (*string, error) {
		out, err := p.describePolicies(ctx, &api.DescribePoliciesInput{AutoScalingGroupName: group, NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, policy := range out.ScalingPolicies {
			if policy.Enabled == nil || *policy.Enabled {
				rival("scaling policy", policy.PolicyName)
			}
		}
		return out.NextToken, nil
	})
	if err != nil {
		return warnings, err
	}
	err = awsapi.EachPage(func(token *string) (*string, error) {
		out, err := p.describeSchedule(ctx, &api.DescribeScheduledActionsInput{AutoScalingGroupName: group, NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, action := range out.ScheduledUpdateGroupActions {
			rival("scheduled action", action.ScheduledActionName)
		}
		return out.NextToken, nil
	})
	return warnings, err
}

// template returns nil for a group with a launch configuration.
func (p *Provider) template(ctx context.Context, g *types.AutoScalingGroup) (*ec2types.ResponseLaunchTemplateData, error) {
	spec := g.LaunchTemplate
	if mixed := g.MixedInstancesPolicy; mixed != nil && mixed.LaunchTemplate != nil {
		spec = mixed.LaunchTemplate.LaunchTemplateSpecification
	}
	if spec == nil {
		return nil, nil
	}
	in := ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: spec.LaunchTemplateId, Versions: []string{cmp.Or(aws.ToString(spec.Version), "$Default")}}
	if in.LaunchTemplateId == nil {
		in.LaunchTemplateName = spec.LaunchTemplateName
	}
	out, err := p.describeTemplates(ctx, &in)
	if err != nil {
		return nil, err
	}
	if len(out.LaunchTemplateVersions) == 0 {
		return nil, awsapi.ErrEmptyReply
	}
	return out.LaunchTemplateVersions[0].LaunchTemplateData, nil
}

// hazards are the group's own options that work against scalerd.
func hazards(g *types.AutoScalingGroup) (warnings []string) {
	if aws.ToInt32(g.MaxInstanceLifetime) > 0 {
		warnings = append(warnings, "it has a maximum instance lifetime, which replaces instances without regard to jobs: set it to 0")
	}
	if aws.ToBool(g.CapacityRebalance) {
		warnings = append(warnings, "Capacity Rebalancing replaces Spot instances without regard to jobs: turn it off")
	}
	for _, process := range []string{"Launch", "Terminate"} {
		if suspended(g, process) {
			warnings = append(warnings, fmt.Sprintf("its %s process is suspended: resume it with aws autoscaling resume-processes", process))
		}
	}
	return warnings
}

// launchesOf prices a group with any share of On-Demand as all On-Demand.
func launchesOf(g *types.AutoScalingGroup, s setting) ec2advice.Group {
	d := distribution(g)
	launches := ec2advice.Group{
		Tag:     aws.ToString(g.AutoScalingGroupName),
		Subnets: strings.FieldsFunc(aws.ToString(g.VPCZoneIdentifier), func(r rune) bool { return r == ',' || r == ' ' }),
		Spot:    s.spot || *d.OnDemandPercentageAboveBaseCapacity == 0 && aws.ToInt32(d.OnDemandBaseCapacity) == 0,
	}
	var all []string
	for _, o := range overrides(g) {
		all = append(all, aws.ToString(o.InstanceType))
	}
	if len(all) == 0 {
		all = append(all, s.instanceType)
	}
	// A group that chooses its types by their attributes has no price.
	if !slices.Contains(all, "") {
		launches.InstanceTypes = all
	}
	return launches
}
