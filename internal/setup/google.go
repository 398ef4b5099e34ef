package setup

import (
	"context"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet/gkeaws"
)

func surveyGCE(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	return surveyNamed(ctx, q, []key{text("project", q.Project), text("zone", q.Zone)}, key{name: "nodes_per_host", number: q.NodesPerHost})
}

func surveyGKEAWS(ctx context.Context, q Query, _ *cluster.Snapshot) (*Draft, error) {
	return surveyNamed(ctx, q, []key{text("project", q.Project), text("location", q.Location), text("cluster", q.Cluster)})
}

// examineGKEAWS tells of the service's end even when it no longer answers.
func examineGKEAWS(_ context.Context, e *exam) bool {
	for _, g := range e.Policy.GroupsOf(config.ProviderGKEAWS) {
		e.add(Warn, checkCloud, g.Name, "%s", gkeaws.EndOfService)
	}
	return true
}
