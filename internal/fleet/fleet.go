// Package fleet is what scalerd needs from a service that holds node groups.
package fleet

import (
	"context"
	"time"
)

// Provider reads and changes the groups of one service.
type Provider interface {
	// Read returns the named groups. A group that can't be read carries its own
	// error and doesn't fail the others.
	Read(ctx context.Context, names []string) (Fleet, error)
	// Update reads the group again and, if its limits are still those of
	// u.From, starts the change. It doesn't wait for the change to end.
	Update(ctx context.Context, u Update) error
}

// Fleet is one read of a provider.
type Fleet struct {
	Groups map[string]Group
	// NodeLimit is the most that all ceilings may add up to, or 0 for no limit.
	// Unnamed is how much of it groups that weren't asked for have taken.
	NodeLimit int
	Unnamed   int
	// Uncounted is set while such a group has never been read, so that Unnamed
	// is too low and the service may refuse a raise that seems to fit.
	Uncounted error
	// Busy says why no update can start now, such as a change to the cluster or
	// to a group that wasn't asked for. It is empty if one can.
	Busy string
	// Parallel is set if each group has its own update slot. Otherwise the
	// service takes one update at a time between them all.
	Parallel bool
}

// Group is a node group as its service holds it.
type Group struct {
	// Err, if set, says that nothing else is known. A group that scalerd can't
	// scale safely has the fault Unsupported, with the fix.
	Err error
	Limits
	Status   Status
	Detail   string // the service's words on a Failed or Unavailable group
	Spot     bool
	Strategy string // Spot allocation strategy
	Range    Range
	// Vacant are the empty hosts above the floor, where the service removes none itself.
	Vacant []string
	// Warnings are what an administrator should mend, such as a rival scaling policy.
	Warnings []string
	Launches
}

// Limits are a group's floor and ceiling, in nodes.
type Limits struct {
	Floor   int `json:"floor"`
	Ceiling int `json:"ceiling"`
}

// Status says whether a group can take an update.
type Status string

// The statuses.
const (
	Ready       Status = "ready"
	Updating    Status = "updating"    // Limits are still the old ones
	Failed      Status = "failed"      // the last update failed; another may be tried
	Unavailable Status = "unavailable" // being created, deleted or suspended
)

// Update is one change to a group.
type Update struct {
	Group    string `json:"group"`
	From     Limits `json:"from"`
	To       Limits `json:"to"`
	Strategy string `json:"strategy,omitempty"` // empty leaves it alone
	Token    string `json:"token"`              // the same for every try of one change
	// Hosts, all of them Vacant, are to be deleted. Nothing else then changes.
	Hosts []string `json:"hosts,omitempty"`

	// Only a Launcher gets these. Without a Resize, the limits enclose its Size.
	Resize  *Resize `json:"resize,omitempty"`
	Protect bool    `json:"protect,omitempty"` // end what Launches.Exposed reports
}

// Fault is the kind of a provider's error.
type Fault string

// The faults. With any of them the service has certainly refused the call;
// after any other error an update may or may not have started.
const (
	Changed     Fault = "changed" // the group is no longer as Update.From says
	Conflict    Fault = "conflict"
	Throttled   Fault = "throttled"
	Quota       Fault = "quota"
	NotFound    Fault = "not-found"
	Denied      Fault = "denied"
	Invalid     Fault = "invalid"
	Unsupported Fault = "unsupported"
	Unsent      Fault = "unsent" // the read before the update failed
)

// Error is a refusal by a provider.
type Error struct {
	Fault      Fault
	RetryAfter time.Duration // 0 if the service named no time
	Err        error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
