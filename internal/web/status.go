package web

import (
	"encoding/json"
	"net/http"
	"sync"

	"scalerd/internal/control"
	"scalerd/internal/redact"
)

// status serves the report without the accounts and principals that clouds'
// errors name. It encodes each report once.
type status struct {
	report func() *control.Report

	mu      sync.Mutex
	encoded *control.Report
	body    []byte
}

func (s *status) serve(w http.ResponseWriter, _ *http.Request) {
	body, err := s.current()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // fails only when the client has left
}

func (s *status) current() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if report := s.report(); report != s.encoded {
		body, err := json.Marshal(report)
		if err != nil {
			return nil, err
		}
		s.encoded, s.body = report, append(redact.PublicJSON(body), '\n')
	}
	return s.body, nil
}
