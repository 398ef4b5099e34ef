package setup

import (
	"context"
	"fmt"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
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
	region, source, err := awsAccess(ctx, region)
	if err != nil {
		e.add(Fail, checkCredentials, "", "%v", err)
		return false
	}
	e.add(OK, checkCredentials, "", "for AWS, from %s; the region is %s", source, region)
	return true
}
