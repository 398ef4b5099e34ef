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
)

// callTimeout bounds one Read or Update. The SDK has no deadline of its own.
const callTimeout = 30 * time.Second

// Provider is the fleet.Provider for one PCS cluster.
type Provider struct {
	client  *api.Client
	cluster string // name or id

	mu sync.Mutex
	// lastCeilings, by group id, stand in for groups that can't be read now.
	lastCeilings map[string]int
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
	return &Provider{client: api.NewFromConfig(settings), cluster: c.Cluster}, nil
}
