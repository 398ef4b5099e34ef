package pcstest

import (
	"io"
	"net/http"
	"slices"
	"time"
)

// Fault is trouble that the stand-in makes for some calls.
type Fault struct {
	Operation Operation
	Group     string // empty for any
	Times     int    // 0 for every call until the fault is cleared
	// CarryOut lets the call take effect all the same: only its reply is lost.
	CarryOut bool
	// Reply is what the caller gets. Without one the connection is dropped: at
	// once, or with Hang when the caller gives up.
	Reply *Exception
	Hang  bool
	// Nonsense answers with success and a web page, as a captive proxy does.
	Nonsense bool
}

// Exception is an error as a service sends it.
type Exception struct {
	Type              string `json:"__type"`
	Message           string `json:"message"`
	RetryAfterSeconds int    `json:"retryAfterSeconds,omitempty"`
}

// The types of exception.
const (
	AccessDenied   = "AccessDeniedException"
	Conflict       = "ConflictException"
	InternalServer = "InternalServerException"
	NotFound       = "ResourceNotFoundException"
	QuotaExceeded  = "ServiceQuotaExceededException"
	Throttling     = "ThrottlingException"
	Validation     = "ValidationException"
)

// httpStatus is 400 for every client error, as in the API reference.
func (e *Exception) httpStatus() int {
	if e.Type == InternalServer {
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// Inject adds a fault, and returns a function that clears it.
func (s *Server) Inject(f Fault) (clearFault func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == &f })
	}
}

// receive records a call that concerns no group, and returns its fault or nil.
func (s *Server) receive(op Operation) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := Call{At: time.Now(), Operation: op}
	s.calls = append(s.calls, call)
	return s.takeFault(call)
}

// misbehave answers a request as a fault says.
func (s *Server) misbehave(w http.ResponseWriter, r *http.Request, fault *Fault, refuse func(*Exception)) {
	switch {
	case fault.Reply != nil:
		refuse(fault.Reply)
	case fault.Nonsense:
		_, _ = io.WriteString(w, "<html><body>Sign in to continue</body></html>") // the caller may have gone
	case fault.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		fallthrough
	default:
		panic(http.ErrAbortHandler)
	}
}

// takeFault returns the first fault that applies to a call, or nil.
func (s *Server) takeFault(c Call) *Fault {
	for i, f := range s.faults {
		if f.Operation != c.Operation || (f.Group != "" && f.Group != c.Group) {
			continue
		}
		if f.Times--; f.Times == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return f
	}
	return nil
}
