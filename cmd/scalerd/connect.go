package main

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg"
	"scalerd/internal/fleet/batch"
	"scalerd/internal/fleet/eks"
	"scalerd/internal/fleet/gce"
	"scalerd/internal/fleet/gkeaws"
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
	for i := range p.Groups {
		name := p.Groups[i].Provider
		if name == config.ProviderSlurm || world.Providers[name] != nil {
			continue
		}
		provider, err := newProvider(ctx, name, p)
		if err != nil {
			return control.World{}, err
		}
		world.Providers[name] = provider
	}
	return world, nil
}

func newProvider(ctx context.Context, name config.Provider, p *config.Policy) (fleet.Provider, error) {
	switch name {
	case config.ProviderPCS:
		return pcs.New(ctx, p.PCS)
	case config.ProviderASG:
		return asg.New(ctx, p.ASG)
	case config.ProviderEKS:
		return eks.New(ctx, p.EKS)
	case config.ProviderBatch:
		return batch.New(ctx, p.Batch, p.GroupsOf(name))
	case config.ProviderGCE:
		return gce.New(ctx, p.GCE, p.GroupsOf(name))
	case config.ProviderGKEAWS:
		return gkeaws.New(ctx, p.GKEAWS)
	}
	return nil, fmt.Errorf("this build has no provider %s", name)
}

// readOnly changes nothing anywhere, and so can do without the state.
func readOnly(options control.Options) control.Options {
	options.DryRun = true
	options.Store = optionalStore{options.Store, options.Log}
	return options
}
