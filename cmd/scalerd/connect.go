package main

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs"
	"scalerd/internal/slurm"
)

// realOptions put a controller on the real Slurm, clouds, disk and clock.
func realOptions(p *config.Policy, log *zap.Logger) control.Options {
	return control.Options{
		Connect: connect,
		Store:   control.NewFileStore(p.Daemon.StateDir),
		Now:     time.Now,
		Log:     log,
	}
}

// connect sets up only the clouds that the policy names, so that no other's
// credentials are looked up.
func connect(ctx context.Context, p *config.Policy) (control.World, error) {
	world := control.World{
		Slurm:     slurm.New(p.Slurm.BinDir, p.Slurm.Timeout),
		Providers: map[config.Provider]fleet.Provider{},
	}
	if slices.ContainsFunc(p.Groups, func(g config.Group) bool { return g.Provider == config.ProviderPCS }) {
		provider, err := pcs.New(ctx, p.PCS)
		if err != nil {
			return control.World{}, err
		}
		world.Providers[config.ProviderPCS] = provider
	}
	return world, nil
}

// readOnly changes nothing anywhere, and so can do without the state.
func readOnly(options control.Options) control.Options {
	options.DryRun = true
	options.Store = optionalStore{options.Store, options.Log}
	return options
}
