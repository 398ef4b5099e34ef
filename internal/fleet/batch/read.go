package batch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// environment is a group as scalerd sees it, with what an update needs.
type environment struct {
	fleet.Group
	name, queue        string
	definition         string // the ARN of the revision that was checked
	vcpus              int    // of one job
	minVCPUs, maxVCPUs int
}

// Read returns the named compute environments.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	return fleet.ReadEach(names, func(name string) (fleet.Group, error) {
		e, err := p.read(ctx, name)
		return e.Group, err
	}), nil
}

func (p *Provider) read(ctx context.Context, name string) (environment, error) {
	keys := p.keys.Get(name)
	found, err := p.environments(ctx, name)
	switch {
	case err != nil:
		return environment{}, faults.Explain("read "+title(name), err)
	case len(found) == 0 || found[0].Status == types.CEStatusDeleted:
		return environment{}, fleet.Refuse(fleet.NotFound, "there is no %s: check the name and the region", title(name))
	case !onEC2(&found[0]):
		return environment{}, fleet.Refuse(fleet.Unsupported, "%s isn't a managed one of type EC2 or SPOT on ECS: create one that is", title(name))
	case keys.JobQueue == "" || keys.JobDefinition == "":
		return environment{}, fleet.Refuse(fleet.Unsupported, "%s has no job_queue or job_definition: add them to the policy", title(name))
	}
	e := environment{name: name, queue: keys.JobQueue}
	if err := p.readDefinition(ctx, &e, keys.JobDefinition); err != nil {
		return environment{}, err
	}
	e.describe(&found[0])
	if err := p.readQueue(ctx, &e, aws.ToString(found[0].ComputeEnvironmentArn)); err != nil {
		return environment{}, err
	}
	if err := p.readJobs(ctx, &e); err != nil {
		return environment{}, faults.Explain("list the jobs of Batch queue "+e.queue, err)
	}
	p.launches.Set(name, launchesOf(found[0].ComputeResources))
	return e, nil
}

func (p *Provider) environments(ctx context.Context, name string) (all []types.ComputeEnvironmentDetail, err error) {
	err = awsapi.EachPage(func(token *string) (*string, error) {
		out, err := p.describeEnvironments(ctx, &api.DescribeComputeEnvironmentsInput{ComputeEnvironments: []string{name}, NextToken: token})
		if err != nil {
			return nil, err
		}
		if out.ComputeEnvironments == nil {
			return nil, awsapi.ErrEmptyReply
		}
		all = append(all, out.ComputeEnvironments...)
		return out.NextToken, nil
	})
	return all, err
}

// onEC2 leaves out Fargate, which has no minimum and may end a job after 14 days.
func onEC2(e *types.ComputeEnvironmentDetail) bool {
	r := e.ComputeResources
	return e.Type == types.CETypeManaged && e.ContainerOrchestrationType != types.OrchestrationTypeEks &&
		r != nil && (r.Type == types.CRTypeEc2 || r.Type == types.CRTypeSpot)
}

func (e *environment) describe(found *types.ComputeEnvironmentDetail) {
	r := found.ComputeResources
	nodes := func(vcpus *int32) int { return (int(aws.ToInt32(vcpus)) + e.vcpus - 1) / e.vcpus }
	e.minVCPUs, e.maxVCPUs = int(aws.ToInt32(r.MinvCpus)), int(aws.ToInt32(r.MaxvCpus))
	e.Limits = fleet.Limits{Floor: nodes(r.MinvCpus), Ceiling: nodes(r.MaxvCpus)}
	// Batch refuses a max under desiredvCpus, which only it can lower, and which may pass the max.
	e.Range.Least.Ceiling = max(1, min(nodes(r.DesiredvCpus), e.Ceiling))
	e.Spot = r.Type == types.CRTypeSpot
	switch {
	case found.Status == types.CEStatusUpdating:
		e.Status = fleet.Updating
	case found.Status != types.CEStatusValid:
		e.Status, e.Detail = fleet.Unavailable, fmt.Sprintf("%s: %s", found.Status, aws.ToString(found.StatusReason))
	case found.State != types.CEStateEnabled:
		e.Status, e.Detail = fleet.Unavailable, string(found.State)
	default:
		e.Status = fleet.Ready
	}
}

