package simtest_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
	"scalerd/internal/sim/simtest"
)

var (
	seeds     = flag.Uint64("seeds", 1000, "how many random histories to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first history")
)

// batchSize keeps the tests that wait for their turn few, however many seeds there are.
const batchSize = 50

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

	blind                 bool // advice stays denied
	lull                  bool
	submitted, impossible int
}

// To run one history again: go test ./internal/sim/simtest -first-seed N -seeds 1
func TestRandomHistories(t *testing.T) {
	// The heap is tiny, and nearly all of it garbage.
	usual := debug.SetGCPercent(1000)
	t.Cleanup(func() { debug.SetGCPercent(usual) })
	for batch := *firstSeed; batch < *firstSeed+*seeds; batch += batchSize {
		t.Run(fmt.Sprint("from ", batch), func(t *testing.T) {
			t.Parallel()
			for seed := batch; seed < min(batch+batchSize, *firstSeed+*seeds); seed++ {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newHistory(t, seed).live() })
			}
		})
	}
}

func (h *history) live() {
	h.chaos(90 * time.Minute)
	h.calm()
	h.everyJobCompletes()
	if canFence(h.spec) {
		h.returnsToRest()
	}
	h.settlesUnderLoad()
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{t: t, dice: dice{rand.New(rand.NewPCG(seed, 0))}}
	if h.spec, h.groups = h.cluster(); seed%3 == 0 {
		h.launchSome(&h.spec, h.groups)
	}
	first := h.anyRules(h.spec, h.groups)
	h.final = h.roomyRules(h.spec, h.groups)
	t.Logf("cluster: %+v\nfirst policy: %s\nfinal policy: %s", h.spec, strings.Fields(first.String()), strings.Fields(h.final.String()))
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
	if h.oneIn(5) {
		h.denyAdvice()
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
	for i := range h.final.groups {
		h.final.groups[i].max++
	}
	h.reloadFinal()
}

// denyAdvice tests rule 9: all goes on, with the prices that the policy gives.
func (h *history) denyAdvice() {
	h.Note("advice is denied for good")
	h.blind = true
	for i := range h.final.groups {
		r := &h.final.groups[i]
		r.priced, r.others = true, strings.ReplaceAll(r.others, "max_spot_price_percent", "#")
	}
	h.Between = func(call sim.Call) (fault sim.Fault) {
		if call == sim.AskAdvice {
			fault = expired
		}
		return fault
	}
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
		return !slices.ContainsFunc(h.final.groups, func(r groupRules) bool {
			return !h.atRest(r, state.Groups[r.Name])
		})
	})
	if h.final.capped() {
		h.Until("the cluster is closed", time.Hour, h.Closed)
	}
	h.settles()
}

func (h *history) atRest(r groupRules, g sim.GroupState) bool {
	if r.Fixed {
		g.Limits = fleet.Limits{Floor: r.min, Ceiling: h.Plan(r.Name).Ceiling}
	}
	awake, kept := g.Count(sim.Up, sim.Booting), max(r.min, r.warm)
	if g.Updating || !r.Fixed && len(g.Nodes) > g.Ceiling || g.Floor != r.min && (g.Floor != kept || h.Plan(r.Name).PowerUp != policy.Ignored) {
		return false
	}
	if r.Launched && len(g.Nodes) != awake {
		return false
	}
	// Spares and base_max yield to a budget, and to a node that is left DOWN.
	if h.final.capped() || strings.Contains(r.others, "repair = false") && h.Plan(r.Name).Unavailable > 0 {
		return awake >= r.min && awake <= kept && g.Ceiling <= r.baseMax
	}
	return awake == kept && g.Ceiling == r.baseMax && (r.Launched || uncapped(g) == r.baseMax)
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
	h.settles()
	h.spendIsCounted()
	for _, e := range h.Events {
		if e.Kind == sim.JobStarted {
			delete(waiting, e.Job)
		}
	}
	for _, job := range waiting {
		if job.Nodes > 1 && h.final.capped() {
			return // the others may be held back for it
		}
	}
	for id, job := range waiting {
		if job.Nodes > 1 && h.final.pool != "" {
			continue // it gets all of its nodes from one group
		}
		if room := h.room(job); room >= max(job.Nodes, 1) && h.spec.NodeLimit == 0 && h.affords(job) {
			h.t.Fatalf("job %d (%+v) waits, though the boundaries leave it %d empty nodes\n%s", id, job, room, h.Describe())
		}
	}
}

func (h *history) runWithinMax(d time.Duration) {
	for end := h.Now().Add(d); h.Now().Before(end); _ = h.Step() {
		h.checkMax()
	}
}

func (h *history) checkMax() {
	state := h.State()
	for _, r := range h.final.groups {
		if g := state.Groups[r.Name]; canFence(h.spec) && g.Count(sim.Up, sim.Booting) > r.max {
			h.t.Fatalf("group %s has more than its max of %d: %+v", r.Name, r.max, g)
		}
	}
}

// room counts the nodes without a job that the boundaries allow, and that suit a job.
func (h *history) room(job sim.Job) (nodes int) {
	for _, r := range h.final.groups {
		if job.CPUs <= r.CPUs && slices.Contains(r.Partitions, job.Partition) && (job.Feature == "" || job.Feature == r.Name) {
			taken := slices.DeleteFunc(h.Group(r.Name).Nodes, func(n sim.NodeState) bool { return n.Jobs == 0 && !n.Held })
			nodes += max(0, r.max-len(taken))
		}
	}
	return nodes
}

// affords reports whether the caps would bear a job on any nodes, beside all that is powered.
func (h *history) affords(job sim.Job) bool {
	within := func(limit float64, each func(sim.Group) float64) bool {
		var used, dearest float64
		for _, g := range h.groups {
			free := func(n sim.NodeState) bool { return n.Power == sim.Off && !n.InFloor }
			used += each(g) * float64(len(slices.DeleteFunc(h.Group(g.Name).Nodes, free)))
			dearest = max(dearest, each(g))
		}
		return limit == 0 || used+dearest*float64(max(job.Nodes, 1)) <= limit
	}
	return within(h.final.PerHour, price) && within(float64(h.final.MaxVCPUs), vCPUs)
}

// settles waits out every timer without scalerd acting. What flaps never does.
func (h *history) settles() {
	const quiet = longestIdle + longestShrink + longestRespect
	last, seen := h.Now(), len(h.Events)
	h.Until("scalerd stops acting", 6*time.Hour, func() bool {
		h.checkMax()
		if len(h.moves(seen)) > 0 {
			last = h.Now()
		}
		seen = len(h.Events)
		return h.Now().Sub(last) >= quiet
	})
}

// spendIsCounted compares scalerd's estimate with the simulator's bill.
func (h *history) spendIsCounted() {
	if h.blind {
		return
	}
	gap := func() (gap, rate float64) {
		for _, g := range h.groups {
			gap += h.Group(g.Name).Spent
			rate += g.Price * largestMax
		}
		// Its cycle comes at the instant of that bill, and nothing fails any more.
		_ = h.Step()
		return gap - h.Controller.Report().Budget.Month, rate
	}
	before, rate := gap()
	h.Run(5 * time.Minute)
	if after, _ := gap(); math.Abs(after-before) > rate*h.final.interval.Hours() {
		h.t.Fatalf("in five minutes the estimate of spend has gone wrong by %g", after-before)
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
			return !slices.Contains([]sim.EventKind{sim.LiftAsked, sim.UpdateAsked, sim.ResizeAsked, sim.TerminateAsked}, e.Kind)
		}
	})
}
