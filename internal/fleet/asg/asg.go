// Package asg holds node groups in EC2 Auto Scaling.
package asg

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
	"scalerd/internal/fleet/ec2advice"
)

// groupTag is on every instance that Auto Scaling launches. It holds the group's name.
const groupTag = "aws:autoscaling:groupName"

var faults = awsapi.Faults{
	"ValidationError":           fleet.Invalid,
	"LimitExceeded":             fleet.Quota,
	"ScalingActivityInProgress": fleet.Conflict,
	"ResourceContention":        fleet.Conflict,
}

// A call is a method without its client. Once a client's type can be reached
// from an interface, the linker keeps all of its operations.
type (
	call[In, Out any]    func(context.Context, *In, ...func(*api.Options)) (*Out, error)
	ec2Call[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)
)

// Provider is the fleet.Launcher and fleet.Adviser for one region's groups.
type Provider struct {
	describeGroups     call[api.DescribeAutoScalingGroupsInput, api.DescribeAutoScalingGroupsOutput]
	describeActivities call[api.DescribeScalingActivitiesInput, api.DescribeScalingActivitiesOutput]
	describePolicies   call[api.DescribePoliciesInput, api.DescribePoliciesOutput]
	describeSchedule   call[api.DescribeScheduledActionsInput, api.DescribeScheduledActionsOutput]
	updateGroup        call[api.UpdateAutoScalingGroupInput, api.UpdateAutoScalingGroupOutput]
	setProtection      call[api.SetInstanceProtectionInput, api.SetInstanceProtectionOutput]
	suspendProcesses   call[api.SuspendProcessesInput, api.SuspendProcessesOutput]
	terminate          call[api.TerminateInstanceInAutoScalingGroupInput, api.TerminateInstanceInAutoScalingGroupOutput]
	describeInstances  ec2Call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeTemplates  ec2Call[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput]
	adviser            *ec2advice.Adviser

	mu     sync.Mutex
	groups map[string]*known
}

// known is what needn't be asked of a group at every read.
type known struct {
	instances map[string]fleet.Instance // by id, once EC2 has given the address
	setting   setting
	launches  ec2advice.Group
}

// New prepares the clients from the SDK's usual settings. It makes no call.
func New(ctx context.Context, c config.ASG) (*Provider, error) {
	settings, err := awsapi.Load(ctx, config.ProviderASG, c.Region)
	if err != nil {
		return nil, err
	}
	return FromSettings(settings), nil
}

// FromSettings is New for a provider whose groups have Auto Scaling groups under them.
func FromSettings(settings aws.Config) *Provider {
	once := awsapi.TryOnce(settings)
	reader, writer, machines := api.NewFromConfig(settings), api.NewFromConfig(once), ec2.NewFromConfig(once)
	return &Provider{
		describeGroups: reader.DescribeAutoScalingGroups, describeActivities: writer.DescribeScalingActivities,
		describePolicies: writer.DescribePolicies, describeSchedule: writer.DescribeScheduledActions,
		updateGroup: writer.UpdateAutoScalingGroup, setProtection: writer.SetInstanceProtection,
		suspendProcesses: writer.SuspendProcesses, terminate: writer.TerminateInstanceInAutoScalingGroup,
		describeInstances: machines.DescribeInstances, describeTemplates: machines.DescribeLaunchTemplateVersions,
		adviser: ec2advice.New(settings, groupTag, time.Now), groups: map[string]*known{},
	}
}

// Advise returns prices and interruptions for those of the groups that Read has seen.
func (p *Provider) Advise(ctx context.Context, names []string) map[string]fleet.Advice {
	groups := map[string]ec2advice.Group{}
	for _, name := range names {
		if k := p.recall(name); k.launches.Tag != "" {
			groups[name] = k.launches
		}
	}
	return p.adviser.Advise(ctx, groups)
}

func (p *Provider) recall(group string) known {
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.groups[group]; k != nil {
		return *k
	}
	return known{}
}

func (p *Provider) remember(group string, k known) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups[group] = &k
}
