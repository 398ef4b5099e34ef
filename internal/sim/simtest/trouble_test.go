package simtest_test

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

const (
	// callTimeout is how long a call to a controller that hangs takes to fail.
	callTimeout = 30 * time.Second
	// requestLife is how long AWS takes a signed request.
	requestLife = 5 * time.Minute
)

func refusal(fault fleet.Fault, text string, retryAfter time.Duration) sim.Fault {
	return sim.Fault{Err: &fleet.Error{Fault: fault, RetryAfter: retryAfter, Err: errors.New(text)}}
}

var (
	slurmCalls = []sim.Call{
		sim.ReadReservations, sim.ReadNodes, sim.ReadJobs, sim.CreateFence, sim.UpdateFence, sim.LiftFence, sim.CommandNodes, sim.ExpediteJobs,
	}
	cloudCalls = []sim.Call{sim.ReadCloud, sim.UpdateCloud, sim.AskAdvice, sim.ReadScaler, sim.UpdateScaler, sim.TerminateInstance}

	throttled   = refusal(fleet.Throttled, "rate exceeded", time.Minute)
	expired     = refusal(fleet.Denied, "the security token is expired", 0)
	serverError = sim.Fault{Err: errors.New("500 internal server error")}
	diskFull    = sim.Fault{Err: syscall.ENOSPC}
)

// spell is a time for which every call of some kinds meets a fault.
type spell struct {
	what  string
	calls []sim.Call
	fault sim.Fault
	takes time.Duration
	until time.Time
}

func (h *history) castSpell() {
	s := oneOf(h.dice,
		spell{what: "Slurm hangs", calls: slurmCalls, fault: sim.LostReply, takes: callTimeout},
		spell{what: "Slurm's output is cut short", calls: slurmCalls[1:3], fault: sim.Fault{Err: errors.New("cut short")}},
		spell{what: "the cloud throttles", calls: cloudCalls, fault: throttled},
		spell{what: "the cloud fails", calls: cloudCalls, fault: serverError},
		spell{what: "the credentials expire", calls: cloudCalls, fault: expired},
		spell{what: "advice is denied", calls: []sim.Call{sim.AskAdvice}, fault: expired},
		spell{what: "the disk is full", calls: []sim.Call{sim.SaveState}, fault: diskFull})
	s.until = h.Now().Add(h.seconds(30, 900))
	h.Note("%s until %s", s.what, s.until.Format(time.TimeOnly))
	h.spell = s
}

// interfere comes before each of scalerd's calls. The ones that write, which
// are few, get more than their share of trouble.
func (h *history) interfere(call sim.Call) sim.Fault {
	odds := 8
	switch call {
	case sim.ReadReservations, sim.ReadNodes, sim.ReadJobs, sim.ReadCloud, sim.ReadScaler, sim.SaveState, sim.AskAdvice:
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
	case h.Now().Before(h.spell.until) && slices.Contains(h.spell.calls, call):
		h.Advance(h.spell.takes)
		return h.spell.fault
	case (call == sim.UpdateCloud || call == sim.UpdateScaler || call == sim.TerminateInstance) && h.oneIn(4):
		h.inTheAir = h.Now().Add(requestLife)
		return oneOf(h.dice, throttled, serverError, sim.Fault{Err: sim.LostReply.Err, Late: h.seconds(1, int(requestLife.Seconds())-1)})
	case h.oneIn(odds):
		return oneOf(h.dice, sim.Unreachable, sim.LostReply)
	}
	return sim.Fault{}
}

// jumpClock sets the host's clock wrong, or right again. A daemon times its
// short waits on a clock that never jumps, which the simulator lacks, so none
// comes while a request or a node's removal may be awaited.
func (h *history) jumpClock() {
	state := h.State()
	for _, g := range state.Groups {
		if len(g.Nodes) > g.Ceiling && !g.Launched || g.Updating && h.spec.RemovalLag > 0 || h.Now().Before(h.inTheAir) {
			return
		}
	}
	if h.HostTime().Equal(h.Now()) {
		h.SetSkew(oneOf(h.dice, -time.Hour, -4*time.Minute, 30*time.Second, time.Hour, 3*time.Hour, 40*24*time.Hour))
	} else {
		h.SetSkew(0)
	}
}

// spoilState does to the files of a stopped scalerd what disks and people do.
func (h *history) spoilState() {
	if h.oneIn(5) {
		h.refusesNewerState()
		return
	}
	spoil := func(file []byte) []byte {
		return oneOf(h.dice, nil, []byte{}, file[:len(file)/2], make([]byte, len(file)))
	}
	both := h.oneIn(2)
	h.Note("the state is spoilt, with the previous one %t", both)
	h.SpoilState(func(f *sim.Files) {
		if f.Current = spoil(f.Current); both {
			f.Previous = spoil(f.Previous)
		}
	})
}

func (h *history) refusesNewerState() {
	const newer = `{"version":1000,"memory":{}}`
	var was []byte
	h.EditFiles(func(f *sim.Files) { was, f.Current = f.Current, []byte(newer) })
	_, err := control.New(h.t.Context(), h.Policy, h.Options(zap.NewNop()))
	h.EditFiles(func(f *sim.Files) {
		if err == nil || string(f.Current) != newer {
			h.t.Errorf("on a newer state, scalerd starts with %v and leaves %q", err, f.Current)
		}
		f.Current = was
	})
}
