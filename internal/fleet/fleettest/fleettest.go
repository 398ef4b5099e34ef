// Package fleettest drives one group of a provider from a test.
package fleettest

import (
	"cmp"
	"crypto/rand"
	"testing"
	"time"

	"scalerd/internal/fleet"
)

// Driver reads and changes one group.
type Driver struct {
	*testing.T
	Provider fleet.Provider
	Group    string
}

// Must ends the test on an error.
func (d Driver) Must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// Refused fails the test unless the error is a refusal of that kind.
func (d Driver) Refused(err error, want fleet.Fault) {
	d.Helper()
	if fleet.FaultOf(err) != want {
		d.Errorf("got %q (%v), want %q", fleet.FaultOf(err), err, want)
	}
}

// Try reads the group. Its Err also tells of a read that failed as a whole.
func (d Driver) Try() fleet.Group {
	f, err := d.Provider.Read(d.Context(), []string{d.Group})
	g := f.Groups[d.Group]
	g.Err = cmp.Or(err, g.Err)
	return g
}

// Read returns the group, which must be readable.
func (d Driver) Read() fleet.Group {
	d.Helper()
	g := d.Try()
	d.Must(g.Err)
	return g
}

// Await reads the group until it meets a condition.
func (d Driver) Await(condition func(fleet.Group) bool) fleet.Group {
	d.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if g := d.Read(); condition(g) {
			return g
		} else if time.Now().After(deadline) {
			d.Fatalf("the group stays at %+v", g)
		}
	}
}

// Change is the update from the group as it is now to these limits and, if it
// is a Launcher's, to this size.
func (d Driver) Change(to fleet.Limits, size int) fleet.Update {
	d.Helper()
	g := d.Read()
	u := fleet.Update{Group: d.Group, From: g.Limits, To: to, Token: rand.Text()}
	if _, launches := d.Provider.(fleet.Launcher); launches && size != g.Size {
		u.Resize = &fleet.Resize{From: g.Size, To: size}
	}
	return u
}

// Send sends an update.
func (d Driver) Send(u fleet.Update) error { return d.Provider.Update(d.Context(), u) }

// Set sends a Change, and waits until the group is ready with it.
func (d Driver) Set(to fleet.Limits, size int) fleet.Group {
	d.Helper()
	u := d.Change(to, size)
	d.Must(d.Send(u))
	return d.Await(func(g fleet.Group) bool {
		return g.Status == fleet.Ready && g.Limits == to && (u.Resize == nil || g.Size == size && g.Live() == size)
	})
}

// Terminate ends an instance of a Launcher's group.
func (d Driver) Terminate(instance string) error {
	return d.Provider.(fleet.Launcher).Terminate(d.Context(), d.Group, instance)
}
