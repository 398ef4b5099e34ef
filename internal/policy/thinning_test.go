package policy_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/policy"
)

const floorPolicy = `[gke-aws]; project = "p"; location = "us-east4"; cluster = "c"; [group.cpu]; provider = "gke-aws"; min = 0; max = 4`

// threeNodes has a long idle, b just idle and c busy, at a floor of 3.
func threeNodes(t *testing.T, toml string) *world {
	w := newWorld(t, toml).launching("cpu", 4)
	w.slurm.Settings.SlurmdTimeout = 2 * time.Minute
	w.clouds["cpu"].Floor = 3
	for _, name := range []string{"a", "b", "c"} {
		w.join("cpu", cluster.Node{Name: name})
	}
	return w.idle("b", 0).busy("c")
}

// thinning lowers the floor by one, for a.
func thinning(t *testing.T) *world {
	w := threeNodes(t, floorPolicy)
	w.expect("fence cpu-remove a").expect("fence cpu-shrink a,b,c").expect("lower_floor cpu 2/4")
	return w.apply("cpu").expect()
}

func (w *world) down(node, reason string) *world {
	w.slurm.States.Down = w.slurm.States.Down.Union(w.set(node))
	for n := range w.set(node).All() {
		w.slurm.Nodes[n].Reason = reason
	}
	return w
}

func TestEveryNodeThatTheServiceCouldPickIsFenced(t *testing.T) {
	for _, reason := range []string{"Not responding", "slurm-operator: Pod is terminating"} {
		w := thinning(t).after(9 * time.Minute).expect()
		w.clouds["cpu"].Err = errors.New("no route")
		w.expect("unfence cpu-shrink b,c") // a has the removal fence
		w.clouds["cpu"].Err = nil
		w.expect("fence cpu-shrink a,b,c")
		// The service takes b, and a is the one to stay.
		w.idle("a", 0).down("b", reason).expect("fence cpu-remove a,b", "unfence cpu-shrink")
	}
}

func TestJobsWaitUntilARaisedFloorHasHeld(t *testing.T) {
	w := thinning(t)
	w.submit(1, 1, "cpu")
	w.expect("raise_floor cpu 3/4", "unfence cpu-remove").limitedBy("cpu", policy.LimitUpdate)
	w.apply("cpu").expect().after(2 * time.Minute).expect()
	w.after(time.Minute).expect("unfence cpu-shrink").expect()
}

func TestANodeThatWentUnseenRaisesTheFloorOnlyOnce(t *testing.T) {
	w := thinning(t)
	w.submit(1, 1, "cpu")
	w.expect("raise_floor cpu 3/4", "unfence cpu-remove").apply("cpu").expect()
	w.after(time.Minute).join("cpu", cluster.Node{Name: "d"}).idle("d", 0).expect("fence cpu-shrink a,b,c,d").expect()
	w.after(time.Minute).down("b", "Not responding").expect("fence cpu-remove b", "unfence cpu-shrink a,c,d")
	w.after(time.Minute).expect("vacate_node b", "unfence cpu-shrink")
}

func TestAFloorLoweredByHandFencesTheGroupToo(t *testing.T) {
	w := threeNodes(t, floorPolicy).idle("a", 0).expect()
	w.clouds["cpu"].Floor = 1
	w.expect("fence cpu-shrink a,b,c")
}

func TestTheFloorStaysWhileNodesAreOnTheirWay(t *testing.T) {
	w := threeNodes(t, floorPolicy)
	w.clouds["cpu"].Floor = 4
	w.expect("fence cpu-remove a").expect()
}

func TestANodeThatNeverJoinedMayBeKeptInAnothersPlace(t *testing.T) {
	w := threeNodes(t, floorPolicy).busy("a,b")
	w.clouds["cpu"].Floor = 4
	w.expect().after(15 * time.Minute).expect("fence cpu-shrink a,b,c").expect("lower_floor cpu 3/4")
	w.apply("cpu").expect().after(10 * time.Minute).expect()
	w.after(5 * time.Minute).expect("unfence cpu-shrink")
}

func TestAFloorFallsToMaxThoughJobsWait(t *testing.T) {
	w := threeNodes(t, floorPolicy).idle("a", 0)
	w.load(floorPolicy[:len(floorPolicy)-1] + "2")
	w.submit(5, 1, "cpu")
	w.expect("fence cpu-max b", "fence cpu-remove b").expect("fence cpu-shrink a,b,c").expect("lower_floor cpu 2/4")
	w.apply("cpu").expect().after(61*time.Minute).idle("a", 0).expect("renew cpu-shrink a,b,c")
}

func TestAGroupThatChangesItsProviderIsNoLongerThinned(t *testing.T) {
	w := thinning(t)
	w.load(asgPolicy)
	if did := w.cycle(); !slices.Contains(did, "unfence cpu-shrink") {
		t.Errorf("did %q", did)
	}
}
