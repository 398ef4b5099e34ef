package setup

import (
	"context"
	"fmt"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"scalerd/internal/cluster"
)

const credentialsTimeout = 20 * time.Second

// awsAccess finds the region and the credentials as every AWS provider does.
func awsAccess(ctx context.Context, wanted string) (region, source string, err error) {
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(wanted))
	if err != nil {
		return "", "", fmt.Errorf("load the AWS settings: %w; correct AWS_PROFILE or this user's ~/.aws/config", err)
	}
	credentials, err := settings.Credentials.Retrieve(ctx)
	if err != nil {
		return "", "", fmt.Errorf("this user has no AWS credentials (%w); give the host an instance profile with scalerd's IAM policy, as docs/aws.md shows", err)
	}
	return settings.Region, credentials.Source, nil
}

// awsRegion is the region to write in a policy, since the service won't have this shell's.
func awsRegion(ctx context.Context, q Query) (string, error) {
	region, _, err := awsAccess(ctx, q.Region)
	if err == nil && region == "" {
		err = QueryError("no AWS region is set: give the cluster's with --region")
	}
	return region, err
}

func (e *exam) awsCredentials(ctx context.Context, region string) bool {
	_, source, err := awsAccess(ctx, region)
	if err != nil {
		e.add(Fail, checkCredentials, "", "%v", err)
		return false
	}
	e.add(OK, checkCredentials, "", "for AWS, from %s", source)
	return true
}

// surveyOnAWS adds the region to a service's keys.
func surveyOnAWS(ctx context.Context, q Query, service []key, shared ...key) (*Draft, error) {
	region, err := awsRegion(ctx, q)
	if err != nil {
		return nil, err
	}
	return surveyNamed(ctx, q, append(service, text("region", region)), shared...)
}

func surveyASG(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	return surveyOnAWS(ctx, q, nil)
}

func surveyEKS(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	return surveyOnAWS(ctx, q, []key{text("cluster", q.Cluster)})
}

func surveyBatch(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	return surveyOnAWS(ctx, q, nil, text("job_queue", q.JobQueue), text("job_definition", q.JobDefinition))
}

func examineASG(ctx context.Context, e *exam) bool { return e.awsCredentials(ctx, e.Policy.ASG.Region) }

func examineEKS(ctx context.Context, e *exam) bool { return e.awsCredentials(ctx, e.Policy.EKS.Region) }

func examineBatch(ctx context.Context, e *exam) bool {
	return e.awsCredentials(ctx, e.Policy.Batch.Region)
}
