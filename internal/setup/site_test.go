package setup_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"go.uber.org/zap"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/policy"
	"scalerd/internal/setup"
	"scalerd/internal/sim"
)

// site is a simulated Slurm, with the same groups in the PCS stand-in.
type site struct {
	t     *testing.T
	slurm *sim.Cluster
	edit  *func(*cluster.Snapshot)
	pcs   *pcstest.Server
}

// newSite takes from cloud whatever Slurm doesn't know, such as login groups.
func newSite(t *testing.T, spec sim.Spec, cloud pcstest.Cluster) site {
	cloud.Name = "research"
	for _, g := range spec.Groups {
		cloud.Groups = append(cloud.Groups, pcstest.Group{Name: g.Name, Limits: fleet.Limits{Floor: g.Floor, Ceiling: g.Ceiling}, Spot: g.Spot})
	}
	s := site{t, sim.New(spec), new(func(*cluster.Snapshot) {}), pcstest.Start(t, cloud)}
	s.pcs.Setenv()
	return s
}

// edited gives the simulated Slurm a version, and whatever else a test needs.
type edited struct {
	control.Slurm
	edit *func(*cluster.Snapshot)
}

func (r edited) Read(ctx context.Context) (*cluster.Snapshot, error) {
	s, err := r.Slurm.Read(ctx)
	if err == nil {
		s.Settings.Version = "25.11.2"
		(*r.edit)(s)
	}
	return s, err
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s site) snapshot() *cluster.Snapshot { return must(s.slurm.Slurm().Read(s.t.Context()))(s.t) }

func (s site) survey(q setup.Query) (*setup.Draft, error) {
	return setup.Survey(s.t.Context(), q, setup.Slurm{BinDir: "/opt/slurm/bin", Snapshot: s.snapshot()})
}

func (s site) host(text string) setup.Host {
	p := must(config.Parse("scalerd.toml", []byte(text)))(s.t)
	p.Daemon.StateDir = filepath.Join(s.t.TempDir(), "state")
	return setup.Host{
		Policy: p, UID: os.Geteuid(),
		Connect: func(ctx context.Context, p *config.Policy) (control.World, error) {
			world := control.World{Slurm: edited{s.slurm.Slurm(), s.edit}, Providers: map[config.Provider]fleet.Provider{}}
			if len(p.GroupsOf(config.ProviderPCS)) > 0 {
				world.Providers[config.ProviderPCS] = must(pcs.New(ctx, p.PCS))(s.t)
			}
			return world, nil
		},
		Plan: func(ctx context.Context, world control.World) (*policy.Plan, error) {
			options := s.slurm.Options(zap.NewNop())
			options.DryRun = true
			options.Connect = func(context.Context, *config.Policy) (control.World, error) { return world, nil }
			c := must(control.New(ctx, p, options))(s.t)
			c.SyncClouds(ctx)
			_, err := c.Cycle(ctx)
			return &c.Report().Plan, err
		},
	}
}

func (s site) plan(text string) *policy.Plan {
	h := s.host(text)
	return must(h.Plan(s.t.Context(), must(h.Connect(s.t.Context(), h.Policy))(s.t)))(s.t)
}

func wantMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}
