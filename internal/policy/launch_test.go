package policy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
	"scalerd/internal/policy"
)

const asgPolicy = `[group.cpu]; provider = "asg"; max = 4`

// launching adds a group whose nodes join, with as many placeholders as its ceiling.
func (w *world) launching(group string, ceiling int) *world {
	w.cloud(group, 0, ceiling)
	w.service.Parallel = true
	nodes := w.set(fmt.Sprintf("%s-[1-%d]", group, ceiling))
	w.move(nodes, &w.slurm.States.Future)
	for n := range nodes.All() {
		w.slurm.Nodes[n].SuspendTime = 0
	}
	return w
}

// instances adds running instances, and raises the size to cover them.
func (w *world) instances(group string, ids ...string) *world {
	g := w.clouds[group]
	for _, id := range ids {
		g.Instances = append(g.Instances, fleet.Instance{ID: id, Launched: w.now.Add(-time.Hour), Address: "address of " + id, Names: []string{"ip-" + id + ".internal"}})
	}
	g.Size = max(g.Size, g.Live())
	return w
}

// join adds a dynamic node like the group's placeholders, idle for an hour.
func (w *world) join(group string, node cluster.Node) *world {
	n, like := len(w.slurm.Nodes), w.set(group+"-1")
	shape := *fourCPUs
	shape.Features = []string{group}
	node.Shape = &shape
	w.slurm.Nodes = append(w.slurm.Nodes, node)
	w.slurm.States.Dynamic.Add(n)
	for i := range w.slurm.Partitions {
		if p := &w.slurm.Partitions[i]; p.Nodes.Overlaps(like) {
			p.Nodes = p.Nodes.Union(nodeset.Of(n))
		}
	}
	return w.idle(node.Name, time.Hour)
}

// joined adds instances, each with a node of the same name.
func (w *world) joined(group string, ids ...string) *world {
	for _, id := range ids {
		w.instances(group, id).join(group, cluster.Node{Name: id, InstanceID: id})
	}
	return w
}

// apply has the cloud take the update in flight.
func (w *world) apply(group string) *world {
	w.finishUpdate(group)
	u, g := w.memory.Groups[group].Update, w.clouds[group]
	if u.Resize != nil {
		g.Size = u.Resize.To
	}
	if u.Protect {
		g.Exposed = ""
	}
	return w
}

// end has the cloud begin to end an instance, as it was asked.
func (w *world) end(group, id string) *world {
	g := w.clouds[group]
	g.Instances[slices.IndexFunc(g.Instances, func(i fleet.Instance) bool { return i.ID == id })].Ending = true
	g.Size--
	w.memory.Terminated(group, id, nil, w.now)
	return w
}

func (w *world) gone(group, id string) *world {
	w.clouds[group].Instances = slices.DeleteFunc(w.clouds[group].Instances, func(i fleet.Instance) bool { return i.ID == id })
	return w
}

func TestGrowsFromZeroAndCountsLaunchesAsSupply(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4)
	w.expect()
	w.submit(3, 1, "cpu")
	w.expect("launch cpu 0/4 size 3").expect()
	w.apply("cpu").expect()
	w.instances("cpu", "a", "b", "c").after(time.Minute).expect()
	if g := w.group("cpu"); g.Booting != 3 || g.Needed != 0 || g.Off != 1 {
		t.Errorf("got %+v", g)
	}
	w.after(time.Minute).join("cpu", cluster.Node{Name: "a", InstanceID: "a"}).expect()
	if g := w.group("cpu"); g.Booting != 2 || g.BootSeconds != 120 || len(w.plan.Notices) > 0 {
		t.Errorf("got %+v, %+v", g, w.plan.Notices)
	}
}

func TestALaunchThatMayNotBeListedYetIsCountedAndNotRepeated(t *testing.T) {
	for listed, then := range []string{"launch cpu 0/4 size 2", "launch cpu 0/4 size 2", ""} {
		w := newWorld(t, asgPolicy).launching("cpu", 4)
		w.clouds["cpu"].Lag = time.Minute
		w.submit(2, 1, "cpu")
		w.expect("launch cpu 0/4 size 2")
		w.memory.Resume(w.now)
		w.instances("cpu", []string{"a", "b"}[:listed]...).after(59 * time.Second).expect()
		if g := w.group("cpu"); g.Booting != 2 {
			t.Errorf("with %d listed: got %+v", listed, g)
		}
		if did := w.after(time.Second).cycle(); strings.Join(did, "") != then {
			t.Errorf("with %d listed: then did %q", listed, did)
		}
	}
}

