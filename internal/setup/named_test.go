package setup_test

import (
	"errors"
	"fmt"
	"testing"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/setup"
	"scalerd/internal/sim"
)

func TestNamedGroupsNeedTheirFlagsBeforeAnyCall(t *testing.T) {
	s := newSite(t, sim.Spec{}, pcstest.Cluster{})
	for want, q := range map[string]setup.Query{
		"asg needs --group$":                            {Provider: config.ProviderASG},
		"eks needs --cluster$":                          {Provider: config.ProviderEKS, Groups: []string{"a"}},
		"batch needs --job-queue, --job-definition$":    {Provider: config.ProviderBatch, Groups: []string{"a"}},
		"gce needs --project, --zone, --nodes-per-host": {Provider: config.ProviderGCE, Groups: []string{"a"}},
		"needs --project, --location, --cluster":        {Provider: config.ProviderGKEAWS, Groups: []string{"a"}},
		"a name is 1 to 63 letters":                     {Provider: config.ProviderASG, Groups: []string{"a]\nb"}},
		"--group is not for provider pcs":               {Provider: config.ProviderPCS, Groups: []string{"a"}},
	} {
		_, err := s.survey(q)
		wantMatches(t, fmt.Sprint(err), want)
		if !errors.As(err, new(setup.QueryError)) {
			t.Errorf("%v is not a fault of the query", err)
		}
	}
}

func TestExamFindsFaultyPlaceholders(t *testing.T) {
	for want, spoil := range map[string]func(*cluster.Snapshot){
		`^ok placeholders od: jobs can queue for it in main`: func(*cluster.Snapshot) {},
		`^fail placeholders od: .*no queue`:                  func(s *cluster.Snapshot) { s.Partitions = nil },
		`^warn placeholders od: there are 3 for a max of 4`:  func(s *cluster.Snapshot) { s.Nodes[3].Name = "other" },
		`^warn placeholders od: .*no RealMemory`:             func(s *cluster.Snapshot) { s.Nodes[0].Shape = &cluster.Shape{CPUs: 4, Memory: 1} },
		`^warn placeholders od: MaxNodeCount .* at least 8`:  func(s *cluster.Snapshot) { s.Settings.MaxNodeCount = 7 },
	} {
		s := newSite(t, sim.Spec{Groups: []sim.Group{{Name: "od", Ceiling: 4, Fixed: true}}}, pcstest.Cluster{})
		t.Setenv("AWS_ACCESS_KEY_ID", "") // placeholders are checked without the cloud too
		*s.edit = func(s *cluster.Snapshot) {
			s.States, s.Settings.MaxNodeCount = cluster.States{Future: s.States.Off}, 100
			for i := range s.Nodes {
				s.Nodes[i].Shape = &cluster.Shape{CPUs: 4, Memory: 8192}
			}
			spoil(s)
		}
		wantMatches(t, s.examine(s.host("[group.od]\nprovider = 'asg'\nmax = 4")), want)
	}
}
