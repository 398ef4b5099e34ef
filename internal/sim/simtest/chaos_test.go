package simtest_test

import (
	"errors"
	"fmt"
	"slices"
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
		case h.Controller == nil && h.oneIn(8):
			h.spoilState()
		case h.Controller == nil && h.oneIn(2):
			h.Restart()
		case h.oneIn(60):
			h.editPolicy()
		case h.oneIn(100):
			h.castSpell()
		case h.oneIn(200), !h.HostTime().Equal(h.Now()) && h.oneIn(20):
			h.jumpClock()
		case h.oneIn(300):
			h.RestartSlurm(h.seconds(10, 300))
		}
	}
}

func (h *history) editPolicy() {
	named := slices.Clone(h.groups)
	if len(named) > 1 && h.oneIn(3) {
		i := h.IntN(len(named))
		named = slices.Delete(named, i, i+1)
	}
	h.Reload(h.anyRules(h.spec, named).String())
}

func (h *history) submit(jobs int) {
	job := h.job(oneOf(h.dice, h.groups...))
	if r := h.reservation; h.Now().Before(r.End) && h.oneIn(4) {
		job = sim.Job{Run: job.Run, Reservation: r.Name, Partition: h.reservedPartition}
	}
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
	if !h.oneIn(10) {
		return
	}
	g := oneOf(h.dice, h.groups...)
	node := h.node(g)
	did := func(what string, err error) {
		if err == nil {
			h.Note("an administrator %s", what)
		}
	}
	switch h.IntN(15) {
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
		r.Maintenance = h.oneIn(3)
		did(fmt.Sprintf("reserves %+v", r), h.Reserve(r))
		h.reservation, h.reservedPartition = r, g.Partitions[0]
	case 6:
		to := fleet.Limits{Ceiling: max(0, h.between(-1, largestMax+1))}
		to.Floor = h.between(0, min(to.Ceiling, 2))
		did("changes the limits of "+g.Name, h.ChangeLimits(g.Name, to))
	case 7:
		did("dooms the next update of "+g.Name, h.DoomUpdate(g.Name, "internal error"))
	case 8:
		// Wider than any boundaries allow, so it must buy nothing.
		if _, err := h.Submit(sim.Job{Nodes: 100, Partition: g.Partitions[0], Run: time.Minute}); err == nil {
			h.impossible++
		}
	case 9:
		stalled := h.oneIn(2)
		did(fmt.Sprintf("finds the updates of %s stalled: %t", g.Name, stalled), h.StallUpdates(g.Name, stalled))
	case 10, 11:
		launches := oneOf(h.dice, sim.Launches{}, sim.Launches{}, sim.NoCapacity, sim.Launches{Hang: true},
			sim.Launches{Code: "VcpuLimitExceeded", Capacity: h.between(1, 3)})
		did(fmt.Sprintf("finds the launches of %s to be %+v", g.Name, launches), h.SetLaunches(g.Name, launches))
	case 12:
		did("sees "+node+" reclaimed", h.Reclaim(node))
	case 13:
		if g.Spot {
			price := g.Price * oneOf(h.dice, 0.5, 1, 2)
			did(fmt.Sprintf("sees %s cost %v", g.Name, price), h.SetPrice(g.Name, price))
		}
	case 14:
		did("leaves an instance of "+g.Name+" behind", h.Orphan(g.Name))
	}
}
