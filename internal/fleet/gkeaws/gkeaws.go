// Package gkeaws holds node pools of GKE on AWS. The service has only a minimum
// and a maximum: it tells nothing of its nodes, and chooses which to remove.
package gkeaws

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"runtime"

	api "cloud.google.com/go/gkemulticloud/apiv1"
	pb "cloud.google.com/go/gkemulticloud/apiv1/gkemulticloudpb"
	"google.golang.org/api/option"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi"
)

// EndOfService is a warning on every pool.
const EndOfService = "Google ends GKE on AWS on 2027-03-17: move these nodes to another provider, such as eks"

// Provider is the fleet.Provider for one cluster.
type Provider struct {
	client  *api.AwsClustersClient
	cluster string // its full name

	started    fleet.Notes[string] // the last operation, until it has succeeded
	leastFloor fleet.Notes[int]    // 1 once the service has refused 0
}

// New prepares a client from Google's application default credentials.
func New(ctx context.Context, c config.GKEAWS) (*Provider, error) {
	endpoint := c.Location + "-gkemulticloud.googleapis.com:443" // the service has no global one
	if override := gcpapi.Endpoint("GKEMULTICLOUD"); override != "" {
		parsed, err := url.Parse(override)
		if err != nil || parsed.Host == "" {
			return nil, fmt.Errorf("CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEMULTICLOUD is %q: set it to a URL like https://HOST/, or unset it", override)
		}
		endpoint = parsed.Host
	}
	client, err := api.NewAwsClustersClient(context.WithoutCancel(ctx), option.WithEndpoint(endpoint), option.WithTelemetryDisabled())
	if err != nil {
		return nil, gcpapi.NoClient(err)
	}
	p := &Provider{client: client, cluster: path.Join("projects", c.Project, "locations", c.Location, "awsClusters", c.Cluster)}
	// A reload drops a provider whose last call may still be running.
	runtime.AddCleanup(p, func(c *api.AwsClustersClient) { c.Close() }, client)
	return p, nil
}

// Read returns the named pools.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, gcpapi.CallTimeout)
	defer cancel()
	return fleet.ReadEach(names, func(name string) (fleet.Group, error) {
		g, _, err := p.read(ctx, name)
		return g, err
	}), nil
}

// read asks for the operation first, so that the limits are never older than its end.
func (p *Provider) read(ctx context.Context, name string) (g fleet.Group, etag string, err error) {
	if g.Status, g.Detail, err = p.progress(ctx, name); err != nil {
		return fleet.Group{}, "", err
	}
	pool, err := p.client.GetAwsNodePool(ctx, &pb.GetAwsNodePoolRequest{Name: p.path(name)})
	if err == nil && pool.GetAutoscaling() == nil {
		err = gcpapi.ErrEmptyReply
	}
	if err != nil {
		return fleet.Group{}, "", gcpapi.Explain("read "+title(name), err)
	}
	g.Floor, g.Ceiling = int(pool.GetAutoscaling().GetMinNodeCount()), int(pool.GetAutoscaling().GetMaxNodeCount())
	g.Range = fleet.Range{Least: fleet.Limits{Floor: p.leastFloor.Get(name), Ceiling: 1}, Most: config.MaxGKEAWSNodes}
	g.Spot = pool.GetConfig().GetSpotConfig() != nil
	g.Warnings = []string{EndOfService}
	for _, e := range pool.GetErrors() {
		g.Warnings = append(g.Warnings, "Google reports: "+e.GetMessage())
	}
	switch state := pool.GetState(); {
	case state != pb.AwsNodePool_RUNNING && state != pb.AwsNodePool_DEGRADED && state != pb.AwsNodePool_RECONCILING:
		g.Status, g.Detail = fleet.Unavailable, state.String()
	case state == pb.AwsNodePool_RECONCILING || pool.GetReconciling():
		g.Status, g.Detail = fleet.Updating, ""
	}
	return g, pool.GetEtag(), nil
}

// progress follows the operation that this provider last started on a pool.
func (p *Provider) progress(ctx context.Context, name string) (fleet.Status, string, error) {
	started := p.started.Get(name)
	if started == "" {
		return fleet.Ready, "", nil
	}
	operation := p.client.UpdateAwsNodePoolOperation(started)
	_, err := operation.Poll(ctx)
	switch {
	case err == nil && !operation.Done():
		return fleet.Updating, "", nil
	case err != nil && operation.Done():
		return fleet.Failed, err.Error(), nil
	case err != nil:
		if err = gcpapi.Explain("read the last update of "+title(name), err); fleet.FaultOf(err) != fleet.NotFound {
			return "", "", err
		}
	}
	p.started.Set(name, "")
	return fleet.Ready, "", nil
}

// Update starts a change of limits. The etag does the token's work: a repeat of
// an update that has started is refused.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, gcpapi.CallTimeout)
	defer cancel()

	g, etag, err := p.read(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	if err := u.Check(g, title(u.Group)); err != nil || g.Limits == u.To {
		return err
	}
	if u.To != g.Range.Fit(u.To) {
		return fleet.Refuse(fleet.Invalid, "won't set %s to min %d, max %d", title(u.Group), u.To.Floor, u.To.Ceiling)
	}
	operation, err := p.client.UpdateAwsNodePool(ctx, &pb.UpdateAwsNodePoolRequest{
		AwsNodePool: &pb.AwsNodePool{
			Name: p.path(u.Group), Etag: etag,
			Autoscaling: &pb.AwsNodePoolAutoscaling{MinNodeCount: int32(u.To.Floor), MaxNodeCount: int32(u.To.Ceiling)},
		},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"autoscaling.min_node_count", "autoscaling.max_node_count"}},
	})
	if err != nil {
		err = gcpapi.Explain("update "+title(u.Group), err)
		// Google's guide allows an empty pool, and its API reference doesn't.
		if u.To.Floor == 0 && fleet.FaultOf(err) == fleet.Invalid {
			p.leastFloor.Set(u.Group, 1)
		}
		return err
	}
	p.started.Set(u.Group, operation.Name())
	return nil
}

func (p *Provider) path(name string) string { return p.cluster + "/awsNodePools/" + name }

func title(name string) string { return "GKE on AWS node pool " + name }
