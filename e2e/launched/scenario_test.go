//go:build e2e

// Package launched_test runs the groups whose nodes scalerd launches on real Slurm.
package launched_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/hostlist"
	"scalerd/internal/policy"
)

const (
	group = "cpu"
	most  = 4
)

// site is a rig with the group, and the machines that a stand-in starts for it.
type site struct {
	*rig.Rig
	t *testing.T
	// guard is the fence that must hold a node as it is ended, if not the removal fence.
	guard string

	mu       sync.Mutex
	machines map[string]string // nodes, by instance
	boots    int
}

// newSite takes the provider's tables and then [group.cpu] with its keys, but for max.
func newSite(t *testing.T, version lab.Version, policy string, others ...lab.Group) *site {
	t.Parallel()
	return &site{t: t, machines: map[string]string{}, Rig: rig.New(t, rig.Options{
		Policy: fmt.Sprintf("%s\nmax = %d\nidle_after = \"3s\"", policy, most),
		Lab: lab.Options{
			Version: version, Groups: append([]lab.Group{{Name: group, Count: most, Joins: true}}, others...),
			Partitions: map[string]string{"batch": "SuspendTime=INFINITE"},
		},
	})}
}

// boot starts an instance's slurmd, which tells Slurm the instance's id if asked to.
func (s *site) boot(instance, node string, tellID bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines[instance] = node
	s.boots++
	if !tellID {
		instance = ""
	}
	if err := s.Join(group, node, instance); err != nil {
		s.t.Error(err)
	}
}

// halt ends an instance's slurmd, and fails the test if its node is open or has a job.
func (s *site) halt(instance string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	node, booted := s.machines[instance]
	if !booted {
		return
	}
	state, _ := s.Try(lab.Root, "sinfo", "-h", "-n", node, "-O", "StateComplete:200")
	fence, _ := s.Try(lab.Root, "scontrol", "-o", "show", "reservation", cmp.Or(s.guard, policy.RemovalFence(group)))
	_, hosts, _ := strings.Cut(fence, " Nodes=")
	hosts, _, _ = strings.Cut(hosts, " ")
	if fenced, _ := hostlist.Expand(hosts); !strings.HasPrefix(state, "idle") || !slices.Contains(fenced, node) {
		s.t.Errorf("%s was ended while node %s was %q, and the fence held %q", instance, node, state, hosts)
	}
	delete(s.machines, instance)
	if err := s.Unplug(node); err != nil {
		s.t.Error(err)
	}
}

func (s *site) count() (running, ever int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.machines), s.boots
}

// joined returns the group's nodes in Slurm, without slurm.conf's placeholders.
func (s *site) joined() (nodes []string) {
	for line := range strings.Lines(s.Run("scontrol", "--future", "-o", "show", "nodes")) {
		name := strings.TrimPrefix(strings.Fields(line)[0], "NodeName=")
		if strings.Contains(line, " AvailableFeatures="+group+" ") && (!strings.HasPrefix(name, group+"-") || !strings.Contains(line, " State=FUTURE")) {
			nodes = append(nodes, name)
		}
	}
	return nodes
}

// awaitNodes waits until the cloud and Slurm both have just so many, and none is on its way out.
func (s *site) awaitNodes(n int) {
	s.t.Helper()
	s.Await(fmt.Sprint(n, " instances and nodes"), func() bool {
		running, _ := s.count()
		return running == n && len(s.joined()) == n && !slices.Contains(s.Fences(), policy.RemovalFence(group))
	})
}

// fromZeroAndBack is what every provider that launches must pass. Its group
// starts with no instance, and a ceiling of at least 1.
func (s *site) fromZeroAndBack() {
	long := s.SubmitBatch(1)
	wide := s.SubmitBatch(1, "--nodes=3")
	daemon := s.Start()
	long.Await(1, "RUNNING")
	wide.Await(1, "RUNNING")

	// These wait at max, and take the nodes that the wide job leaves.
	late := s.SubmitBatch(2)
	daemon.AwaitGroup(group, "to be held by max", func(g policy.GroupPlan) bool { return g.LimitedBy == policy.LimitMax })
	wide.Finish()
	late.Await(2, "RUNNING")
	s.awaitNodes(3)

	// A crash in the middle of a removal changes nothing.
	late.Finish()
	s.Await("a removal", func() bool { return slices.Contains(s.Fences(), policy.RemovalFence(group)) })
	daemon.Kill()
	daemon = s.Start()
	s.awaitNodes(1)
	long.Finish()
	s.awaitNodes(0)
	if _, ever := s.count(); ever != most {
		s.t.Errorf("%d instances were launched, want %d", ever, most)
	}

	again := s.SubmitBatch(1, "--constraint="+group)
	again.Await(1, "RUNNING")
	again.Finish()
	s.awaitNodes(0)
	s.AwaitFences()
	if report := daemon.Status(); len(report.Notices) > 0 || report.Errors.SlurmWrite > 0 {
		s.t.Errorf("notices %+v, errors %+v", report.Notices, report.Errors)
	}
}
