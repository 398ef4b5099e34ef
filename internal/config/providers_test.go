package config

import (
	"path/filepath"
	"strings"
	"testing"
)

const everyProvider = `
[pcs]
cluster = "research"
[asg]
region = "eu-west-1"
[eks]
cluster = "slinky"
[batch]
region = "eu-west-2"
[gce]
project = "lab"
zone = "us-central1-a"
[gke-aws]
project = "lab"
location = "us-east4"
cluster = "old"
[defaults]
max = 8
spot_strategies = "lowest-price"
nodes_per_host = 4
[group.pcs]
[group.asg]
provider = "asg"
[group.eks]
provider = "eks"
[group.batch]
provider = "batch"
job_queue = "nodes"
job_definition = "slurmd:3"
[group.gce]
provider = "gce"
[group.gke]
provider = "GKE_AWS"
`

func TestGroupsInheritOnlyWhatTheirProviderCanUse(t *testing.T) {
	p := mustParse(t, everyProvider)
	for provider, want := range map[Provider]struct {
		keys            ProviderKeys
		min, strategies int
	}{
		ProviderPCS:    {strategies: 1},
		ProviderASG:    {strategies: 1},
		ProviderEKS:    {},
		ProviderBatch:  {keys: ProviderKeys{JobQueue: "nodes", JobDefinition: "slurmd:3"}},
		ProviderGCE:    {keys: ProviderKeys{NodesPerHost: 4}},
		ProviderGKEAWS: {min: 1},
	} {
		if g := p.GroupsOf(provider)[0]; g.ProviderKeys != want.keys || g.Min != want.min || len(g.SpotStrategies) != want.strategies {
			t.Errorf("%s: got %+v, want %+v", provider, g, want)
		}
	}
}

func TestProviderProblemsAreToldOnce(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`cluster = "slinky"`, ``, `eks groups need their cluster; add cluster = "NAME" to the [eks] table`},
		{`cluster = "slinky"`, `cluster = ""`, `is not a cluster's name`},
		{`zone = "us-central1-a"`, `zone = "us-central1"`, `is not a Google Cloud zone`},
		{`location = "us-east4"`, `location = "us-east-1"`, `is not a Google Cloud region`},
		{`job_queue = "nodes"`, ``, `job_queue is missing`},
		{`nodes_per_host = 4`, ``, `nodes_per_host is missing`},
		{`provider = "batch"`, "provider = 'batch'\nspot_strategies = 'lowest-price'", `provider batch has no use for this key`},
		{`provider = "eks"`, "provider = 'eks'\njob_queue = 'q'", `set provider = "batch"`},
		{`provider = "gce"`, "provider = 'gce'\nmax = 401", `write at most 400`},
		{`provider = "GKE_AWS"`, "provider = 'gke-aws'\nmax = 51", `write at most 50`},
		{`provider = "eks"`, "provider = 'eks'\nmax = 0", `ceiling can't be 0`},
		{`provider = "batch"`, `provider = "bacth"`, `did you mean "batch"?`},
	} {
		_, err := Parse("p.toml", []byte(strings.Replace(everyProvider, c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("with %q: got %v, want only %q", c.new, err, c.want)
		}
	}
}

func TestAnEditMovesOnlyItsOwnCloud(t *testing.T) {
	edits := map[Provider][2]string{
		ProviderPCS: {"research", "other"}, ProviderASG: {"eu-west-1", "us-east-1"}, ProviderEKS: {"slinky", "other"},
		ProviderBatch: {"slurmd:3", "slurmd:4"}, ProviderGCE: {"central1-a", "central1-b"}, ProviderGKEAWS: {`"old"`, `"new"`},
	}
	before := mustParse(t, everyProvider)
	for edited, edit := range edits {
		after := mustParse(t, strings.Replace(everyProvider, edit[0], edit[1], 1))
		for provider := range edits {
			if same := before.SameCloud(after, provider); same == (provider == edited) {
				t.Errorf("after an edit to %s, SameCloud(%s) = %v", edited, provider, same)
			}
		}
	}
}

func TestExamplesAreValidAndUseTheirProvider(t *testing.T) {
	paths, _ := filepath.Glob("../../configs/examples/*.toml")
	if len(paths) == 0 {
		t.Fatal("no example found")
	}
	for _, path := range paths {
		p := mustParse(t, readText(t, path))
		if provider, err := parseProvider(strings.TrimSuffix(filepath.Base(path), ".toml")); err == nil && len(p.GroupsOf(provider)) == 0 {
			t.Errorf("%s has no %s group", path, provider)
		}
	}
}
