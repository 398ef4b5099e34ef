package pcs

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/pcs"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// Inventory is all that a cluster has, for writing its first policy.
type Inventory struct {
	NodeLimit int // 0 if unknown
	Groups    []Listing
}

// Listing is one group of an Inventory.
type Listing struct {
	Name string
	fleet.Group
	InstanceTypes []string
}

// Clusters returns the names of the region's clusters, but for those on their way out.
func (p *Provider) Clusters(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	var names []string
	for pages := api.NewListClustersPaginator(p.client, &api.ListClustersInput{MaxResults: aws.Int32(largestPage)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("list the PCS clusters", err)
		}
		for _, c := range page.Clusters {
			if c.Status != types.ClusterStatusDeleting && c.Status != types.ClusterStatusCreateFailed {
				names = append(names, aws.ToString(c.Name))
			}
		}
	}
	return names, nil
}

// Inventory reads every group of the cluster.
func (p *Provider) Inventory(ctx context.Context) (Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	f, err := p.readCluster(ctx)
	if err != nil {
		return Inventory{}, err
	}
	members, err := p.readMembers(ctx)
	if err != nil {
		return Inventory{}, err
	}
	all := Inventory{NodeLimit: f.NodeLimit}
	for _, m := range members {
		all.Groups = append(all.Groups, Listing{m.name, m.Group, m.launches.InstanceTypes})
	}
	return all, nil
}
