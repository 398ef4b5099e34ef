package control

import (
	"testing"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// keyed is a provider that needs its groups' own keys.
type keyed struct {
	adviser
	perHost map[string]int
}

func (k *keyed) Configure(groups []config.Group) {
	for _, g := range groups {
		k.perHost[g.Name] = g.NodesPerHost
	}
}

func reconnect(c *clouds, memory *policy.Memory, p config.Policy) *keyed {
	cloud := &keyed{perHost: map[string]int{}}
	p.Daemon.Interval = time.Second
	c.connect(&setup{&p, World{Providers: map[config.Provider]fleet.Provider{config.ProviderGCE: cloud}}}, memory.Roster(&p))
	return cloud
}

func quietClouds() *clouds {
	return newClouds(time.Now, newJournal(Options{Now: time.Now, Log: zap.NewNop()}), func() {})
}

func TestAReadIsDroppedOnlyWhenItsOwnCloudMoves(t *testing.T) {
	groups := []config.Group{{Name: "a", Provider: config.ProviderGCE}}
	c, memory := quietClouds(), &policy.Memory{}
	reconnect(c, memory, config.Policy{Groups: groups})
	c.sync(t.Context())
	if reconnect(c, memory, config.Policy{Groups: groups, PCS: config.PCS{Cluster: "other"}}); !c.allRead() {
		t.Error("an edit of another provider's table dropped the read")
	}
	if reconnect(c, memory, config.Policy{Groups: groups, GCE: config.GCE{Zone: "other"}}); c.allRead() {
		t.Error("a read of the old zone was kept")
	}
}

func TestAGroupBeingGivenBackKeepsItsProvidersKeys(t *testing.T) {
	memory := &policy.Memory{Groups: map[string]*policy.GroupMemory{
		"gone": {Managed: &policy.Custody{Provider: config.ProviderGCE, Keys: config.ProviderKeys{NodesPerHost: 4}}},
	}}
	if cloud := reconnect(quietClouds(), memory, config.Policy{}); cloud.perHost["gone"] != 4 {
		t.Errorf("the provider got %v", cloud.perHost)
	}
}
