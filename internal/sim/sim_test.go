package sim_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// bench is a cluster with no scalerd on it.
type bench struct {
	*sim.Cluster
	t      *testing.T
	events []sim.Event
}

func newBench(t *testing.T, spec sim.Spec) *bench {
	b := &bench{t: t}
	spec.Observe = func(e sim.Event) { b.events = append(b.events, e) }
	if spec.Groups == nil {
		spec.Groups = []sim.Group{{Name: "g", Ceiling: 4}}
	}
	b.Cluster = sim.New(spec)
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) submit(job sim.Job) {
	b.t.Helper()
	_, err := b.Submit(job)
	b.must(err)
	b.Advance(0)
}

// expect checks the nodes of all the events of one kind so far.
func (b *bench) expect(kind sim.EventKind, want ...string) {
	b.t.Helper()
	var got []string
	for _, e := range b.events {
		if e.Kind == kind {
			got = append(got, e.Nodes...)
		}
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("%s: %v, want %v", kind, got, want)
	}
}

func (b *bench) expectPower(node string, want sim.Power) {
	b.t.Helper()
	if n, _ := b.State().Node(node); n.Power != want {
		b.t.Fatalf("%s is %s, want %s", node, n.Power, want)
	}
}

func (b *bench) read() *cluster.Snapshot {
	b.t.Helper()
	snapshot, err := b.Slurm().Read(b.t.Context())
	b.must(err)
	return snapshot
}

func (b *bench) command(command cluster.NodeCommand, nodes ...string) {
	b.t.Helper()
	b.must(b.Slurm().Command(b.t.Context(), command, nodes))
}

func (b *bench) update(group string, to fleet.Limits) error {
	return b.Cloud().Update(b.t.Context(), fleet.Update{Group: group, From: b.State().Groups[group].Limits, To: to})
}

func TestPowerSavingWakesANodeForAJobAndStopsIt(t *testing.T) {
	b := newBench(t, sim.Spec{SuspendTime: 10 * time.Minute})
	b.submit(sim.Job{Run: time.Minute})
	if s := b.read(); len(s.Running) != 1 || !s.Running[0].Configuring || !s.States.Booting.Has(0) || !s.States.Busy.Has(0) {
		t.Fatalf("the job isn't CONFIGURING on a booting node: %+v", s)
	}
	b.Advance(sim.DefaultBoot + 11*time.Minute - time.Second)
	b.expect(sim.JobCompleted, "g-1")
	b.expectPower("g-1", sim.Up)
	b.Advance(time.Second)
	b.expectPower("g-1", sim.Stopping)
	b.command(cluster.PowerUp, "g-1")
	b.Advance(sim.DefaultSuspendTimeout)
	b.expectPower("g-1", sim.Off)
}

func TestUpComesBeforeBootingBeforeWeight(t *testing.T) {
	b := newBench(t, sim.Spec{Groups: []sim.Group{
		{Name: "a", Ceiling: 1, Weight: 5}, {Name: "b", Ceiling: 1, Weight: 1}, {Name: "c", Floor: 1, Ceiling: 2, Weight: 10},
	}})
	b.command(cluster.PowerUp, "c-2")
	b.submit(sim.Job{Nodes: 4})
	b.Advance(sim.DefaultBoot)
	b.expect(sim.JobStarted, "c-1", "c-2", "b-1", "a-1")
}

func TestFenceSparesBoundJobsHoldsNewOnesAndLapses(t *testing.T) {
	b := newBench(t, sim.Spec{Groups: []sim.Group{{Name: "g", Ceiling: 1}}})
	b.submit(sim.Job{Run: time.Minute})
	b.must(b.Slurm().CreateFence(t.Context(), "scalerd-g-idle", []string{"g-1"}, b.Now().Add(10*time.Minute)))
	b.submit(sim.Job{Run: time.Minute})
	b.Advance(10*time.Minute - time.Second)
	b.expect(sim.JobStarted, "g-1")
	b.Advance(time.Second)
	b.expect(sim.JobStarted, "g-1", "g-1")
}

func TestPowerDownWaitsForJobsAndClearsADrain(t *testing.T) {
	b := newBench(t, sim.Spec{})
	b.submit(sim.Job{Run: time.Hour})
	b.Advance(sim.DefaultBoot)
	b.must(b.Drain("g-1", "bad disk"))
	b.command(cluster.PowerDown, "g-1")
	b.Advance(time.Hour)
	b.expect(sim.JobCompleted, "g-1")
	if n, _ := b.State().Node("g-1"); n.Power != sim.Stopping || n.Held {
		t.Errorf("the node is %+v, want it stopping and no longer drained", n)
	}
}

