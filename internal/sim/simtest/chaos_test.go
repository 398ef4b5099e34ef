package simtest_test

import (
	"errors"
	"fmt"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// chaos runs for a time in which anything may happen, between any two calls.
func (h *history) chaos(d time.Duration) {
	h.Between = h.interfere
	defer func() { h.Between = nil }()
	for end := h.Now().Add(d); h.Now().Before(end); _ = h.Step() {
		// Groups shrink only in a lull.
		if h.oneIn(40) {
			h.lull = !h.lull
		}
		h.disturb()
		switch {
		case h.Controller == nil && h.oneIn(20):
			h.Advance(h.seconds(60, 3*3600))
		case h.Controller == nil && h.oneIn(20):
			h.RestartDry()
			h.Run(time.Minute)
			h.Kill()
		case h.Controller == nil && h.oneIn(2):
			h.Restart()
		case h.oneIn(60):
			h.editPolicy()
		}
	}
}

func (h *history) editPolicy() {
	next := h.rules(h.groups)
	if len(next) > 1 && h.oneIn(3) {
		next = next[1:]
	}
	h.Reload(next.String())
}

// interfere comes before each of scalerd's calls. The ones that write, which
// are few, get more than their share of trouble.
func (h *history) interfere(call sim.Call) sim.Fault {
	odds := 8
	switch call {
	case sim.ReadReservations, sim.ReadNodes, sim.ReadJobs, sim.ReadCloud, sim.SaveState:
		odds = 150
	default:
	}
	if h.oneIn(odds) {
		h.submit(h.between(1, 3))
		h.Advance(h.seconds(0, 2))
	}
	if h.oneIn(20) {
		h.disturb()
		h.Advance(0)
	}
	if h.oneIn(3 * odds) {
		h.Kill()
	}
	switch {
	case !h.oneIn(odds):
		return sim.Fault{}
	case call == sim.UpdateCloud && h.oneIn(3):
		return sim.Fault{Err: &fleet.Error{Fault: fleet.Throttled, RetryAfter: time.Minute, Err: errors.New("rate exceeded")}}
	}
	return oneOf(h.dice, sim.Unreachable, sim.LostReply)
}

func (h *history) submit(jobs int) {
	job := h.job(oneOf(h.dice, h.groups...))
	for range jobs {
		if id, err := h.Submit(job); err == nil {
			h.Note("job %d is %+v", id, job)
			h.submitted++
		}
	}
}

// disturb may do one thing as a user or an administrator. Slurm or the cloud
// may refuse it, as when a node doesn't exist.
func (h *history) disturb() {
	if !h.lull && h.oneIn(12) {
		h.submit(h.between(1, 6))
	}
	if !h.oneIn(15) {
		return
	}
	g := oneOf(h.dice, h.groups...)
	node := h.node(g)
	did := func(what string, err error) {
		if err == nil {
			h.Note("an administrator %s", what)
		}
	}
	switch h.IntN(9) {
	case 0:
		did("drains "+node, h.Drain(node, "bad disk"))
	case 1:
		did("downs "+node, h.SetDown(node, "bad memory"))
	case 2, 3:
		did("resumes "+node, errors.Join(h.Resume(node), h.SetExempt(node, false)))
	case 4:
		did("exempts "+node, h.SetExempt(node, true))
	case 5:
		start := h.Now().Add(oneOf(h.dice, 0, h.seconds(1, 600)))
		r := sim.Reservation{Name: "course-" + node, Nodes: []string{node}, Start: start, End: start.Add(h.seconds(60, 900))}
		did(fmt.Sprintf("reserves %+v", r), h.Reserve(r))
	case 6:
		to := fleet.Limits{Ceiling: h.between(0, largestMax+1)}
		to.Floor = h.between(0, min(to.Ceiling, 2))
		did("changes the limits of "+g.Name, h.ChangeLimits(g.Name, to))
	case 7:
		did("dooms the next update of "+g.Name, h.DoomUpdate(g.Name, "internal error"))
	case 8:
		// Wider than any boundaries allow, so it must buy nothing.
		if _, err := h.Submit(sim.Job{Nodes: 100, Partition: g.Partitions[0], Run: time.Minute}); err == nil {
			h.impossible++
		}
	}
}
