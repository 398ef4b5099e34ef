package sim

import (
	"errors"
	"time"
)

// Call names something that scalerd asks of the cluster.
type Call string

// The calls. One read of Slurm is the first three, in this order.
const (
	ReadReservations  Call = "read reservations"
	ReadNodes         Call = "read nodes"
	ReadJobs          Call = "read jobs"
	CreateFence       Call = "create fence"
	UpdateFence       Call = "update fence"
	LiftFence         Call = "lift fence"
	CommandNodes      Call = "command nodes"
	ExpediteJobs      Call = "expedite jobs"
	ReadCloud         Call = "read cloud"
	UpdateCloud       Call = "update cloud"
	ReadScaler        Call = "read scaler"
	UpdateScaler      Call = "update scaler"
	TerminateInstance Call = "terminate instance"
	AskAdvice         Call = "ask advice"
	SetStateAside     Call = "set state aside"
	LoadState         Call = "load state"
	SaveState         Call = "save state"
)

// Fault is what goes wrong with a call. The zero value is nothing.
type Fault struct {
	Err error
	// Done means that the call takes effect, and only its reply is lost.
	Done bool
	// Late is how long an update is on its way before the cloud gets it all the same.
	Late time.Duration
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
	return c.serveLate(Event{Call: call}, func(late time.Duration) error {
		if late > 0 {
			return nil // only the cloud is far enough away for that
		}
		return do()
	})
}

// serveLate is serve for a call that may take effect some time after it has failed.
func (c *Cluster) serveLate(answer Event, do func(late time.Duration) error) error {
	call := answer.Call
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
		err = do(0)
	} else if fault.Done || fault.Late > 0 {
		_ = do(fault.Late) // the caller never hears the outcome
	}
	answer.Kind, answer.Err = Answered, err
	c.emit(answer)
	return err
}
