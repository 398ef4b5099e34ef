// Package learn chooses how many spare nodes a group should have, from the
// group's own history. It does no I/O and reads no clock. docs/learning.md
// explains the method.
package learn

import (
	"iter"
	"math"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// Reading is one cycle's view of a group.
type Reading struct {
	Now   time.Time
	Slurm *cluster.Snapshot
	Nodes nodeset.Set
	// Pending yields the jobs that wait for nothing but nodes such as the group's.
	// With Late, they stay pending while nodes boot for them.
	Pending    iter.Seq[*cluster.Job]
	Late       bool
	Floor, Max int
	Groups     int  // that learn, this one among them
	CannotWake bool // spares can only be kept

	Boot      time.Duration
	Interval  time.Duration // between cycles
	IdleAfter time.Duration // of the plain timeout that sets the allowance
	Overhead  float64       // the allowance, as a multiple of what that would spend
}

func (r *Reading) nodeCPUs() int {
	for node := range r.Nodes.All() {
		if shape := r.Slurm.Nodes[node].Shape; shape != nil {
			return max(shape.CPUs, 1)
		}
	}
	return 1
}

// Learner is one group's model. Its zero value is ready to observe.
type Learner struct {
	state state

	// The rest starts again after a restart.
	tracker tracker
	shadow  shadow
	journal journal
	lessons []*lesson // whose horizons are yet to pass, oldest first
	latest  *lesson
	spare   *lesson // one that is done with, for its memory
	deck    deck
	// The pupil is trained, and the network that forecasts is its steadier average.
	pupil network
	steps int

	room     int // nodes that the group may have beyond its demand
	price    float32
	logPrice float64
	shortFor float64 // seconds for which the group has had fewer spares than chosen
}

const (
	// lessonGap is the least time between two lessons, in boots.
	lessonGap = 1.0 / 16
	// suspendDelay is half the time between Slurm's looks for idle nodes.
	suspendDelay = 5 * time.Second
)

// Observe learns from a reading.
func (l *Learner) Observe(r Reading) {
	if !l.state.sound() {
		*l = Learner{state: newState(r.Now)}
	}
	t, h := &l.tracker, &l.state.History
	elapsed := r.Now.Sub(l.state.Seen).Seconds()
	if elapsed == 0 && l.latest != nil {
		return
	}
	// Nothing can be foreseen on a finer scale than the cycle's.
	boot := max(r.Boot, r.Interval, time.Second).Seconds()
	rules := terms{boot: r.Boot.Seconds(), timeout: (r.IdleAfter + suspendDelay).Seconds(), floor: r.Floor, most: r.Max}
	l.state.Seen = r.Now
	demandBefore := t.demand
	h.Clock += min(max(elapsed/boot, 0), longAgo)

	if l.latest == nil || elapsed < 0 || elapsed > max(boot, 60)+2*r.Interval.Seconds() {
		l.resume(&r, rules)
	} else {
		t.read(&r, elapsed)
		l.state.Account.settle(entry{
			elapsed: elapsed, spent: t.unused * elapsed, shadow: l.shadow.follow(t, rules),
			waits: float64(len(t.placed)) * boot, logPrice: l.logPrice, held: l.shortFor > boot,
		}, r.Overhead)
	}
	if room := max(r.Max-t.demand, 0); len(t.arrived)+len(t.ended) > 0 || room != l.room || l.stale() {
		l.room = room
		h.fade(demandBefore)
		l.recordJobs(boot, r.Now)
		l.study(deckRoom(r.Groups))
		l.forecast(boot, r.Now)
		l.logPrice = l.state.Account.logPrice(r.Overhead)
		l.price = float32(math.Exp(l.logPrice))
	}
	h.reach(t.demand)
	if l.shortFor += max(elapsed, 0); r.CannotWake || l.Choose(t.spares).Wake <= t.spares {
		l.shortFor = 0
	}
}

// resume starts from a reading that doesn't follow the last. What happened in
// between is unknown, so it is neither learned from nor charged.
func (l *Learner) resume(r *Reading, rules terms) {
	l.tracker = tracker{jobs: map[uint32]*job{}}
	l.tracker.read(r, 0)
	l.shadow.seed(&l.tracker, rules)
	l.tracker.arrived, l.pupil = nil, l.state.Network
	l.lessons, l.journal, l.latest, l.shortFor = nil, nil, nil, 0
}

// stale reports whether the forecast is due again. It ages quickly just after a
// job has come or gone, and slowly in a lull.
func (l *Learner) stale() bool {
	if l.latest == nil {
		return true
	}
	h := &l.state.History
	quiet := l.latest.at - max(h.All.Arrived, h.All.Ended)
	return h.Clock-l.latest.at >= min(max(quiet/4, lessonGap), max(quiet/16, 0.5), 2)-slack
}

func (l *Learner) recordJobs(boot float64, now time.Time) {
	t, h := &l.tracker, &l.state.History
	for _, j := range t.ended {
		h.end(j, boot)
		if due := j.arrived + j.ran/boot; j.arrived > 0 && h.Clock-due > 2*lessonGap {
			l.journal.add(event{at: due, job: j, overstay: j.size})
			l.journal.add(event{at: h.Clock, job: j, overstay: -j.size})
		}
	}
	level := float64(t.demand)
	for _, j := range t.arrived {
		if !j.brief {
			level -= j.size
		}
	}
	for _, j := range t.arrived {
		level += j.size
		j.arrived = h.Clock
		h.arrive(j, wholeNodes(level), now)
		l.journal.add(event{at: h.Clock, job: j, level: level})
	}
}

// study trains on the lessons whose horizons have passed, and a boot more, by
// when it is known which of their jobs were short.
func (l *Learner) study(room int) {
	for len(l.lessons) > 0 && l.state.History.Clock-l.lessons[0].at >= horizons[numHorizons-1]+1 {
		lesson := l.lessons[0]
		l.lessons, l.spare = l.lessons[1:], lesson
		l.journal.dropUntil(lesson.at)
		lesson.grade(l.journal)
		l.state.History.hit(lesson)
		for range l.deck.add(lesson, room) * draws {
			l.pupil.descend(&l.pupil, l.deck.draw(), learningRate, worstMiss)
			if l.steps++; l.steps%blendEvery == 0 {
				l.state.Network.blend(&l.pupil, blendShare)
			}
		}
	}
}

func (l *Learner) forecast(boot float64, now time.Time) {
	t, h, n := &l.tracker, &l.state.History, &l.state.Network
	next := l.spare
	if l.spare = nil; next == nil {
		next = &lesson{}
	}
	*next = lesson{rows: next.rows, at: h.Clock, stood: 1, demand: t.demand}
	h.describe(next, t, boot, l.room, now)
	common := n.common(&next.shared)
	var units hidden
	for d := range next.rows {
		next.rows[d].forecast = n.forward(&common, d, &next.rows[d].own, &units)
	}
	l.latest = next
	if waiting := len(l.lessons); waiting > 0 {
		next.stood = float32(h.Clock - l.lessons[waiting-1].at)
	}
	if next.stood >= lessonGap-slack {
		l.lessons = append(l.lessons, next)
	}
}

// Spend is what idle and booting nodes have cost over the last weeks, as a
// multiple of what the plain timeout would have spent. It is 0 until that is known.
func (l *Learner) Spend() float64 {
	if a := &l.state.Account; a.Shadow >= 1 {
		return a.Spent / a.Shadow
	}
	return 0
}
