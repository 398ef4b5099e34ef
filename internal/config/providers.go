package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// Provider names the service that holds a group.
type Provider string

// The providers.
const (
	ProviderPCS    Provider = "pcs"
	ProviderSlurm  Provider = "slurm"
	ProviderASG    Provider = "asg"
	ProviderEKS    Provider = "eks"
	ProviderBatch  Provider = "batch"
	ProviderGCE    Provider = "gce"
	ProviderGKEAWS Provider = "gke-aws"
)

// The services' limits on one group.
const (
	MaxGCEHosts    = 100
	MaxGKEAWSNodes = 50
)

// PCS is the [pcs] table.
type PCS struct {
	Cluster string
	Region  string
}

// ASG is the [asg] table.
type ASG struct {
	Region string
}

// EKS is the [eks] table.
type EKS struct {
	Cluster string
	Region  string
}

// Batch is the [batch] table.
type Batch struct {
	Region string
}

// GCE is the [gce] table.
type GCE struct {
	Project string
	Zone    string
}

// GKEAWS is the [gke-aws] table.
type GKEAWS struct {
	Project  string
	Location string
	Cluster  string
}

// GroupsOf returns the groups that a provider holds.
func (p *Policy) GroupsOf(provider Provider) []Group {
	return slices.DeleteFunc(slices.Clone(p.Groups), func(g Group) bool { return g.Provider != provider })
}

// SameCloud reports whether a read of a provider under one policy holds under the other.
func (p *Policy) SameCloud(other *Policy, provider Provider) bool {
	for _, g := range p.GroupsOf(provider) {
		i := slices.IndexFunc(other.Groups, func(o Group) bool { return o.Name == g.Name })
		if i >= 0 && other.Groups[i].ProviderKeys != g.ProviderKeys {
			return false
		}
	}
	switch provider {
	case ProviderASG:
		return p.ASG == other.ASG
	case ProviderEKS:
		return p.EKS == other.EKS
	case ProviderBatch:
		return p.Batch == other.Batch
	case ProviderGCE:
		return p.GCE == other.GCE
	case ProviderGKEAWS:
		return p.GKEAWS == other.GKEAWS
	default:
		return p.PCS == other.PCS
	}
}

// needs are what a provider's groups can't do without: keys of its table, and
// keys of their own.
var needs = map[Provider]struct{ table, own []string }{
	ProviderEKS:    {table: []string{"cluster"}},
	ProviderBatch:  {own: []string{"job_queue", "job_definition"}},
	ProviderGCE:    {table: []string{"project", "zone"}, own: []string{"nodes_per_host"}},
	ProviderGKEAWS: {table: []string{"project", "location", "cluster"}},
}

// keyOwners are the providers that can use a group key, where not all can.
var keyOwners = map[string][]Provider{
	"job_queue":       {ProviderBatch},
	"job_definition":  {ProviderBatch},
	"nodes_per_host":  {ProviderGCE},
	"spot_strategies": {ProviderPCS, ProviderASG, ProviderSlurm},
}

// fitProvider gives a group its provider's defaults, and drops the inherited
// keys that its provider has no use for.
func (r *reader) fitProvider(g *Group, from origin) {
	if !r.sound(from.get("provider")) {
		return
	}
	for _, k := range groupKeys {
		owners, limited := keyOwners[k.name]
		if !limited || slices.Contains(owners, g.Provider) {
			continue
		}
		k.clear(g)
		if at := from.own.get(k.name); at != nil && r.sound(at) {
			r.report(at, "provider %s has no use for this key; remove it, or set provider = %q", g.Provider, owners[0])
		}
	}
	for _, name := range needs[g.Provider].own {
		if from.get(name) == nil {
			r.report(from.own, "%s is missing; add it, as every %s group needs one", name, g.Provider)
		}
	}
	// Google's API reference allows no empty pool, though its guide does.
	if g.Provider == ProviderGKEAWS && from.get("min") == nil {
		g.Min = min(1, g.Max)
	}
}

// checkServiceLimit holds a group's max to what its service allows.
func (r *reader) checkServiceLimit(g *Group, at *entry) {
	switch most := MaxGCEHosts * g.NodesPerHost; {
	case g.Provider == ProviderGCE && most > 0 && g.Max > most:
		r.report(at, "%d nodes don't fit on a sole-tenant group's %d hosts at %d each; write at most %d, or split the group", g.Max, MaxGCEHosts, g.NodesPerHost, most)
	case g.Provider == ProviderGKEAWS && g.Max > MaxGKEAWSNodes:
		r.report(at, "%d is more than a GKE on AWS node pool can hold; write at most %d, or split the pool", g.Max, MaxGKEAWSNodes)
	}
}

// checkProviderTables tells each provider's first group what its table lacks.
func (r *reader) checkProviderTables(p *Policy, root *entry) {
	r.checkCluster(p, root)
	told := map[Provider]bool{}
	for i := range p.Groups {
		provider, from := p.Groups[i].Provider, originOf(&p.Groups[i], root)
		table := root.get(string(provider))
		if told[provider] || !r.sound(table, from.get("provider")) {
			continue
		}
		told[provider] = true
		for _, name := range needs[provider].table {
			if table.get(name) == nil {
				r.report(cmp.Or(table, from.own), `%s groups need their %s; add %[2]s = "NAME" to the [%[1]s] table`, provider, name)
			}
		}
	}
}

func (r *reader) checkCluster(p *Policy, root *entry) {
	pcs := root.get("pcs")
	if p.PCS.Cluster != "" || !r.sound(pcs, pcs.get("cluster")) {
		return
	}
	for i := range p.Groups {
		from := originOf(&p.Groups[i], root)
		if p.Groups[i].Provider == ProviderPCS && r.sound(from.get("provider")) {
			r.report(from.own, `a pcs group needs its cluster; add cluster = "NAME" to a [pcs] table, or provider = "slurm" here if the cluster isn't on AWS PCS`)
			return
		}
	}
}

// named reads a name that goes into a request, and refuses what can't be one.
func named(what, pattern, example string) parser[string] {
	form := regexp.MustCompile("^(" + pattern + ")$")
	return func(value any) (string, error) {
		name, err := parseText(value)
		if err == nil && !form.MatchString(name) {
			return "", fmt.Errorf("%s is not %s; write it like %q", show(value), what, example)
		}
		return name, err
	}
}

var (
	parseProvider      = oneOf(ProviderPCS, ProviderSlurm, ProviderASG, ProviderEKS, ProviderBatch, ProviderGCE, ProviderGKEAWS)
	parseClusterName   = named("a cluster's name", `[A-Za-z0-9][\w-]*`, "research")
	parseJobQueue      = named("a job queue's name or ARN", `[\w:/-]+`, "slurm-nodes")
	parseJobDefinition = named("a job definition's name or ARN", `[\w:/-]+`, "slurmd:3")
	parseProject       = named("a Google Cloud project's id", `[a-z0-9][a-z0-9.:-]*`, "my-project")
	parseLocation      = named("a Google Cloud region", `[a-z]+-[a-z]+\d+`, "us-east4")
	parseZone          = named("a Google Cloud zone", `[a-z]+-[a-z]+\d+-[a-z\d]+`, "us-central1-a")
)