func TestAHalfMadeUpdateIsNotTakenForSomeoneElses(t *testing.T) {
	w := newWorld(t, asgPolicy+"; base_max = 1").launching("cpu", 4)
	w.clouds["cpu"].Ceiling = 1
	w.submit(2, 1, "cpu")
	w.expect("launch cpu 0/2 size 2")
	w.memory.Answered("cpu", errors.New("part of the update was made"), w.now)
	w.clouds["cpu"].Ceiling = 2
	w.submit(1, 1, "cpu")
	w.expect().after(5 * time.Minute).expect().after(5 * time.Second).expect("launch cpu 0/3 size 3")
}

func TestAWideJobGetsAllOfItsLaunchesOrNone(t *testing.T) {
	for name, limit := range map[string]string{
		"max":       `[group.cpu]; provider = "asg"; max = 4`,
		"grow_step": `[group.cpu]; provider = "asg"; max = 8; base_max = 3; grow_step = 1`,
		"budget":    `[budget]; per_hour = 4; [group.cpu]; provider = "asg"; max = 8; price = 1`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, limit).launching("cpu", 4).joined("cpu", "a", "b").busy("a,b")
			w.clouds["cpu"].Ceiling = w.policy.Groups[0].BaseMax
			w.submit(1, 3, "cpu")
			if did := w.cycle(); slices.ContainsFunc(did, func(a string) bool { return strings.HasPrefix(a, "launch") }) {
				t.Errorf("did %q", did)
			}
		})
	}
}

func TestGatheredNodesAreKeptWhileTheRestBoot(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a", "b")
	w.submit(1, 4, "cpu")
	w.expect("launch cpu 0/4 size 4").apply("cpu").expect()
	w.after(2 * time.Minute).expect()
}

func TestAJobThatNamesAPlaceholderLaunchesNothing(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4)
	w.submit(1, 1, "cpu").Named = []int{0}
	w.expect()
}

func TestMinAndWarmAreServedBySize(t *testing.T) {
	w := newWorld(t, asgPolicy+"; min = 1; warm = 2").launching("cpu", 4)
	w.expect("launch cpu 1/4 size 2").apply("cpu").expect()
	w.joined("cpu", "a", "b").expect()
	w.busy("a").expect("launch cpu 1/4 size 3")
}

func TestShrinksByFenceReadTerminateRetire(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a", "b").busy("b")
	w.expect("fence cpu-remove a").expect("terminate a").expect()
	w.end("cpu", "a")
	w.submit(1, 1, "cpu") // the fence stands even though a job could use the node
	w.expect("launch cpu 0/4 size 2").apply("cpu").expect()
	w.gone("cpu", "a").expect("vacate_node a").expect("unfence cpu-remove").expect("delete_node a")
}

func TestAJobThatLandsBeforeTheFenceKeepsItsInstance(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a")
	w.expect("fence cpu-remove a").busy("a").expect("unfence cpu-remove")
}

