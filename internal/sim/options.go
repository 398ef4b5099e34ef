package sim

import (
	"context"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
)

// Options returns the surroundings of a controller that runs on the cluster.
func (c *Cluster) Options(log *zap.Logger) control.Options {
	world := control.World{Slurm: c.Slurm(), Providers: map[config.Provider]fleet.Provider{config.ProviderPCS: c.Cloud(), config.ProviderASG: c.Scaler()}}
	return control.Options{
		Connect: func(context.Context, *config.Policy) (control.World, error) { return world, nil },
		Store:   c.Store(), Now: c.HostTime, Log: log,
	}
}
