package simtest_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

var (
	seeds     = flag.Uint64("seeds", 500, "how many random histories to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first history")
)

// history is one random life of a cluster under scalerd.
type history struct {
	*simtest.Rig
	dice
	t      *testing.T
	spec   sim.Spec
	groups []sim.Group
	final  rules // the policy once the trouble is over

	spell    spell
	inTheAir time.Time // until then an update may arrive late
	// The last reservation that someone made, and a partition that has its node.
	reservation       sim.Reservation
	reservedPartition string

	lull                  bool
	submitted, impossible int
}

// To run one history again: go test ./internal/sim/simtest -first-seed N -seeds 1
func TestRandomHistories(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			h.chaos(90 * time.Minute)
			h.calm()
			h.everyJobCompletes()
			if canFence(h.spec) {
				h.returnsToRest()
			}
			h.settlesUnderLoad()
		})
	}
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{t: t, dice: dice{rand.New(rand.NewPCG(seed, 0))}}
	h.spec, h.groups = h.cluster()
	first := h.rules(h.groups)
	h.final = h.rules(h.groups)
	for i := range h.final {
		r := &h.final[i]
		r.mode, r.max, r.baseMax, r.min = config.ModeOn, h.between(widestJob, largestMax-1), min(r.baseMax, 2), min(r.min, 2)
	}
	t.Logf("cluster: %+v\nfirst policy: %s", h.spec, strings.Fields(first.String()))
	h.Rig = simtest.New(t, h.spec, first.String())
	return h
}

// calm ends the faults, and undoes what administrators did.
func (h *history) calm() {
	h.Note("the trouble is over")
	over := h.Now()
	if h.Controller == nil {
		h.Restart()
	}
	for _, g := range h.groups {
		h.Must(errors.Join(h.StallUpdates(g.Name, false), h.SetLaunches(g.Name, sim.Launches{}), h.SetPrice(g.Name, g.Price)))
	}
	h.Run(max(0, h.inTheAir.Sub(h.Now())))
	h.Until("the clock is right", time.Hour, func() bool {
		if !h.HostTime().Equal(h.Now()) {
			h.jumpClock()
		}
		return h.HostTime().Equal(h.Now())
	})
	h.Until("no update is under way", time.Hour, func() bool {
		return !slices.ContainsFunc(h.groups, func(g sim.Group) bool { return h.Group(g.Name).Updating })
	})
	h.Until("the boots that hang have timed out", time.Hour, func() bool {
		return !slices.ContainsFunc(h.groups, func(g sim.Group) bool {
			return slices.ContainsFunc(h.Group(g.Name).Nodes, func(n sim.NodeState) bool { return n.Power == sim.Booting && n.Since.Before(over) })
		})
	})
	for _, g := range h.groups {
		for _, n := range h.Group(g.Name).Nodes {
			h.Must(errors.Join(h.Resume(n.Name), h.SetExempt(n.Name, false)))
		}
	}
	h.reloadFinal()
	for _, g := range h.groups {
		h.Until("the maintenance is over", 3*time.Hour, func() bool {
			if h.Group(g.Name).Ceiling > 0 {
				return true
			}
			_ = h.ChangeLimits(g.Name, fleet.Limits{Ceiling: 1}) // refused until it is its turn
			return false
		})
	}
	// A ceiling that someone lowered stands until max is edited.
	h.Run(5 * time.Minute)
	// A lost state leaves the fences of a group that was removed to whoever reads the notice.
	for _, r := range h.State().Reservations {
		if strings.Contains(h.Notice(policy.TopicStrayFence), "reservationname="+r.Name) {
			h.Must(h.Unreserve(r.Name))
		}
	}
	for i := range h.final {
		h.final[i].max++
	}
	h.reloadFinal()
}

func (h *history) reloadFinal() {
	if !h.Reload(h.final.String()) {
		h.t.Fatalf("a policy that fits was refused: %s", h.Controller.Report().Reload.Error)
	}
}

func (h *history) everyJobCompletes() {
	h.Until("every job that fits is done", 12*time.Hour, func() bool {
		state := h.State()
		return state.Running == 0 && state.Pending == h.impossible
	})
	// Slurm fails a job whose named node is removed. The judge has seen to it
	// that scalerd knew of no such job when it began a shrink.
	if done := h.Count(sim.JobCompleted) + h.Count(sim.JobLost); done != h.submitted {
		h.t.Fatalf("%d jobs were submitted, and %d ended", h.submitted, done)
	}
}

