// Package pcs holds compute node groups on AWS Parallel Computing Service.
package pcs

import (
	"context"
	"sync"
	"time"

	api "github.com/aws/aws-sdk-go-v2/service/pcs"

	"scalerd/internal/config"
	"scalerd/internal/fleet/awsapi"
	"scalerd/internal/fleet/ec2advice"
)

// Provider is the fleet.Provider and fleet.Adviser for one PCS cluster.
type Provider struct {
	client  *api.Client
	writer  *api.Client
	adviser *ec2advice.Adviser
	cluster string // name or id

	mu sync.Mutex
	// lastCeilings, by group id, stand in for groups that can't be read now.
	lastCeilings map[string]int
	launches     map[string]ec2advice.Group // by group name, and by id
}

// New prepares a client from the SDK's usual settings. It makes no call.
func New(ctx context.Context, c config.PCS) (*Provider, error) {
	settings, err := awsapi.Load(ctx, config.ProviderPCS, c.Region)
	if err != nil {
		return nil, err
	}
	return &Provider{
		client: api.NewFromConfig(settings), writer: api.NewFromConfig(awsapi.TryOnce(settings)),
		adviser: ec2advice.New(settings, groupTag, time.Now),
		cluster: c.Cluster, launches: map[string]ec2advice.Group{},
	}, nil
}
