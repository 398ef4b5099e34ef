package fleet

import (
	"context"
	"time"
)

// Adviser is a Provider that also knows prices and instances. Scaling goes on
// without them, so it is asked apart from Read, and seldom.
type Adviser interface {
	// Advise returns what it could learn of each named group.
	Advise(ctx context.Context, names []string) map[string]Advice
}

// Advice is what a cloud knows of a group besides its limits. A zero is unknown.
type Advice struct {
	// Price is per node-hour at the group's purchase option, for its dearest
	// instance type and zone.
	Price float64
	// SpotPercent is a Spot group's price as a share of On-Demand.
	SpotPercent float64
	VCPUs       int // of one node

	// Instances are those that were pending or running at InstancesAt.
	Instances   []Instance
	InstancesAt time.Time
	// Interruptions are the times at which Spot instances were lately reclaimed.
	Interruptions []time.Time

	// Problems say what could not be learned, and what is off for want of it.
	Problems []string
}