func TestIgnoredPowerUpEndsInResumeTimeout(t *testing.T) {
	b := newBench(t, sim.Spec{Switches: sim.Switches{PowerUpIgnored: true}})
	b.command(cluster.PowerUp, "g-1")
	b.Advance(sim.DefaultResumeTimeout)
	if s := b.read(); !s.States.Down.Has(0) || s.Nodes[0].Reason != "ResumeTimeout reached" {
		t.Errorf("the node is %+v, want it down", s.Nodes[0])
	}
}

func TestLoweredLimitsKillJobs(t *testing.T) {
	for name, c := range map[string]struct {
		switches sim.Switches
		to       fleet.Limits
		killed   []string
	}{
		"highest":      {sim.Switches{}, fleet.Limits{Floor: 1, Ceiling: 4}, []string{"g-5"}},
		"lowest":       {sim.Switches{Removal: sim.RemoveLowest}, fleet.Limits{Floor: 1, Ceiling: 4}, []string{"g-3"}},
		"busiest":      {sim.Switches{Removal: sim.RemoveBusiest}, fleet.Limits{Floor: 1, Ceiling: 4}, []string{"g-3", "g-5"}},
		"floor kills":  {sim.Switches{FloorKills: true}, fleet.Limits{Ceiling: 6}, []string{"g-1"}},
		"floor spares": {sim.Switches{}, fleet.Limits{Ceiling: 6}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, sim.Spec{Switches: c.switches, Groups: []sim.Group{{Name: "g", Floor: 1, Ceiling: 6}}})
			for _, node := range []string{"g-1", "g-3", "g-5"} {
				b.submit(sim.Job{Named: []string{node}, Run: time.Hour})
			}
			b.must(b.update("g", c.to))
			b.Advance(sim.DefaultUpdateTime)
			b.expect(sim.JobKilled, c.killed...)
		})
	}
}

func TestCloudTakesOneUpdateAtATimeWithinItsLimit(t *testing.T) {
	b := newBench(t, sim.Spec{NodeLimit: 8, Groups: []sim.Group{{Name: "a", Ceiling: 2}, {Name: "b", Ceiling: 2}}})
	refused := func(err error, want fleet.Fault) {
		t.Helper()
		if refusal, ok := errors.AsType[*fleet.Error](err); !ok || refusal.Fault != want {
			t.Fatalf("got %v, want a refusal of kind %s", err, want)
		}
	}
	refused(b.update("a", fleet.Limits{Ceiling: 7}), fleet.Quota)
	refused(b.Cloud().Update(t.Context(), fleet.Update{Group: "a", From: fleet.Limits{Ceiling: 3}, To: fleet.Limits{Ceiling: 4}}), fleet.Changed)
	b.FailNext(sim.UpdateCloud, sim.LostReply)
	if err := b.update("a", fleet.Limits{Floor: 1, Ceiling: 6}); !errors.Is(err, sim.LostReply.Err) {
		t.Fatalf("got %v, want the reply lost", err)
	}
	refused(b.update("b", fleet.Limits{Ceiling: 1}), fleet.Conflict)

	got, err := b.Cloud().Read(t.Context(), []string{"a"})
	b.must(err)
	want := fleet.Fleet{NodeLimit: 8, Unnamed: 2, Groups: map[string]fleet.Group{"a": {Limits: fleet.Limits{Ceiling: 2}, Status: fleet.Updating}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	b.Advance(sim.DefaultUpdateTime + sim.DefaultBoot)
	b.expectPower("a-1", sim.Up)
	b.expectPower("a-6", sim.Off)
}

func TestAJobCanLandInTheMiddleOfARead(t *testing.T) {
	b := newBench(t, sim.Spec{})
	b.Intercept(func(call sim.Call) sim.Fault {
		if call == sim.ReadJobs {
			b.submit(sim.Job{Run: time.Hour})
		}
		return sim.Fault{}
	})
	if s := b.read(); !s.States.Off.Has(0) || !s.States.Busy.Has(0) {
		t.Errorf("want a node that was read as off, and is busy by the job list: %+v", s.States)
	}
}
