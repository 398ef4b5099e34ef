// Package pcs holds compute node groups on AWS Parallel Computing Service.
package pcs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	api "github.com/aws/aws-sdk-go-v2/service/pcs"

	"scalerd/internal/config"
	"scalerd/internal/fleet/ec2advice"
)

// callTimeout bounds one Read or Update. The SDK has no deadline of its own.
const callTimeout = 30 * time.Second

// Provider is the fleet.Provider and fleet.Adviser for one PCS cluster.
type Provider struct {
	client  *api.Client
	adviser *ec2advice.Adviser
	cluster string // name or id

	mu sync.Mutex
	// lastCeilings, by group id, stand in for groups that can't be read now.
	lastCeilings map[string]int
	launches     map[string]ec2advice.Group // by group name, and by id
}

// New prepares a client from the SDK's usual settings. It makes no call.
func New(ctx context.Context, c config.PCS) (*Provider, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(c.Region))
	if err != nil {
		return nil, fmt.Errorf("load the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return nil, errors.New("no AWS region is set: add region to [pcs], or set AWS_REGION")
	}
	return &Provider{
		client: api.NewFromConfig(settings), adviser: ec2advice.New(settings, groupTag, time.Now),
		cluster: c.Cluster, launches: map[string]ec2advice.Group{},
	}, nil
}
