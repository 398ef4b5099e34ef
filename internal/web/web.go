// Package web serves the page, metrics, health and status. It is read-only, and
// shows totals only: no user, account or job.
package web

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"scalerd/internal/control"
	"scalerd/internal/redact"
)

// contentPolicy lets the page load only its own files, and parse no text as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page
var files embed.FS

// Source is what the endpoints show.
type Source struct {
	Report  func() *control.Report
	History *History
	Metrics prometheus.Gatherer
	// Alive returns an error if cycles have stopped coming.
	Alive func() error
}

// Handler answers GET and HEAD on every endpoint, and refuses other methods.
func Handler(s Source) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", &replyCache{report: s.Report, render: promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})})
	mux.Handle("GET /healthz", probe(s.Alive))
	mux.Handle("GET /readyz", probe(s.ready))
	mux.HandleFunc("GET /api/v1/status", (&status{report: s.Report}).serve)
	mux.HandleFunc("GET /api/v1/history", s.History.serve)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "page/index.html") })
	mux.Handle("GET /page/{file}", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, redact.Printable(redact.Public(err.Error())), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func (s Source) ready() error {
	switch cycle := s.Report().Cycle; {
	case cycle.Error != "":
		return fmt.Errorf("the last cycle failed: %s", cycle.Error)
	case cycle.Count == 0:
		return errors.New("the first cycle has not ended")
	}
	return s.Alive()
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only when the client has left
}
