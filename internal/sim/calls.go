package sim

import (
	"errors"
	"io/fs"
	"slices"
)

// Call names something that scalerd asks of the cluster.
type Call string

// The calls. One read of Slurm is the first three, in this order.
const (
	ReadReservations Call = "read reservations"
	ReadNodes        Call = "read nodes"
	ReadJobs         Call = "read jobs"
	CreateFence      Call = "create fence"
	UpdateFence      Call = "update fence"
	LiftFence        Call = "lift fence"
	CommandNodes     Call = "command nodes"
	ExpediteJobs     Call = "expedite jobs"
	ReadCloud        Call = "read cloud"
	UpdateCloud      Call = "update cloud"
	LoadState        Call = "load state"
	SaveState        Call = "save state"
)

// Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	Err error
	// Done means that the call takes effect, and only its reply is lost.
	Done bool
}

// Faults that any call can meet.
var (
	Unreachable = Fault{Err: errors.New("connection refused")}
	LostReply   = Fault{Err: errors.New("timed out waiting for the reply"), Done: true}
)

// FailNext queues a fault for the next call of one kind.
func (c *Cluster) FailNext(call Call, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[call] = append(c.faults[call], fault)
}

// Intercept sets a function that runs before each call and may fail it. It may
// use the cluster, to make something happen between two calls.
func (c *Cluster) Intercept(before func(Call) Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = before
}

// serve carries out one call, under the lock, unless a fault stops it.
func (c *Cluster) serve(call Call, do func() error) error {
	c.mu.Lock()
	before := c.intercept
	c.mu.Unlock()
	var fault Fault
	if before != nil {
		fault = before(call)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if queued := c.faults[call]; fault.Err == nil && len(queued) > 0 {
		fault, c.faults[call] = queued[0], queued[1:]
	}
	err := fault.Err
	if err == nil {
		err = do()
	} else if fault.Done {
		_ = do() // the caller never hears the outcome
	}
	c.emit(Event{Kind: Answered, Call: call, Err: err})
	return err
}

// Store is a state file in memory.
type Store struct{ c *Cluster }

// Store returns the cluster's one state file.
func (c *Cluster) Store() Store { return Store{c} }

// Load returns what was last saved, or fs.ErrNotExist.
func (s Store) Load() (state []byte, err error) {
	err = s.c.serve(LoadState, func() error {
		if state = slices.Clone(s.c.saved); state == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return state, nil
}

// Save replaces the state.
func (s Store) Save(state []byte) error {
	return s.c.serve(SaveState, func() error {
		s.c.saved = slices.Clone(state)
		return nil
	})
}
