package web_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"scalerd/internal/control"
	"scalerd/internal/metrics"
	"scalerd/internal/policy"
	"scalerd/internal/web"
)

func TestScrapesShareOneGatheringUntilTheReportChangesOrASecondPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report, registry, gathered := &control.Report{}, prometheus.NewRegistry(), 0.0
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "gathered"}, func() float64 { gathered++; return gathered }))
		h := web.Handler(web.Source{Report: func() *control.Report { return report }, Metrics: registry})
		expect := func(when, want string) {
			t.Helper()
			for range 1000 {
				if got := request(h, "GET", "/metrics").Body.String(); !strings.HasSuffix(got, want) {
					t.Fatalf("%s: %q, want %q", when, got, want)
				}
			}
		}
		expect("at first", "gathered 1\n")
		report = &control.Report{}
		expect("after a cycle", "gathered 2\n")
		time.Sleep(time.Second)
		expect("a second later", "gathered 3\n")

		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil)
		r.Header.Set("Accept-Encoding", "gzip")
		h.ServeHTTP(w, r)
		unzipped, err := gzip.NewReader(w.Body)
		if err != nil || w.Header().Get("Content-Encoding") != "gzip" {
			t.Fatalf("asked for gzip: %v, %v", w.Header(), err)
		}
		if text, _ := io.ReadAll(unzipped); !strings.HasSuffix(string(text), "gathered 4\n") {
			t.Errorf("asked for gzip: %q", text)
		}
		expect("beside a zipped one", "gathered 3\n")
	})
}

// BenchmarkEndpoints has six hours of history. "first" is the scrape that follows a cycle.
func BenchmarkEndpoints(b *testing.B) {
	for _, groups := range []int{10, 100} {
		report, history, registry := &control.Report{}, &web.History{}, prometheus.NewRegistry()
		for g := range groups {
			report.Groups = append(report.Groups, policy.GroupPlan{Name: fmt.Sprint("g", g), Known: true, Busy: 150, Idle: g, Needed: 20, Ceiling: 204})
		}
		for report.At = time.Now().Add(-6 * time.Hour); time.Since(report.At) > 0; report.At = report.At.Add(15 * time.Second) {
			history.Record(report)
		}
		current := func() *control.Report { return report }
		if err := metrics.Register(registry, "test", current); err != nil {
			b.Fatal(err)
		}
		h := web.Handler(web.Source{Report: current, History: history, Metrics: registry})
		for _, path := range []string{"/metrics?first", "/metrics", "/api/v1/status", "/api/v1/history"} {
			b.Run(fmt.Sprintf("groups=%d%s", groups, path), func(b *testing.B) {
				for b.Loop() {
					if strings.HasSuffix(path, "first") {
						report = new(*report)
					}
					if w := request(h, "GET", path); w.Code != http.StatusOK {
						b.Fatal(w.Body)
					}
				}
			})
		}
	}
}
