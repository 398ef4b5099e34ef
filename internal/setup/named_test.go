package setup_test

import (
	"errors"
	"fmt"
	"testing"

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
