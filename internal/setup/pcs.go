package setup

import (
	"context"
	"fmt"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet/pcs"
)

func surveyPCS(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	region, err := awsRegion(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("%w\nIf the cluster isn't on AWS PCS, give --provider", err)
	}
	at := config.PCS{Cluster: q.Cluster, Region: region}
	if at.Cluster == "" {
		if at.Cluster, err = onlyCluster(ctx, region); err != nil {
			return nil, err
		}
	}
	service, err := pcs.New(ctx, at)
	if err != nil {
		return nil, err
	}
	all, err := service.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	d := &Draft{service: []key{text("cluster", at.Cluster), text("region", region)}, nodeLimit: all.NodeLimit}
	for _, g := range all.Groups {
		if err := d.admit(group{name: g.Name, launches: strings.Join(g.InstanceTypes, " or ")}, g.Group); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func onlyCluster(ctx context.Context, region string) (string, error) {
	service, err := pcs.New(ctx, config.PCS{Region: region})
	if err != nil {
		return "", err
	}
	switch names, err := service.Clusters(ctx); {
	case err != nil:
		return "", fmt.Errorf("%w\nTo do without the list, name the cluster with --cluster", err)
	case len(names) == 0:
		return "", QueryError(fmt.Sprintf("%s has no PCS cluster: give another --region, or --provider if the cluster isn't on AWS PCS", region))
	case len(names) > 1:
		return "", QueryError(fmt.Sprintf("%s has several PCS clusters: give --cluster with one of %s", region, strings.Join(names, ", ")))
	default:
		return names[0], nil
	}
}

func examinePCS(ctx context.Context, e *exam) bool {
	e.add(Skipped, checkUpdates, "", "PCS has no dry run, so the right to update a group shows at the first update; docs/pcs-assumptions.md has a safe trial")
	return e.awsCredentials(ctx, e.Policy.PCS.Region)
}