// readDefinition finds the revision that SubmitJob would take: the one named, or the latest.
func (p *Provider) readDefinition(ctx context.Context, e *environment, name string) error {
	short := name[strings.LastIndexByte(name, '/')+1:]
	in := api.DescribeJobDefinitionsInput{JobDefinitionName: &short, Status: new("ACTIVE")}
	if strings.Contains(short, ":") {
		in = api.DescribeJobDefinitionsInput{JobDefinitions: []string{name}}
	}
	var latest types.JobDefinition
	err := awsapi.EachPage(func(token *string) (*string, error) {
		in.NextToken = token
		out, err := p.describeDefinitions(ctx, &in)
		if err != nil {
			return nil, err
		}
		for _, d := range out.JobDefinitions {
			if aws.ToString(d.Status) == "ACTIVE" && aws.ToInt32(d.Revision) > aws.ToInt32(latest.Revision) {
				latest = d
			}
		}
		return out.NextToken, nil
	})
	e.definition, e.vcpus = aws.ToString(latest.JobDefinitionArn), vcpusOf(latest.ContainerProperties)
	switch {
	case err != nil:
		return faults.Explain("read Batch job definition "+name, err)
	case e.definition == "":
		return fleet.Refuse(fleet.Unsupported, "Batch has no active job definition %s: register it, or correct job_definition", name)
	case e.vcpus < 1:
		return fleet.Refuse(fleet.Unsupported, "Batch job definition %s must have containerProperties with a whole number of vCPUs", name)
	case latest.Timeout != nil && aws.ToInt32(latest.Timeout.AttemptDurationSeconds) > 0:
		return fleet.Refuse(fleet.Unsupported, "Batch job definition %s has a timeout, which would end slurmd under its jobs: register it without one", name)
	}
	return nil
}

func vcpusOf(c *types.ContainerProperties) int {
	if c == nil {
		return 0
	}
	for _, r := range c.ResourceRequirements {
		if r.Type == types.ResourceTypeVcpu {
			vcpus, _ := strconv.Atoi(aws.ToString(r.Value)) // 0 for Fargate's fractions
			return vcpus
		}
	}
	return int(aws.ToInt32(c.Vcpus)) //nolint:staticcheck // older definitions have only this
}

func (p *Provider) readQueue(ctx context.Context, e *environment, arn string) error {
	out, err := p.describeQueues(ctx, &api.DescribeJobQueuesInput{JobQueues: []string{e.queue}})
	if err != nil {
		return faults.Explain("read Batch queue "+e.queue, err)
	}
	if len(out.JobQueues) == 0 {
		return fleet.Refuse(fleet.Unsupported, "Batch has no job queue %s: create it, or correct job_queue", e.queue)
	}
	q := out.JobQueues[0]
	elsewhere := func(o types.ComputeEnvironmentOrder) bool {
		return aws.ToString(o.ComputeEnvironment) != arn && aws.ToString(o.ComputeEnvironment) != e.name
	}
	switch {
	case len(q.ComputeEnvironmentOrder) == 0 || slices.ContainsFunc(q.ComputeEnvironmentOrder, elsewhere):
		return fleet.Refuse(fleet.Unsupported, "Batch queue %s must feed %s and no other, or nodes would run outside its limits: give it a queue of its own", e.queue, e.name)
	case aws.ToString(q.SchedulingPolicyArn) != "":
		return fleet.Refuse(fleet.Unsupported, "Batch queue %s has a fair-share policy: use a queue without one", e.queue)
	case q.State != types.JQStateEnabled && e.Status == fleet.Ready:
		e.Status, e.Detail = fleet.Unavailable, fmt.Sprintf("cut off, as queue %s is %s", e.queue, q.State)
	}
	return nil
}
