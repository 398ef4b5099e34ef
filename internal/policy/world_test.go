package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
	"scalerd/internal/policy"
)

var fourCPUs = &cluster.Shape{CPUs: 4, Sockets: 1, ThreadsPerCore: 1, Memory: 8192, Weight: 1}

// world is a cluster stated by hand. Its cycle carries out fences and node
// commands at once, and leaves updates in flight until finishUpdate.
type world struct {
	t       *testing.T
	now     time.Time
	policy  *config.Policy
	slurm   cluster.Snapshot
	clouds  map[string]*fleet.Group
	advice  map[string]fleet.Advice
	service policy.Service
	memory  policy.Memory
	plan    policy.Plan
	jobs    uint32
}

func newWorld(t *testing.T, toml string) *world {
	w := &world{t: t, now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), clouds: map[string]*fleet.Group{}, advice: map[string]fleet.Advice{}}
	w.slurm.Settings = cluster.Settings{Admin: true, SlurmUser: "slurm", ResumeTimeout: 30 * time.Minute, SuspendTimeout: time.Minute}
	w.load(toml)
	return w
}

func (w *world) load(toml string) {
	w.t.Helper()
	p, err := config.Parse("test.toml", []byte("[pcs]\ncluster = \"lab\"\n"+strings.ReplaceAll(toml, "; ", "\n")))
	if err != nil {
		w.t.Fatal(err)
	}
	w.policy = p
}

// nodes adds a group's nodes, all off, in a partition of the group's name and in "all".
func (w *world) nodes(group string, n int) *world {
	var added nodeset.Set
	for i := range n {
		added.Add(len(w.slurm.Nodes))
		w.slurm.Nodes = append(w.slurm.Nodes, cluster.Node{Name: fmt.Sprintf("%s-%d", group, i+1), Shape: fourCPUs, SuspendTime: 2 * time.Hour})
	}
	w.slurm.States.Off = w.slurm.States.Off.Union(added)
	if len(w.slurm.Partitions) == 0 {
		w.slurm.Partitions = []cluster.Partition{{Name: "all", Up: true}}
	}
	w.slurm.Partitions[0].Nodes = w.slurm.Partitions[0].Nodes.Union(added)
	w.slurm.Partitions = append(w.slurm.Partitions, cluster.Partition{Name: group, Up: true, Nodes: added})
	return w
}

// cloud adds a group that a cloud holds, with its nodes.
func (w *world) cloud(group string, floor, ceiling int) *world {
	w.clouds[group] = &fleet.Group{Limits: fleet.Limits{Floor: floor, Ceiling: ceiling}, Status: fleet.Ready}
	return w.nodes(group, ceiling)
}

func (w *world) set(list string) nodeset.Set {
	w.t.Helper()
	names, err := hostlist.Expand(list)
	if err != nil {
		w.t.Fatal(err)
	}
	return w.named(names)
}

func (w *world) named(names []string) nodeset.Set {
	var s nodeset.Set
	for _, name := range names {
		s.Add(slices.IndexFunc(w.slurm.Nodes, func(n cluster.Node) bool { return n.Name == name }))
	}
	return s
}

func (w *world) move(nodes nodeset.Set, to *nodeset.Set) {
	s := &w.slurm.States
	for _, from := range []*nodeset.Set{&s.Off, &s.Booting, &s.Up, &s.Stopping, &s.Busy} {
		*from = from.Minus(nodes)
	}
	*to = to.Union(nodes)
	for n := range nodes.All() {
		w.slurm.Nodes[n].UsedCPUs = 0
	}
}

func (w *world) off(list string) { w.move(w.set(list), &w.slurm.States.Off) }

func (w *world) idle(list string, since time.Duration) *world {
	w.move(w.set(list), &w.slurm.States.Up)
	for n := range w.set(list).All() {
		w.slurm.Nodes[n].LastBusy = w.now.Add(-since)
	}
	return w
}

func (w *world) busy(list string) *world {
	w.idle(list, 0)
	w.slurm.States.Busy = w.slurm.States.Busy.Union(w.set(list))
	for n := range w.set(list).All() {
		w.slurm.Nodes[n].UsedCPUs = fourCPUs.CPUs
	}
	return w
}

// submit queues jobs that each take whole nodes, and returns the request that they share.
func (w *world) submit(jobs, nodes int, partition string) *cluster.Request {
	request := &cluster.Request{
		Partitions: []string{partition}, MinNodes: nodes, MaxNodes: nodes,
		CPUs: nodes, CPUsPerNode: 1, Tasks: nodes, CPUsPerTask: 1, Exclusive: true,
	}
	for range jobs {
		w.jobs++
		w.slurm.Pending = append(w.slurm.Pending, cluster.Job{
			ID: w.jobs, Tasks: 1, Priority: 1, Reason: "Resources", Submit: w.now, Eligible: w.now, Request: request,
		})
	}
	return request
}

