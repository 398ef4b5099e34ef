package control

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

// adviser is a cloud with one group, a.
type adviser struct {
	fleet.Provider
	advice     fleet.Advice
	spot, hung bool

	mu          sync.Mutex
	reads, asks int
}

func (a *adviser) Read(context.Context, []string) (fleet.Fleet, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reads++
	return fleet.Fleet{Groups: map[string]fleet.Group{"a": {Status: fleet.Ready, Spot: a.spot}}}, nil
}

func (a *adviser) Advise(ctx context.Context, _ []string) map[string]fleet.Advice {
	a.mu.Lock()
	a.asks++
	a.mu.Unlock()
	if a.hung {
		<-ctx.Done()
	}
	return map[string]fleet.Advice{"a": a.advice}
}

// advised is the cloud side of a controller, with an interval of 5 s.
type advised struct {
	Controller
	group config.Group
}

func newAdvised(cloud *adviser) *advised {
	c := &advised{group: config.Group{Name: "a", Provider: config.ProviderPCS}}
	c.clouds = newClouds(time.Now, newJournal(Options{Now: time.Now, Log: zap.NewNop()}), func() {})
	c.reload("lab", cloud)
	return c
}

func (c *advised) reload(cluster string, cloud *adviser) {
	p := &config.Policy{PCS: config.PCS{Cluster: cluster}, Daemon: config.Daemon{Interval: 5 * time.Second}}
	c.clouds.connect(&setup{p, World{Providers: map[config.Provider]fleet.Provider{config.ProviderPCS: cloud}}}, []config.Group{c.group})
}

func (c *advised) runFor(t *testing.T, d time.Duration) fleet.Advice {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	c.clouds.run(ctx)
	return c.advice()
}

func (c *advised) advice() fleet.Advice {
	v, _ := c.clouds.view(false)
	return v.of(&c.group).Advice
}

func TestAHungAdviserDelaysNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &adviser{hung: true}
		newAdvised(cloud).runFor(t, 29*time.Second)
		if cloud.reads != 2 || cloud.asks != 1 {
			t.Errorf("%d reads and %d asks", cloud.reads, cloud.asks)
		}
	})
}

func TestSyncCloudsWaitsBrieflyAndKeepsWhatCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := newAdvised(&adviser{hung: true, advice: fleet.Advice{Price: 2}}), time.Now()
		c.SyncClouds(t.Context())
		c.SyncClouds(t.Context())
		if took := time.Since(began); took != briefAdvice || c.advice().Price != 2 {
			t.Errorf("after %v the advice is %+v", took, c.advice())
		}
	})
}

func TestAdviceIsAskedSoonerWhileAPriceIsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for price, want := range map[float64]int{0: 12, 2: 4} {
			cloud := &adviser{advice: fleet.Advice{Price: price}}
			newAdvised(cloud).runFor(t, 59*time.Second)
			if cloud.asks != want {
				t.Errorf("at a price of %v, %d asks in a minute, want %d", price, cloud.asks, want)
			}
		}
	})
}

func TestAPriceOutlastsAReloadWhileItIsStillTheGroups(t *testing.T) {
	for name, after := range map[string]struct {
		cluster string
		spot    bool
		want    float64
	}{
		"same group":            {"lab", true, 2},
		"other purchase option": {"lab", false, 0},
		"other cluster":         {"other", true, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newAdvised(&adviser{spot: true, advice: fleet.Advice{Price: 2}})
			c.runFor(t, time.Second)
			c.reload(after.cluster, &adviser{spot: after.spot, advice: fleet.Advice{Problems: []string{"denied"}}})
			if got := c.runFor(t, time.Second); got.Price != after.want || len(got.Problems) != 1 {
				t.Errorf("%s: advice = %+v", name, got)
			}
		})
	}
}
