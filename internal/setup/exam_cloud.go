package setup

import (
	"context"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

// examineClouds makes each read that the daemon would. It returns those that answered.
func (e *exam) examineClouds(ctx context.Context) map[config.Provider]fleet.Provider {
	answered := map[config.Provider]fleet.Provider{}
	for _, name := range Providers() {
		// One at a time, so that a cloud without credentials hides no other.
		own := *e.Policy
		if own.Groups = e.Policy.GroupsOf(name); len(own.Groups) == 0 || name == config.ProviderSlurm {
			continue
		}
		if examine := providers()[name].examine; examine != nil && !examine(ctx, e) {
			continue
		}
		if world, err := e.Connect(ctx, &own); err != nil {
			e.add(Fail, checkCredentials, "", "%v", err)
		} else if e.examineReads(ctx, name, world.Providers[name]) {
			answered[name] = world.Providers[name]
		}
	}
	return answered
}

func (e *exam) examineReads(ctx context.Context, name config.Provider, service fleet.Provider) (answered bool) {
	groups := e.Policy.GroupsOf(name)
	var names []string
	for _, g := range groups {
		names = append(names, g.Name)
	}
	read, err := service.Read(ctx, names)
	if err != nil {
		e.failRead("", err)
		return false
	}
	advice := adviceOn(ctx, service, names)
	taken := read.Unnamed
	for _, g := range groups {
		got := read.Groups[g.Name]
		if got.Err != nil {
			e.failRead(g.Name, got.Err)
			continue
		}
		taken += got.Ceiling
		e.add(OK, checkCloud, g.Name, "%s holds floor %d and ceiling %d", name, got.Floor, got.Ceiling)
		for _, warning := range got.Warnings {
			e.add(Warn, checkCloud, g.Name, "%s", warning)
		}
		if got.Exposed != "" {
			e.add(Warn, checkCloud, g.Name, `%s; with mode = "on" the daemon stops that`, got.Exposed)
		}
		e.examinePrice(g, advice[g.Name])
	}
	if read.NodeLimit > 0 {
		e.add(OK, checkNodeLimit, "", "the ceilings take %d of the cluster's %d nodes", taken, read.NodeLimit)
	}
	return true
}

// failRead adds a fix to an error that isn't a refusal, which has its own.
func (e *exam) failRead(group string, err error) {
	if fleet.FaultOf(err) != "" {
		e.add(Fail, checkCloud, group, "%v", err)
	} else {
		e.add(Fail, checkCloud, group, "%v; check the region, and that this host reaches the service, if need be through HTTPS_PROXY or a private endpoint", err)
	}
}

// examinePrice only warns, since scaling goes on without advice.
func (e *exam) examinePrice(g config.Group, advice fleet.Advice) {
	for _, problem := range advice.Problems {
		e.add(Warn, checkPrices, "", "%s", problem)
	}
	switch {
	case g.Price != nil:
		e.add(OK, checkPrices, g.Name, "%.4g a node-hour, from the policy", *g.Price)
	case advice.Price > 0:
		e.add(OK, checkPrices, g.Name, "%.4g a node-hour", advice.Price)
	default:
		e.add(Warn, checkPrices, g.Name, "it has no price, so its spend isn't counted; set price in [group.%s]", g.Name)
	}
}