func (w *world) reserve(name, list string, from, to time.Duration) {
	w.slurm.Reservations = append(w.slurm.Reservations, cluster.Reservation{
		Name: name, Nodes: w.set(list), Start: w.now.Add(from), End: w.now.Add(to), Active: from <= 0,
	})
}

func (w *world) after(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w
}

func (w *world) input() policy.Input {
	w.slurm.Taken = w.now
	roster := w.memory.Roster(w.policy)
	in := policy.Input{Policy: w.policy, Now: w.now, Slurm: &w.slurm}
	for i, nodes := range policy.Members(roster, w.slurm.Nodes) {
		facts := policy.Facts{Config: &roster[i], Nodes: nodes}
		if g := w.clouds[roster[i].Name]; g != nil {
			facts.Cloud = &policy.Cloud{Group: *g, ReadAt: w.now, Advice: w.advice[roster[i].Name], Service: &w.service}
		}
		in.Groups = append(in.Groups, facts)
	}
	return in
}

// cycle runs one cycle, and returns its actions in short.
func (w *world) cycle() []string {
	in := w.input()
	w.memory.Observe(in)
	w.plan = policy.Decide(in, &w.memory)
	var did []string
	for _, a := range w.plan.Actions {
		if a.Reason == "" {
			w.t.Errorf("action %+v has no reason", a)
		}
		w.memory.Did(a, w.now)
		did = append(did, strings.TrimSpace(string(a.Kind)+" "+w.carryOut(a)))
	}
	return did
}

func (w *world) carryOut(a policy.Action) (object string) {
	nodes := hostlist.Compress(a.Nodes)
	switch {
	case a.Update != nil && a.Update.Resize != nil:
		return fmt.Sprintf("%s %d/%d size %d", a.Group, a.Update.To.Floor, a.Update.To.Ceiling, a.Update.Resize.To)
	case a.Kind == policy.Terminate:
		return strings.Join(a.Instances, ",")
	case a.Kind == policy.Vacate:
		w.move(w.named(a.Nodes), &w.slurm.States.Future)
	case a.Kind == policy.Delete:
	case a.Update != nil:
		return fmt.Sprintf("%s %d/%d", a.Group, a.Update.To.Floor, a.Update.To.Ceiling)
	case a.Lease != nil:
		w.slurm.Reservations = slices.DeleteFunc(w.slurm.Reservations, func(r cluster.Reservation) bool { return r.Name == a.Lease.Name })
		if len(a.Nodes) > 0 {
			w.reserve(a.Lease.Name, nodes, 0, a.Lease.Until.Sub(w.now))
		}
		return strings.TrimPrefix(a.Lease.Name, cluster.FencePrefix) + " " + nodes
	case a.Kind == policy.PowerUp:
		w.move(w.named(a.Nodes), &w.slurm.States.Booting)
	case a.Kind == policy.PowerDown:
		w.move(w.named(a.Nodes), &w.slurm.States.Stopping)
	default:
		return a.Group
	}
	return nodes
}

// expect runs one cycle, which must take just these actions.
func (w *world) expect(actions ...string) *world {
	w.t.Helper()
	if got := w.cycle(); !slices.Equal(got, actions) {
		w.t.Fatalf("actions:\n got %q\nwant %q\nplan %+v", got, actions, w.plan)
	}
	return w
}

func (w *world) acceptUpdate(group string) {
	w.memory.Answered(group, nil, w.now)
	w.clouds[group].Status = fleet.Updating
}

func (w *world) finishUpdate(group string) {
	w.acceptUpdate(group)
	w.clouds[group].Limits, w.clouds[group].Status = w.memory.Groups[group].Update.To, fleet.Ready
}

func (w *world) group(name string) policy.GroupPlan {
	return w.plan.Groups[slices.IndexFunc(w.plan.Groups, func(g policy.GroupPlan) bool { return g.Name == name })]
}

func (w *world) limitedBy(group string, want policy.Limit) {
	w.t.Helper()
	if g := w.group(group); g.LimitedBy != want {
		w.t.Fatalf("%s is limited by %q, want %q: %+v", group, g.LimitedBy, want, g.Holds)
	}
}

func (w *world) notices(topic policy.Topic, words string) {
	w.t.Helper()
	if !slices.ContainsFunc(w.plan.Notices, func(n policy.Notice) bool { return n.Topic == topic && strings.Contains(n.Text, words) }) {
		w.t.Fatalf("no %s notice with %q in %+v", topic, words, w.plan.Notices)
	}
}
