package web_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"

	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/web"
)

func handler(report *control.Report, stall error) http.Handler {
	return web.Handler(web.Source{
		Report:  func() *control.Report { return report },
		Metrics: prometheus.NewRegistry(),
		Alive:   func() error { return stall },
	})
}

func request(h http.Handler, method, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, path, nil))
	return w
}

func TestProbes(t *testing.T) {
	for _, c := range []struct {
		name           string
		cycle          control.CycleReport
		stall          error
		healthy, ready int
		says           string
	}{
		{"starting", control.CycleReport{}, nil, 200, 503, "first cycle"},
		{"working", control.CycleReport{Count: 1}, nil, 200, 200, "ok"},
		{"Slurm down", control.CycleReport{Count: 2, Error: "squeue timed out"}, nil, 200, 503, "squeue timed out"},
		{"stalled", control.CycleReport{Count: 2}, errors.New("no cycle for 1h"), 503, 503, "no cycle for 1h"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := handler(&control.Report{Cycle: c.cycle}, c.stall)
			if got := request(h, "GET", "/healthz").Code; got != c.healthy {
				t.Errorf("/healthz: %d, want %d", got, c.healthy)
			}
			if got := request(h, "GET", "/readyz"); got.Code != c.ready || !strings.Contains(got.Body.String(), c.says) {
				t.Errorf("/readyz: %d %q, want %d with %q", got.Code, got.Body, c.ready, c.says)
			}
		})
	}
}

func TestStatusIsTheReport(t *testing.T) {
	report := &control.Report{Plan: policy.Plan{Groups: []policy.GroupPlan{{Name: "spot", Needed: 3}}}}
	reply := request(handler(report, nil), "GET", "/api/v1/status")
	var got control.Report
	if err := json.Unmarshal(reply.Body.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Groups) != 1 || got.Groups[0].Needed != 3 || reply.Header().Get("Content-Type") != "application/json" {
		t.Errorf("got %v %s", reply.Header(), reply.Body)
	}
}

func TestEveryEndpointIsReadOnly(t *testing.T) {
	h := handler(&control.Report{}, nil)
	for _, path := range []string{"/", "/metrics", "/healthz", "/readyz", "/api/v1/status", "/api/v1/history", "/page/main.js"} {
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			if got := request(h, method, path).Code; got != http.StatusMethodNotAllowed {
				t.Errorf("%s %s: %d", method, path, got)
			}
		}
	}
}

func TestServeAsksForThePasswordAndStopsCleanly(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "web.yml")
	if err := os.WriteFile(file, []byte("basic_auth_users:\n  prom: "+string(hash)+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- web.Serve(ctx, listener, handler(&control.Report{}, nil), file, zap.NewNop()) }()

	for user, want := range map[string]int{"": 401, "prom:wrong@": 401, "prom:right@": 200} {
		reply, err := http.Get("http://" + user + listener.Addr().String() + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if reply.StatusCode != want {
			t.Errorf("as %q: %d, want %d", user, reply.StatusCode, want)
		}
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
