package fleet

import (
	"errors"
	"fmt"
)

// Refuse returns an *Error.
func Refuse(fault Fault, format string, args ...any) error {
	return &Error{Fault: fault, Err: fmt.Errorf(format, args...)}
}

// FaultOf returns the kind of a refusal, or "" for any other error.
func FaultOf(err error) Fault {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Fault
	}
	return ""
}

// BeforeWrite marks any failure that came before a write as a refusal.
func BeforeWrite(err error) error {
	if FaultOf(err) != "" {
		return err
	}
	return &Error{Fault: Unsent, Err: err}
}

// Check refuses an update that the group, as just read, can't take. The title
// names the group in messages.
func (u Update) Check(g Group, title string) error {
	switch {
	case g.Err != nil:
		return BeforeWrite(g.Err)
	case g.Status == Updating:
		return Refuse(Conflict, "%s is being updated", title)
	case g.Status == Unavailable:
		return Refuse(Conflict, "%s is %s", title, g.Detail)
	case g.Limits != u.From && g.Limits != u.To:
		return Refuse(Changed, "%s now has min %d, max %d, not min %d, max %d", title, g.Floor, g.Ceiling, u.From.Floor, u.From.Ceiling)
	}
	return u.checkSize(g.Launches, title)
}

// checkSize refuses whatever would leave the service to choose an instance to end.
func (u Update) checkSize(l Launches, title string) error {
	switch r := u.Resize; {
	case r == nil && l.Size > u.To.Ceiling, r != nil && l.Size != r.From:
		return Refuse(Changed, "%s now has the size %d", title, l.Size)
	case r != nil && r.To < r.From && r.To < l.Live():
		return Refuse(Changed, "%s now has %d instances, more than the size %d", title, l.Live(), r.To)
	}
	return nil
}
