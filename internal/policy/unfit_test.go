package policy_test

import (
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/policy"
)

// joinDrained launches a node for a job, and has it join drained.
func joinDrained(t *testing.T) *world {
	w := newWorld(t, asgPolicy).launching("cpu", 4)
	w.submit(1, 1, "cpu")
	w.expect("launch cpu 0/4 size 1").apply("cpu").expect().joined("cpu", "a").idle("a", 0)
	w.clouds["cpu"].Instances[0].Launched = w.now
	w.slurm.States.Drained = w.set("a")
	w.slurm.Nodes[4].Reason, w.slurm.Nodes[4].ReasonAt = "Low RealMemory", w.now
	return w
}

func TestANodeThatSlurmRejectsIsAFailedLaunchAndIsEnded(t *testing.T) {
	w := joinDrained(t)
	w.slurm.States.Invalid = w.set("a")
	w.expect().notices(policy.TopicLaunchFailures, "node a joined drained: Low RealMemory")
	w.slurm.Pending = nil
	w.after(15 * time.Minute).expect("fence cpu-remove a").expect("terminate a")
}

func TestANodeThatJoinsDrainedAndStaysSoBacksTheGroupOff(t *testing.T) {
	w := joinDrained(t)
	w.slurm.Pending = nil
	w.expect().after(time.Minute).submit(1, 1, "cpu")
	w.expect().limitedBy("cpu", policy.LimitBackoff)
	w.slurm.Pending = nil
	w.after(time.Hour).expect().expect() // the drain is someone's, and stands
}

func TestAShortDrainAtBootIsNoFailure(t *testing.T) {
	w := joinDrained(t)
	w.slurm.Pending = nil
	w.expect().slurm.States.Drained = nil
	w.after(time.Minute).submit(2, 1, "cpu")
	w.expect("launch cpu 0/4 size 2")
}

func TestANodeThatJoinsDrainedBacksOffAGroupThatFollowsItsFloor(t *testing.T) {
	w := newWorld(t, floorPolicy).launching("cpu", 4)
	w.submit(1, 1, "cpu")
	w.expect("launch cpu 1/4").apply("cpu").expect().join("cpu", cluster.Node{Name: "a"})
	w.slurm.States.Drained, w.slurm.States.Invalid = w.set("a"), w.set("a")
	w.slurm.Nodes[4].ReasonAt = w.now
	w.expect().expect().limitedBy("cpu", policy.LimitBackoff)
}

func TestANodeThatIsRejectedBeforeItsInstanceIsListedLaunchesNoOther(t *testing.T) {
	w := joinDrained(t)
	w.clouds["cpu"].Instances = nil
	w.slurm.States.Invalid = w.set("a")
	w.expect().limitedBy("cpu", policy.LimitBackoff)
}
