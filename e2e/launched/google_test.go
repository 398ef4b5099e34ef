//go:build e2e

package launched_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gce/gcetest"
	"scalerd/internal/fleet/gkeaws/gkeawstest"
	"scalerd/internal/policy"
)

// share copies the files that the settings name to where scalerd's user can read them.
func share(t *testing.T, r *rig.Rig, env []string) {
	for _, setting := range env {
		if name, path, _ := strings.Cut(setting, "="); filepath.IsAbs(path) {
			folder := filepath.Join(r.TempDir(lab.SlurmUser), name)
			if err := os.CopyFS(folder, os.DirFS(filepath.Dir(path))); err != nil {
				t.Fatal(err)
			}
			setting = name + "=" + filepath.Join(folder, filepath.Base(path))
		}
		r.Env = append(r.Env, setting)
	}
}

// watch passes every node's state to a function, over and over until the test ends.
func watch(t *testing.T, r *rig.Rig, react func(states map[string]string)) {
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(300 * time.Millisecond) {
			text, err := r.Try(lab.Root, "sinfo", "-h", "-N", "-O", "NodeList:60,StateComplete:200")
			if err != nil {
				continue
			}
			states := map[string]string{}
			for line := range strings.Lines(text) {
				node, state, _ := strings.Cut(line, " ")
				states[node] = strings.TrimSpace(state)
			}
			react(states)
		}
	})
}

func TestSoleTenantHostsFollowTheNodes(t *testing.T) {
	const tables = "[gce]\nproject = %q\nzone = %q\n[group.cpu]\nprovider = \"gce\"\nnodes_per_host = 2\nmax = 6\nidle_after = \"3s\""
	for _, mode := range []string{"OFF", "ON", "ONLY_SCALE_OUT"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{
				Policy: fmt.Sprintf(tables, gcetest.Project, gcetest.Zone),
				Lab:    lab.Options{Groups: []lab.Group{{Name: group, Count: 6}}, QuickStart: true},
			})
			cloud := gcetest.Start(t, time.Second, gcetest.Group{Name: group, Mode: mode, Max: 1, VMsPerHost: 2})
			share(t, r, cloud.Env)
			vms := map[string]bool{}
			watch(t, r, func(states map[string]string) {
				for node, state := range states {
					powered := !strings.Contains(state, "powered_down")
					if powered && !vms[node] {
						if err := cloud.CreateVM(group, node); err != nil {
							t.Errorf("%s was woken with no host: %v", node, err)
						}
					} else if !powered {
						cloud.DeleteVM(group, node)
					}
					vms[node] = powered
				}
			})
			awaitHosts := func(n int) {
				t.Helper()
				r.Await(fmt.Sprint(n, " hosts"), func() bool { return cloud.Group(group).Hosts == n })
			}

			daemon := r.Start()
			daemon.AwaitGroup(group, "to be read", func(g policy.GroupPlan) bool { return g.Known })
			daemon.AwaitCycles(4)
			long := r.SubmitBatch(1)
			long.Await(1, "RUNNING")
			awaitHosts(1)
			wide := r.SubmitBatch(1, "--nodes=4")
			wide.Await(1, "RUNNING")
			awaitHosts(3)
			wide.Finish()
			awaitHosts(1)
			long.Finish()
			awaitHosts(0)
			if lost, errors := cloud.Lost(), daemon.Status().Errors; len(lost) > 0 || errors.CloudRead > 0 {
				t.Errorf("VMs that ended with their hosts: %v; errors: %+v", lost, errors)
			}
		})
	}
}

func TestGKEOnAWSFromZeroAndBack(t *testing.T) {
	t.Parallel()
	tables := fmt.Sprintf("[gke-aws]\nproject = %q\nlocation = %q\ncluster = %q\n[group.cpu]\nprovider = \"gke-aws\"\nmin = 0\nidle_after = \"3s\"\n",
		gkeawstest.Project, gkeawstest.Location, gkeawstest.Cluster)
	r := rig.New(t, rig.Options{Policy: tables + "max = 4", Lab: lab.Options{
		Groups: []lab.Group{{Name: group, Count: most, Joins: true}}, Conf: []string{"SlurmdTimeout=10"},
		Partitions: map[string]string{"batch": "SuspendTime=INFINITE"},
	}})
	s := &site{Rig: r, t: t, guard: policy.ShrinkFence(group), machines: map[string]string{}}
	cloud := gkeawstest.Start(t, time.Second, gkeawstest.Pool{
		Name: group, Limits: fleet.Limits{Ceiling: 1}, Boot: func(node string) { s.boot(node, node, false) }, Halt: s.halt,
	})
	share(t, r, cloud.Env)
	watch(t, r, func(states map[string]string) {
		cloud.Autoscale(group, func(node string) bool { return !strings.HasPrefix(states[node], "idle") })
	})
	awaitPool := func(want fleet.Limits, size int) {
		t.Helper()
		r.Await(fmt.Sprintf("%d nodes and %+v", size, want), func() bool {
			limits, nodes := cloud.Pool(group)
			return limits == want && len(nodes) == size
		})
	}

	long, wide := s.SubmitBatch(1), s.SubmitBatch(1, "--nodes=2")
	daemon := s.Start()
	long.Await(1, "RUNNING")
	wide.Await(1, "RUNNING")
	awaitPool(fleet.Limits{Floor: 3, Ceiling: 4}, 3)

	// Google would pick the victims of a lower maximum, so that waits for the last job.
	r.SetPolicy(tables + "max = 2")
	r.AwaitFences("scalerd-cpu-max")
	wide.Finish()
	awaitPool(fleet.Limits{Floor: 1, Ceiling: 4}, 1)
	daemon.AwaitNotice(policy.TopicShrinkBlocked)
	long.Finish()
	awaitPool(fleet.Limits{Ceiling: 2}, 0)
	s.awaitNodes(0)

	again := s.SubmitBatch(1)
	again.Await(1, "RUNNING")
	again.Finish()
	if notices := daemon.Status().Notices; !slices.ContainsFunc(notices, func(n policy.Notice) bool { return strings.Contains(n.Text, "2027-03-17") }) {
		t.Errorf("no notice tells of the service's end: %+v", notices)
	}
}
