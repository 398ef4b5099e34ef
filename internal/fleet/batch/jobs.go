package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/batch"
	"github.com/aws/aws-sdk-go-v2/service/batch/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

const (
	// A job that ends by itself within launchWindow of its submission is a failed launch.
	launchWindow = 15 * time.Minute
	// listingLag is how long a submitted job is counted though no listing shows it.
	listingLag = time.Minute
)

// alive is in the order that a job goes through, so that a listing of each in
// turn can't miss a job that moves on meanwhile.
var alive = []types.JobStatus{
	types.JobStatusSubmitted, types.JobStatusPending, types.JobStatusRunnable, types.JobStatusStarting, types.JobStatusRunning,
}

// jobName marks a job as one of the group's nodes.
func jobName(group string) string { return "scalerd-" + group }

func (p *Provider) readJobs(ctx context.Context, e *environment) error {
	since := strconv.FormatInt(time.Now().Add(-launchWindow).UnixMilli(), 10)
	listings := []api.ListJobsInput{{Filters: []types.KeyValuesPair{{Name: new("AFTER_CREATED_AT"), Values: []string{since}}}}}
	for _, status := range alive {
		listings = append(listings, api.ListJobsInput{JobStatus: status})
	}
	e.Lag = listingLag
	byID := map[string]types.JobSummary{}
	for _, job := range p.lately(e.name) {
		byID[aws.ToString(job.JobId)] = job
	}
	for _, in := range listings {
		err := awsapi.EachPage(func(token *string) (*string, error) {
			in.JobQueue, in.NextToken = &e.queue, token
			out, err := p.listJobs(ctx, &in)
			if err != nil {
				return nil, err
			}
			if out.JobSummaryList == nil {
				return nil, awsapi.ErrEmptyReply
			}
			for _, job := range out.JobSummaryList {
				byID[aws.ToString(job.JobId)] = job
			}
			return out.NextToken, nil
		})
		if err != nil {
			return err
		}
	}
	var own []types.JobSummary
	for _, job := range byID {
		if aws.ToString(job.JobName) == jobName(e.name) {
			own = append(own, job)
		} else if slices.Contains(alive, job.Status) {
			e.Warnings = []string{fmt.Sprintf("Batch queue %s holds jobs that aren't this group's nodes, and they take its vCPUs: send them to another queue", e.queue)}
		}
	}
	slices.SortFunc(own, func(a, b types.JobSummary) int {
		return cmp.Or(created(a).Compare(created(b)), strings.Compare(aws.ToString(a.JobId), aws.ToString(b.JobId)))
	})
	for _, job := range own {
		e.count(job)
	}
	return nil
}

// lately returns the jobs that were submitted within listingLag.
func (p *Provider) lately(group string) []types.JobSummary {
	return slices.DeleteFunc(slices.Clone(p.submitted.Get(group)), func(job types.JobSummary) bool {
		return time.Since(created(job)) > listingLag
	})
}

func created(job types.JobSummary) time.Time { return time.UnixMilli(aws.ToInt64(job.CreatedAt)) }

func (e *environment) count(job types.JobSummary) {
	id, reason := aws.ToString(job.JobId), aws.ToString(job.StatusReason)
	ending := aws.ToBool(job.IsTerminated) || aws.ToBool(job.IsCancelled) || reason == terminateReason
	lives := slices.Contains(alive, job.Status)
	if lives {
		e.Instances = append(e.Instances, fleet.Instance{ID: id, Launched: created(job), Names: []string{e.name + "-" + id}, Ending: ending})
	}
	if ending {
		return
	}
	if lives {
		e.Size++
	}
	switch {
	case job.Status == types.JobStatusRunnable && (strings.HasPrefix(reason, "CAPACITY:") || strings.HasPrefix(reason, "MISCONFIGURATION:")):
		e.Failures = append(e.Failures, fleet.LaunchFailure{At: created(job), Cause: reason})
	case !lives && !strings.HasPrefix(reason, "Host EC2"): // that is a reclaim
		at := time.UnixMilli(aws.ToInt64(cmp.Or(job.StoppedAt, job.CreatedAt)))
		e.Failures = append(e.Failures, fleet.LaunchFailure{At: at, Cause: fmt.Sprintf("Batch job %s ended: %s", id, reason)})
	}
}
