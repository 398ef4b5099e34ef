// Package standin is what the loopback stand-ins for cloud services share: a
// record of calls, injected trouble, changes that take time, and the settings
// that point an unmodified SDK at them.
package standin

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Trouble is what a stand-in does to a call in place of a proper answer.
type Trouble int

// The troubles.
const (
	None Trouble = iota
	Denied
	Throttled
	LostReply // the call takes effect, and the connection drops
	Nonsense  // success with a web page, as a captive proxy sends
)

// Desk takes a stand-in's calls. Its lock guards the stand-in's state too.
type Desk struct {
	sync.Mutex
	T testing.TB

	takes    time.Duration
	actions  []string
	troubles map[string]Trouble
	gate     chan struct{}
	closed   chan struct{}
	changes  sync.WaitGroup
}

// NewDesk returns a desk whose changes each take at least so long.
func NewDesk(t testing.TB, takes time.Duration) *Desk {
	d := &Desk{T: t, takes: takes, troubles: map[string]Trouble{}, gate: make(chan struct{}), closed: make(chan struct{})}
	close(d.gate)
	t.Cleanup(func() {
		d.Lock()
		close(d.closed)
		d.Unlock()
		d.changes.Wait()
	})
	return d
}

// Receive records a call by the permission that it needs. The lock is held.
func (d *Desk) Receive(action string) Trouble {
	d.actions = append(d.actions, action)
	return d.troubles[action]
}

// Actions returns the permission that each call so far needed, oldest first.
func (d *Desk) Actions() []string {
	d.Lock()
	defer d.Unlock()
	return slices.Clone(d.actions)
}

// Inject troubles every call that needs a permission, until it is cleared.
func (d *Desk) Inject(action string, trouble Trouble) (clearTrouble func()) {
	d.Lock()
	defer d.Unlock()
	d.troubles[action] = trouble
	return func() { d.Inject(action, None) }
}

// Hold keeps the changes that start from now on from ending until release is called.
func (d *Desk) Hold() (release func()) {
	d.Lock()
	defer d.Unlock()
	gate := make(chan struct{})
	d.gate = gate
	return sync.OnceFunc(func() { close(gate) })
}

// Later makes a change in its time, under the lock. The lock is held.
func (d *Desk) Later(change func()) {
	select {
	case <-d.closed:
		return
	default:
	}
	gate := d.gate
	d.changes.Go(func() {
		select {
		case <-time.After(d.takes):
		case <-d.closed:
			return
		}
		select {
		case <-gate:
			d.Lock()
			defer d.Unlock()
			change()
		case <-d.closed:
		}
	})
}

// Reply is an answer in JSON.
type Reply struct {
	Status int
	Body   any
	// ErrorType names an error to an AWS SDK.
	ErrorType string
}

// OK is a success.
func OK(body any) Reply { return Reply{Status: http.StatusOK, Body: body} }

// Handle serves one call of a JSON service, under the lock. A field that In
// lacks fails the test: a stand-in lists only what is safe to send.
func Handle[In any](d *Desk, action string, refuse func(Trouble) Reply, answer func(*http.Request, In) Reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the caller has gone
		}
		var in In
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && len(body) > 0 {
			d.T.Errorf("%s carries %s: %v", action, body, err)
		}
		d.Lock()
		defer d.Unlock()
		var reply Reply
		switch trouble := d.Receive(action); trouble {
		case None:
			reply = answer(r, in)
		case LostReply:
			answer(r, in)
			panic(http.ErrAbortHandler)
		case Nonsense:
			_, _ = io.WriteString(w, "<html><body>Sign in to continue</body></html>") // the caller may have gone
			return
		default:
			reply = refuse(trouble)
		}
		if reply.ErrorType != "" {
			w.Header().Set("X-Amzn-Errortype", reply.ErrorType)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(reply.Body) // the caller may have gone
	}
}

// Page cuts a listing into pages of two, so that every caller has to follow tokens.
func Page[T any](all []T, token string) (page []T, next string) {
	const size = 2
	from, _ := strconv.Atoi(token)
	from = min(from, len(all))
	to := min(from+size, len(all))
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return append([]T{}, all[from:to]...), next
}
