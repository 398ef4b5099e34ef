package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
	"scalerd/internal/policy"
)

// Query is what the administrator has said of the cluster. Each provider takes
// the fields that its part of the policy needs.
type Query struct {
	Provider config.Provider
	Groups   []string // for a service whose groups aren't all one cluster's

	Cluster, Region         string
	Project, Zone, Location string
	config.ProviderKeys

	Connect Connect
}

// Connect is how the daemon reaches what a policy names.
type Connect func(context.Context, *config.Policy) (control.World, error)

// QueryError is a Query that lacks something or names what isn't there.
type QueryError string

func (e QueryError) Error() string { return string(e) }

// Draft is a first policy, whose boundaries are the limits of today.
type Draft struct {
	provider  config.Provider
	binDir    string
	service   []key // the provider's own table
	shared    []key // what each group of the provider needs
	named     bool  // the administrator chose the groups
	slurmConf []string
	nodeLimit int // 0 is none
	groups    []group
	leftOut   []omission
}

// key is a line of the policy: a name, and either a text or a number.
type key struct {
	name, text string
	number     int
}

type group struct {
	name string
	fleet.Limits
	hostlist string // empty for <name>-<n>
	launches string // for its comment, such as the instance types
	spot     bool
	cpus     int // of a node, if the cloud says

	// From Slurm.
	queues []string
	shape  cluster.Shape
}

type omission struct{ name, why string }

// Survey drafts a policy for the cluster that the snapshot shows.
func Survey(ctx context.Context, q Query, slurm Slurm) (*Draft, error) {
	if len(q.Groups) > 0 && (q.Provider == config.ProviderPCS || q.Provider == config.ProviderSlurm) {
		return nil, QueryError("--group is not for provider " + string(q.Provider) + ", whose groups are all found; delete those that you don't want from the policy")
	}
	d, err := providers()[q.Provider].survey(ctx, q, slurm.Snapshot)
	if err != nil {
		return nil, err
	}
	d.provider, d.binDir = q.Provider, slurm.BinDir
	d.locate(slurm.Snapshot)
	if len(d.groups) == 0 {
		return nil, errors.New(strings.Join(append([]string{"found no node group to put in a policy"}, d.LeftOut()...), "\n  "))
	}
	if _, err := config.Parse("the draft", []byte(d.Text())); err != nil {
		return nil, fmt.Errorf("this cluster's policy must be written by hand: %w", err)
	}
	return d, nil
}

// admit adds a group of a cloud, unless its limits say nothing of how it is used.
func (d *Draft) admit(g group, read fleet.Group) error {
	switch {
	case read.Err != nil:
		return read.Err
	case read.Status == fleet.Updating:
		return fmt.Errorf("group %s is being updated, and shows its old limits until that ends: try again in a few minutes", g.name)
	case read.Status == fleet.Unavailable:
		d.leaveOut(g.name, "it is "+read.Detail)
	case read.Ceiling == 0:
		d.leaveOut(g.name, "it is at 0/0, which is taken for maintenance; add it once its maximum is raised")
	default:
		g.Limits, g.spot = read.Limits, read.Spot
		d.groups = append(d.groups, g)
	}
	return nil
}

func (d *Draft) leaveOut(name, why string) { d.leftOut = append(d.leftOut, omission{name, why}) }

// locate finds each group's nodes in Slurm, and leaves out a group that no job can reach.
func (d *Draft) locate(s *cluster.Snapshot) {
	named := make([]config.Group, len(d.groups))
	for i, g := range d.groups {
		named[i] = config.Group{Name: g.name, Nodes: g.hostlist}
	}
	var found, unplaced []group
	for i, nodes := range policy.Members(named, s.Nodes) {
		g := d.groups[i]
		if g.queues = queuesOf(s, nodes); len(g.queues) == 0 && !d.named {
			d.leaveOut(g.name, "it is in no queue of this host's Slurm, as with login nodes")
			continue
		}
		if !nodes.Empty() {
			g.shape = *firstNode(s, nodes).Shape
		}
		if !nodes.Overlaps(s.States.Future) && d.provider.Lever().NodesJoin() {
			unplaced = append(unplaced, g)
		}
		found = append(found, g)
	}
	d.groups, d.slurmConf = found, slurmConf(s, unplaced)
}

func firstNode(s *cluster.Snapshot, nodes nodeset.Set) cluster.Node {
	return s.Nodes[slices.Collect(nodes.First(1).All())[0]]
}

func queuesOf(s *cluster.Snapshot, nodes nodeset.Set) (names []string) {
	for _, p := range s.Partitions {
		if p.Nodes.Overlaps(nodes) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Groups returns the names of the draft's groups.
func (d *Draft) Groups() (names []string) {
	for _, g := range d.groups {
		names = append(names, g.name)
	}
	return names
}

// SlurmConf returns the lines that slurm.conf lacks for the draft's groups, if any.
func (d *Draft) SlurmConf() []string { return d.slurmConf }

// LeftOut has a sentence for each group that the draft leaves out.
func (d *Draft) LeftOut() (sentences []string) {
	for _, o := range d.leftOut {
		sentences = append(sentences, fmt.Sprintf("Left out %s: %s.", o.name, o.why))
	}
	return sentences
}
