package batch

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

const (
	terminateReason = "scalerd removed this Slurm node"
	// submitGap keeps under Batch's quota of 50 submissions a second.
	submitGap = 25 * time.Millisecond
)

// Update sets the environment's min and max vCPUs, and submits a job for each
// node to add. It never sends the strategy or the bid, which replace instances.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()

	e, err := p.read(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	if err := u.Check(e.Group, title(u.Group)); err != nil {
		return err
	}
	missing, err := e.missing(u)
	if err != nil {
		return err
	}
	wrote, err := p.setLimits(ctx, &e, u.To)
	for ; missing > 0 && err == nil; missing-- {
		if err = p.submit(ctx, &e); err == nil {
			wrote = true
			time.Sleep(submitGap)
		}
	}
	if err != nil && wrote {
		return fmt.Errorf("%s (part of the update was made)", err.Error()) // so it is no refusal
	}
	return err
}

// missing returns the jobs that an update has to submit. Batch has no idempotency
// token, so a repeat relies on the check of the size, once Lag has passed.
func (e *environment) missing(u fleet.Update) (int, error) {
	size := e.Size
	if u.Resize != nil {
		size = u.Resize.To
	}
	switch {
	case u.Strategy != "" || u.To.Floor < 0 || max(u.To.Floor, size, 1) > u.To.Ceiling || u.To.Ceiling > math.MaxInt32/e.vcpus:
		return 0, fleet.Refuse(fleet.Invalid, "won't set %s to min %d, max %d, %d jobs, strategy %q", title(e.name), u.To.Floor, u.To.Ceiling, size, u.Strategy)
	case u.To.Ceiling < e.Range.Least.Ceiling:
		return 0, fleet.Refuse(fleet.Changed, "%s still has machines for %d nodes", title(e.name), e.Range.Least.Ceiling)
	}
	return size - e.Size, nil
}

// setLimits sends only what differs: Batch may have passed the max by an
// instance, and would then refuse even the same max.
func (p *Provider) setLimits(ctx context.Context, e *environment, to fleet.Limits) (wrote bool, err error) {
	var change types.ComputeResourceUpdate
	least, most := to.Floor*e.vcpus, to.Ceiling*e.vcpus
	if to.Floor != e.Floor || e.minVCPUs > most {
		change.MinvCpus = new(int32(least))
	}
	if to.Ceiling != e.Ceiling || e.maxVCPUs < most {
		change.MaxvCpus = new(int32(most))
	}
	if change.MinvCpus == nil && change.MaxvCpus == nil {
		return false, nil
	}
	out, err := p.updateEnvironment(ctx, &api.UpdateComputeEnvironmentInput{ComputeEnvironment: &e.name, ComputeResources: &change})
	if err == nil && out.ComputeEnvironmentName == nil {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return false, faults.Explain("update "+title(e.name), err)
	}
	return true, nil
}

func (p *Provider) submit(ctx context.Context, e *environment) error {
	name := jobName(e.name)
	out, err := p.submitJob(ctx, &api.SubmitJobInput{
		JobName: &name, JobQueue: &e.queue, JobDefinition: &e.definition,
		RetryStrategy:      &types.RetryStrategy{Attempts: new(int32(1))}, // scalerd decides what is replaced
		ContainerOverrides: &types.ContainerOverrides{Environment: []types.KeyValuePair{{Name: new("SCALERD_GROUP"), Value: &e.name}}},
	})
	if err == nil && out.JobId == nil {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return faults.Explain("submit a job to Batch queue "+e.queue, err)
	}
	job := types.JobSummary{JobId: out.JobId, JobName: &name, Status: types.JobStatusSubmitted, CreatedAt: new(time.Now().UnixMilli())}
	p.submitted.Set(e.name, append(p.lately(e.name), job))
	return nil
}

// Terminate ends one of the group's jobs. Batch then removes its machine.
func (p *Provider) Terminate(ctx context.Context, group, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()

	out, err := p.describeJobs(ctx, &api.DescribeJobsInput{Jobs: []string{instance}})
	if err == nil && out.Jobs == nil {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return fleet.BeforeWrite(faults.Explain("read Batch job "+instance+" before ending it", err))
	}
	if !slices.ContainsFunc(out.Jobs, func(job types.JobDetail) bool {
		return aws.ToString(job.JobName) == jobName(group) && slices.Contains(alive, job.Status) && !aws.ToBool(job.IsTerminated) && !aws.ToBool(job.IsCancelled)
	}) {
		return nil
	}
	if _, err := p.terminateJob(ctx, &api.TerminateJobInput{JobId: &instance, Reason: new(terminateReason)}); err != nil {
		return faults.Explain("end Batch job "+instance, err)
	}
	return nil
}
