// Package batch holds compute environments on AWS Batch. Each Slurm node is one
// Batch job that runs slurmd, so Batch knows which machines are in use. Batch
// counts vCPUs, and scalerd the jobs that they make room for.
package batch

import (
	"context"
	"slices"
	"strings"
	"time"

	api "github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
	"scalerd/internal/fleet/ec2advice"
)

// Batch has one code for every mistake of a caller.
var faults = awsapi.Faults{"ClientException": fleet.Invalid}

// A call is a method without its client, which would keep every operation in the binary.
type call[In, Out any] func(context.Context, *In, ...func(*api.Options)) (*Out, error)

// Provider is the fleet.Launcher and fleet.Adviser for one region.
type Provider struct {
	describeEnvironments call[api.DescribeComputeEnvironmentsInput, api.DescribeComputeEnvironmentsOutput]
	describeDefinitions  call[api.DescribeJobDefinitionsInput, api.DescribeJobDefinitionsOutput]
	describeQueues       call[api.DescribeJobQueuesInput, api.DescribeJobQueuesOutput]
	listJobs             call[api.ListJobsInput, api.ListJobsOutput]
	describeJobs         call[api.DescribeJobsInput, api.DescribeJobsOutput]
	updateEnvironment    call[api.UpdateComputeEnvironmentInput, api.UpdateComputeEnvironmentOutput]
	submitJob            call[api.SubmitJobInput, api.SubmitJobOutput]
	terminateJob         call[api.TerminateJobInput, api.TerminateJobOutput]
	adviser              *ec2advice.Adviser

	keys      fleet.Notes[config.ProviderKeys]
	launches  fleet.Notes[*ec2advice.Group]
	submitted fleet.Notes[[]types.JobSummary] // lately, so perhaps not yet listed
}

// New prepares a client from the SDK's usual settings. It makes no call.
func New(ctx context.Context, c config.Batch, groups []config.Group) (*Provider, error) {
	settings, err := awsapi.Load(ctx, config.ProviderBatch, c.Region)
	if err != nil {
		return nil, err
	}
	reader, writer := api.NewFromConfig(settings), api.NewFromConfig(awsapi.TryOnce(settings))
	p := &Provider{
		describeEnvironments: reader.DescribeComputeEnvironments, describeDefinitions: reader.DescribeJobDefinitions,
		describeQueues: reader.DescribeJobQueues, listJobs: reader.ListJobs, describeJobs: reader.DescribeJobs,
		updateEnvironment: writer.UpdateComputeEnvironment, submitJob: writer.SubmitJob, terminateJob: writer.TerminateJob,
		adviser: ec2advice.New(settings, "", time.Now),
	}
	p.Configure(groups)
	return p, nil
}

// Configure takes each group's job_queue and job_definition.
func (p *Provider) Configure(groups []config.Group) {
	for i := range groups {
		p.keys.Set(groups[i].Name, groups[i].ProviderKeys)
	}
}

// Advise returns prices for those of the groups that Read has seen.
func (p *Provider) Advise(ctx context.Context, names []string) map[string]fleet.Advice {
	groups := map[string]ec2advice.Group{}
	for _, name := range names {
		if g := p.launches.Get(name); g != nil {
			groups[name] = *g
		}
	}
	return p.adviser.Advise(ctx, groups)
}

// launchesOf names no instance type if Batch may choose from a family, which has no one price.
func launchesOf(r *types.ComputeResource) *ec2advice.Group {
	g := &ec2advice.Group{Subnets: r.Subnets, Spot: r.Type == types.CRTypeSpot}
	if !slices.ContainsFunc(r.InstanceTypes, func(name string) bool { return !strings.Contains(name, ".") }) {
		g.InstanceTypes = r.InstanceTypes
	}
	return g
}

func title(name string) string { return "Batch compute environment " + name }