// returnsToRest checks that an empty cluster comes down to min and base_max.
func (h *history) returnsToRest() {
	h.Note("the cluster is empty")
	h.Until("idle nodes are gone and the limits are back", 8*time.Hour, func() bool {
		state := h.State()
		return !slices.ContainsFunc(h.final, func(r groupRules) bool {
			g := state.Groups[r.Name]
			if r.Fixed {
				g.Limits = fleet.Limits{Floor: r.min, Ceiling: h.Plan(r.Name).Ceiling}
			}
			return g.Count(sim.Up, sim.Booting) != r.min || g.Updating || uncapped(g) != r.baseMax || !r.Fixed && len(g.Nodes) > g.Ceiling ||
				g.Limits != fleet.Limits{Floor: r.min, Ceiling: r.baseMax}
		})
	})
	h.Run(h.spec.SuspendTimeout + time.Minute)
	h.staysStill(20 * time.Minute)
}

func uncapped(g sim.GroupState) int {
	return len(slices.DeleteFunc(slices.Clone(g.Nodes), func(n sim.NodeState) bool { return n.Capped }))
}

// settlesUnderLoad queues jobs that outlast the test, often more than fit.
func (h *history) settlesUnderLoad() {
	h.Note("long jobs arrive")
	waiting := map[uint32]sim.Job{}
	for range h.between(1, 4) {
		job := h.job(oneOf(h.dice, h.groups...))
		job.Run, job.Begin, job.Named = 1000*time.Hour, 0, nil
		for _, id := range h.Queue(h.between(1, 6), job) {
			waiting[id] = job
		}
		h.runWithinMax(h.seconds(0, 200))
	}
	const quiet = longestIdle + longestShrink + longestRespect
	h.Until("scalerd stops acting", 4*time.Hour, func() bool {
		mark := len(h.Events)
		h.runWithinMax(quiet)
		return len(h.moves(mark)) == 0
	})
	for _, e := range h.Events {
		if e.Kind == sim.JobStarted {
			delete(waiting, e.Job)
		}
	}
	for id, job := range waiting {
		if room := h.room(job); room >= max(job.Nodes, 1) && h.spec.NodeLimit == 0 {
			h.t.Fatalf("job %d (%+v) waits, though the boundaries leave it %d empty nodes\n%s", id, job, room, h.Describe())
		}
	}
}

func (h *history) runWithinMax(d time.Duration) {
	for end := h.Now().Add(d); h.Now().Before(end); _ = h.Step() {
		state := h.State()
		for _, r := range h.final {
			if g := state.Groups[r.Name]; canFence(h.spec) && g.Count(sim.Up, sim.Booting) > r.max {
				h.t.Fatalf("group %s has more than its max of %d: %+v", r.Name, r.max, g)
			}
		}
	}
}

// room counts the nodes without a job that the boundaries allow, and that suit a job.
func (h *history) room(job sim.Job) (nodes int) {
	for _, r := range h.final {
		if job.CPUs <= r.CPUs && slices.Contains(r.Partitions, job.Partition) && (job.Feature == "" || job.Feature == r.Name) {
			taken := slices.DeleteFunc(h.Group(r.Name).Nodes, func(n sim.NodeState) bool { return n.Jobs == 0 && !n.Held })
			nodes += max(0, r.max-len(taken))
		}
	}
	return nodes
}

func (h *history) staysStill(d time.Duration) {
	mark := len(h.Events)
	h.Run(d)
	if moves := h.moves(mark); len(moves) > 0 {
		h.t.Fatalf("with nothing changing, scalerd still acts: %v", moves)
	}
}

// moves returns what scalerd has done since the given event. Where Slurm's own
// power saving keeps taking a floor's node, scalerd must keep waking it; and
// where fences are refused, it may keep asking.
func (h *history) moves(since int) []sim.Event {
	return slices.DeleteFunc(slices.Clone(h.Events[since:]), func(e sim.Event) bool {
		switch e.Kind {
		case sim.FenceAsked:
			return h.spec.NoReservations || e.Renewal
		case sim.CommandAsked:
			return e.Command == cluster.PowerUp && h.spec.SuspendTime > 0
		default:
			return e.Kind != sim.LiftAsked && e.Kind != sim.UpdateAsked
		}
	})
}
