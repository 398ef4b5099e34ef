package fleet

import (
	"context"
	"time"
)

// Launcher is a Provider whose groups grow when scalerd raises their Size, and
// shrink when it ends one chosen instance.
type Launcher interface {
	Provider
	// Terminate reads the group again and ends that instance and no other. Size
	// falls by one, unless it is at the floor, where the service replaces the
	// instance. An instance that is ending, or isn't the group's, is left alone
	// with no error, so the call can be repeated.
	Terminate(ctx context.Context, group, instance string) error
}

// Instance is one machine of a group, or the job that stands for one.
type Instance struct {
	ID       string // as given to "slurmd --instance-id", and to Terminate
	Address  string
	Launched time.Time // or when it was asked for; zero if unknown
	// Names are what its Slurm node, or the Kubernetes node under that, may be
	// called. Only the part before the first dot counts.
	Names  []string
	Ending bool // it is being terminated, and is no part of Size
}

// Launches is the part of a Group that only a Launcher fills.
type Launches struct {
	// Size is how many instances the service is trying to have.
	Size int
	// Lag is how long a launch may be missing from Size, where asking again would launch another.
	Lag time.Duration
	// Instances are all that exist, from the moment that they are asked for
	// until they have gone. A partial list must be an error instead.
	Instances []Instance
	// Failures are the latest launches that failed.
	Failures []LaunchFailure
	// Exposed says how the service could end a busy instance of its own accord,
	// if an update with Protect would stop that.
	Exposed string
}

// Live counts the instances that aren't ending.
func (l Launches) Live() (n int) {
	for i := range l.Instances {
		if !l.Instances[i].Ending {
			n++
		}
	}
	return n
}

// LaunchFailure is a launch that the service gave up. The same failure has the
// same time on every read.
type LaunchFailure struct {
	At    time.Time
	Cause string
}

// Resize sets the Size of a Launcher's group, to between the update's limits.
// It is refused as Changed unless Size is still From. To is below From only to
// call off launches, and is refused as Changed if more instances than To exist.
type Resize struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Range is the limits that a service takes for a group now. A zero is no bound.
type Range struct {
	Least Limits
	Most  int
	// Step is the nodes that a host carries. Limits are multiples of it.
	Step int
}

// Fit returns the nearest limits that the service takes, rounded up to whole hosts.
func (r Range) Fit(l Limits) Limits {
	fit := func(nodes, least int) int {
		step := max(r.Step, 1)
		if nodes = (max(nodes, least) + step - 1) / step * step; r.Most > 0 {
			return min(nodes, r.Most)
		}
		return nodes
	}
	floor := fit(l.Floor, r.Least.Floor)
	return Limits{Floor: floor, Ceiling: fit(l.Ceiling, max(r.Least.Ceiling, floor))}
}
