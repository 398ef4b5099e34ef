//go:build e2e

package launched_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/policy"
)

const asgGroup = "[group.cpu]\nprovider = \"asg\"\n"

func (s *site) startASG(boot func(asgtest.Instance)) *asgtest.Server {
	cloud := asgtest.Start(s.t, asgtest.Options{
		Groups: []asgtest.Group{{Name: group, Limits: fleet.Limits{Ceiling: 1}, Zones: 2}},
		Delay:  700 * time.Millisecond, Boot: boot, Halt: func(i asgtest.Instance) { s.halt(i.ID) },
	})
	s.Env = cloud.Env()
	s.t.Cleanup(func() {
		if victims := cloud.Victims(); len(victims) > 0 {
			s.t.Errorf("Auto Scaling was left to choose, and ended %v", victims)
		}
	})
	return cloud
}

func (s *site) bootDynamic(i asgtest.Instance) { s.boot(i.ID, "n"+i.ID[len(i.ID)-3:], true) }

func TestASGFromZeroAndBack(t *testing.T) {
	for _, version := range []lab.Version{lab.V2411, lab.V2605} {
		t.Run("dynamic nodes on "+version.String(), func(t *testing.T) {
			s := newSite(t, version, asgGroup)
			s.startASG(s.bootDynamic)
			s.fromZeroAndBack()
		})
	}
	t.Run("nodes known only by their host names", func(t *testing.T) {
		s := newSite(t, lab.V2411, asgGroup)
		s.startASG(func(i asgtest.Instance) { s.boot(i.ID, i.Host(), false) })
		s.fromZeroAndBack()
	})
	t.Run("nodes that take the placeholders' names", func(t *testing.T) {
		s := newSite(t, lab.V2411, asgGroup)
		next := 0
		s.startASG(func(i asgtest.Instance) {
			s.boot(i.ID, fmt.Sprint(group, "-", next%most+1), true)
			next++
		})
		s.fromZeroAndBack()
	})
}

func TestAnInstanceThatNeverJoinsIsEndedAndAnotherTried(t *testing.T) {
	s := newSite(t, lab.V2411, asgGroup+"join_timeout = \"8s\"\nbackoff = \"3s\"")
	var mended atomic.Bool
	cloud := s.startASG(func(i asgtest.Instance) {
		if mended.Swap(true) {
			s.bootDynamic(i)
		}
	})
	job := s.SubmitBatch(1)
	daemon := s.Start()
	daemon.AwaitNotice(policy.TopicLaunchFailures)
	job.Await(1, "RUNNING")
	s.Await("the first instance to go", func() bool { return len(cloud.Instances(group)) == 1 })
	job.Finish()
}

func TestANodeWithTooLittleMemoryStopsTheLaunchesAndIsEnded(t *testing.T) {
	t.Parallel()
	s := &site{t: t, machines: map[string]string{}, Rig: rig.New(t, rig.Options{
		Policy: asgGroup + "max = 4\njoin_timeout = \"8s\"",
		Lab: lab.Options{
			Groups: []lab.Group{{Name: group, Count: most, Joins: true, Memory: 9_000_000}}, Partitions: map[string]string{"batch": "SuspendTime=INFINITE"},
			Conf: []string{"SlurmdParameters=shutdown_on_reboot"}, // in place of config_overrides
		},
	})}
	s.startASG(s.bootDynamic)
	s.Run("sbatch", "--output=/dev/null", "--wrap=true")
	s.Start().AwaitNotice(policy.TopicLaunchFailures)
	s.awaitNodes(0)
	if _, ever := s.count(); ever != 1 {
		t.Errorf("%d instances were launched, want 1", ever)
	}
}

func TestAPoolFallsBackFromAnASGToPCS(t *testing.T) {
	s := newSite(t, lab.V2411, "[pool.p]\ngroups = [\"cpu\", \"od\"]\nfallback_after = \"2s\"\n[group.od]\nmax = 2\n"+asgGroup, lab.Group{Name: "od", Count: 2})
	cloud := s.startASG(s.bootDynamic)
	s.Env = append(s.Env, s.PCS.Env()[1])
	cloud.Edit(group, func(g *asgtest.Group) { g.Shortage = "There is no Spot capacity available" })
	daemon := s.Start()
	s.AwaitFences("scalerd-od-pool")
	job := s.SubmitBatch(1)
	job.Await(1, "RUNNING")
	if node, size := job.Jobs()[0].Nodes, cloud.Group(group).Size; node != "od-1" || size != 0 {
		t.Errorf("the job is on %s, and the size is %d", node, size)
	}
	if !slices.ContainsFunc(daemon.Status().Groups, func(g policy.GroupPlan) bool { return g.Name == group && g.Health == policy.BackingOff }) {
		t.Errorf("%s is not backing off", group)
	}
	job.Finish()
}

func TestTheNodeOfAReclaimedInstanceIsRetired(t *testing.T) {
	s := newSite(t, lab.V2411, asgGroup+"min = 1")
	cloud := s.startASG(s.bootDynamic)
	s.Start().AwaitGroup(group, "to have a node", func(g policy.GroupPlan) bool { return g.Idle == 1 && g.Booting == 0 })
	reads := cloud.Calls("DescribeAutoScalingGroups")
	s.Await("scalerd to have read its instance", func() bool { return cloud.Calls("DescribeAutoScalingGroups") > reads+1 })
	first := cloud.Instances(group)[0].ID
	s.mu.Lock()
	node := s.machines[first]
	delete(s.machines, first)
	s.mu.Unlock()
	if err := s.Unplug(node); err != nil {
		t.Fatal(err)
	}
	cloud.Reclaim(first)
	s.Await("its node to be deleted", func() bool { return !slices.Contains(s.joined(), node) })
	s.awaitNodes(1)
	s.SubmitBatch(1).Finish()
}
