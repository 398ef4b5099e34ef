package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// minimal is a valid policy that ends inside its one group, on line 4.
const minimal = "[pcs]\ncluster = \"research\"\n[group.spot]\nmax = 64\n"

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse("/etc/scalerd/p.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDefaults(t *testing.T) {
	want := &Policy{
		Daemon: Daemon{Listen: "127.0.0.1:9742", StateDir: "/var/lib/scalerd", Interval: 5 * time.Second},
		Slurm:  Slurm{Timeout: 30 * time.Second},
		PCS:    PCS{Cluster: "research"},
		Groups: []Group{{
			Name: "spot", Provider: ProviderPCS, Max: 64, BaseMax: 64, Mode: ModeOn, Share: 1,
			ShrinkAfter: 30 * time.Minute, RespectManual: time.Hour, Overhead: 1, Binding: BindEarly,
			Backoff: 3 * time.Minute, Repair: true, StuckAfter: 30 * time.Minute,
		}},
		Pools: []Pool{{Name: "p", Groups: []string{"spot"}, FallbackAfter: 3 * time.Minute, SpotShare: 100}},
	}
	if diff := cmp.Diff(want, mustParse(t, minimal+"[pool.p]\ngroups = ['spot']")); diff != "" {
		t.Error(diff)
	}
}