func TestNodesArePairedWithInstances(t *testing.T) {
	for name, node := range map[string]cluster.Node{
		"by host name": {Name: "ip-a"},
		"by address":   {Name: "n", Address: "address of a"},
		"by comment":   {Name: "n", Address: "address of b", Comment: `{"podName":"p","node":"ip-a.internal"}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, asgPolicy).launching("cpu", 4).instances("cpu", "b", "a").join("cpu", node)
			w.expect("fence cpu-remove " + node.Name).expect("terminate a")
		})
	}
}

func TestNothingIsEndedOnAnUnsureMatch(t *testing.T) {
	for name, nodes := range map[string][]cluster.Node{
		"two nodes on one address": {{Name: "m", Address: "address of a"}, {Name: "n", Address: "address of a"}},
		"no identity":              {{Name: "n"}},
		"another instance's id":    {{Name: "ip-a", InstanceID: "z"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, asgPolicy).launching("cpu", 4).instances("cpu", "a", "b", "c")
			for _, node := range nodes {
				w.join("cpu", node)
			}
			w.expect().after(time.Hour).expect().expect().notices(policy.TopicUnmatched, "--instance-id")
		})
	}
}

func TestAnInstanceUnderAnotherGroupsNodeIsNotGivenUpOn(t *testing.T) {
	w := newWorld(t, `[group.lab]; provider = "slurm"; max = 1; `+asgPolicy).launching("cpu", 4).nodes("lab", 1).instances("cpu", "a").busy("lab-1")
	w.slurm.Nodes[4].InstanceID = "a"
	w.expect().after(time.Hour).expect().notices(policy.TopicUnmatched, "node lab-1 could be on it")
}

func TestANodeOlderThanAnInstanceIsNotItsNode(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).instances("cpu", "a").join("cpu", cluster.Node{Name: "ip-a"})
	w.clouds["cpu"].Instances[0].Launched = w.now
	w.expect().expect()
}

func TestAnUnansweredTerminateKeepsItsFenceAndIsRepeated(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a")
	w.expect("fence cpu-remove a").expect("terminate a")
	w.memory.Resume(w.now)
	w.expect().after(5 * time.Second).expect("terminate a")
	w.memory.Terminated("cpu", "a", fleet.Refuse(fleet.Throttled, "slow down"), w.now)
	w.busy("a").after(time.Minute).expect() // as if someone had lifted the fence for a while
	w.after(5 * time.Minute).expect("unfence cpu-remove")
}

func TestWithTheStateLostTheRemovalFenceStands(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a")
	w.expect("fence cpu-remove a").expect("terminate a")
	w.memory, w.clouds["cpu"].Err = policy.Memory{}, errors.New("no route")
	w.submit(1, 1, "cpu")
	w.expect()
	w.clouds["cpu"].Err = nil
	w.expect("launch cpu 0/4 size 2").apply("cpu").expect("terminate a")
}

func TestARefusedTerminateIsReportedAndTheNodeMayWork(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a")
	w.expect("fence cpu-remove a").expect("terminate a")
	w.memory.Terminated("cpu", "a", fleet.Refuse(fleet.Denied, "not allowed"), w.now)
	w.expect().notices(policy.TopicUpdateFailed, "not allowed")
	w.submit(1, 1, "cpu")
	w.expect("unfence cpu-remove")
}

func TestTheFloorFallsBeforeAnInstanceGoesAndTheCeilingAfter(t *testing.T) {
	w := newWorld(t, `[group.cpu]; provider = "asg"; max = 1`).launching("cpu", 4).joined("cpu", "a", "b").busy("b")
	w.clouds["cpu"].Floor = 2
	w.expect("fence cpu-max a", "fence cpu-remove a", "lower_floor cpu 0/4").expect()
	w.apply("cpu").expect("terminate a")
	w.end("cpu", "a").expect("lower_ceiling cpu 0/1", "unfence cpu-max")
}

func TestAnInstanceThatNeverJoinsIsEndedAndBacksTheGroupOff(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).instances("cpu", "a")
	w.submit(1, 1, "cpu")
	w.expect().after(14 * time.Minute).expect()
	w.after(time.Minute).expect("terminate a").limitedBy("cpu", policy.LimitBackoff)
	w.end("cpu", "a").gone("cpu", "a").expect()
	w.submit(2, 1, "cpu")
	w.after(3 * time.Minute).expect("launch cpu 0/4 size 1").apply("cpu").expect()
	w.joined("cpu", "b").expect("launch cpu 0/4 size 3")
}

func TestFailedLaunchesAreCalledOffAndThePoolFallsBack(t *testing.T) {
	w := newWorld(t, `[pool.p]; groups = ["cpu", "od"]; fallback_after = "1m"; [group.od]; max = 2; `+asgPolicy).launching("cpu", 4).cloud("od", 0, 2)
	w.submit(1, 2, "all")
	w.expect("fence od-pool od-[1-2]", "launch cpu 0/4 size 2").apply("cpu").expect()
	w.clouds["cpu"].Failures = []fleet.LaunchFailure{{At: w.now, Cause: "no Spot capacity"}}
	w.expect("call_off cpu 0/4 size 0").notices(policy.TopicLaunchFailures, "no Spot capacity")
	w.apply("cpu").after(time.Minute).expect("unfence od-pool")
}

func TestALaunchIsFundedFirstAndUnjoinedInstancesAreSpend(t *testing.T) {
	w := newWorld(t, `[budget]; per_hour = 3; [defaults]; price = 1; [group.od]; max = 4; `+asgPolicy).launching("cpu", 4).cloud("od", 0, 4)
	w.expect("fence od-budget od-4")
	w.submit(4, 1, "cpu")
	w.expect("fence od-budget od-[1-4]").expect("launch cpu 0/4 size 3")
	w.apply("cpu").instances("cpu", "a", "b").expect().limitedBy("cpu", policy.LimitBudget)
	if w.plan.Budget.Rate != 3 {
		t.Errorf("got %+v", w.plan.Budget)
	}
}

func TestAnUnansweredLaunchIsRepeatedOnlyWhileTheBudgetBearsIt(t *testing.T) {
	w := newWorld(t, asgPolicy+"; price = 1").launching("cpu", 4)
	w.submit(3, 1, "cpu")
	w.expect("launch cpu 0/4 size 3").memory.Resume(w.now)
	w.after(5 * time.Second).expect("launch cpu 0/4 size 3").memory.Resume(w.now)
	w.load(asgPolicy + "; price = 1; [budget]; per_hour = 2")
	w.after(time.Minute).expect()
}

func TestInstancesAreProtectedFirstButARefusalStopsOnlyRemovals(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a", "b").busy("b")
	w.clouds["cpu"].Exposed = "zone rebalancing may end any instance"
	w.expect("fence cpu-remove a", "protect cpu 0/4")
	w.memory.Answered("cpu", fleet.Refuse(fleet.Denied, "not allowed"), w.now)
	w.expect().notices(policy.TopicShrinkBlocked, "zone rebalancing")
	w.submit(2, 1, "cpu")
	w.expect("launch cpu 0/4 size 3", "unfence cpu-remove")
}

func TestTheNodeOfALostInstanceIsFencedAndKeptWhileAJobNamesIt(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a").busy("a")
	w.expect().gone("cpu", "a").expect("fence cpu-remove a").expect()
	w.submit(1, 1, "cpu").Excluded = []int{4}
	w.idle("a", 0).expect("vacate_node a").expect("unfence cpu-remove").expect()
	w.slurm.Pending = nil
	w.expect("delete_node a")
}

func TestANodeThatJoinsAndLosesItsInstanceBetweenTwoCyclesIsRetired(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).instances("cpu", "a")
	w.expect().join("cpu", cluster.Node{Name: "n", InstanceID: "a"}).gone("cpu", "a")
	w.expect("fence cpu-remove n").expect("vacate_node n")
}

func TestASilentNodesInstanceIsEndedButNotADrainedOnes(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a", "b")
	w.slurm.States.Down, w.slurm.States.Drained = w.set("a"), w.set("b")
	w.slurm.Nodes[4].Reason, w.slurm.Nodes[4].ReasonAt = "Not responding", w.now
	w.expect().after(15 * time.Minute).expect("fence cpu-remove a").expect("terminate a")
}

func TestANodeSmallerThanItsPlaceholdersStopsTheLaunches(t *testing.T) {
	w := newWorld(t, asgPolicy).launching("cpu", 4).joined("cpu", "a").idle("a", 0)
	w.slurm.Nodes[4].Shape.CPUs = 2
	request := w.submit(1, 1, "cpu")
	request.CPUs, request.CPUsPerTask = 4, 4
	w.expect().notices(policy.TopicNoNodes, "node a lacks")
}

func TestAServiceLaunchedGroupFollowsItsFloor(t *testing.T) {
	const tables = `[gke-aws]; project = "p"; location = "us-east4"; cluster = "c"; [group.cpu]; provider = "gke-aws"; min = 0; `
	w := newWorld(t, tables+"max = 4").launching("cpu", 4)
	w.submit(2, 1, "cpu")
	w.expect("launch cpu 2/4").apply("cpu").expect()
	w.slurm.Pending = nil
	w.join("cpu", cluster.Node{Name: "a"}).join("cpu", cluster.Node{Name: "b"}).busy("b")
	w.load(tables + "max = 3")
	w.expect("fence cpu-remove a").expect("fence cpu-shrink a,b").expect("lower_floor cpu 1/4").apply("cpu").expect()
	w.idle("b", time.Hour).expect("fence cpu-remove a,b", "lower_ceiling cpu 1/3").apply("cpu").expect("lower_floor cpu 0/3")
}

func TestPlaceholders(t *testing.T) {
	shape := cluster.Shape{CPUs: 8, Memory: 30000, Features: []string{"avx"}, GRES: []cluster.GRES{{Name: "gpu", Count: 2}, {Name: "fpga", Type: "x", Count: 1}}}
	want := []string{"NodeName=g-[1-16] State=FUTURE CPUs=8 RealMemory=30000 Features=g,avx Gres=gpu:2,fpga:x:1", "NodeSet=g Feature=g"}
	if got := policy.Placeholders(&config.Group{Name: "g", Max: 16}, shape); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
