//go:build e2e

package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/prometheus/client_golang/prometheus"

	"scalerd/e2e/rig"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/web"
)

func TestTheDemoIsDrawnLiveUntilItEnds(t *testing.T) {
	url, stop := rig.Demo(t)
	b := open(t, url)
	b.shows("#pulse", "Live")
	b.shows(".decisions", "raise ceiling")
	b.await(`[...document.querySelectorAll(".chart .area.busy")].some(area => area.getBBox().height > 0)`)
	b.fitsEveryScreen("demo")
	b.quiet()

	stop()
	b.shows("#banners", "scalerd doesn't answer. The figures are from")
	b.await(`document.querySelector(".old .chart") && document.title.startsWith("No answer")`)
}

// staged is the real handler, over reports that a test makes up. It stands
// under a prefix, as behind a proxy.
type staged struct {
	report  atomic.Pointer[control.Report]
	history web.History
	stalled atomic.Bool
}

func (s *staged) publish(r *control.Report) {
	s.report.Store(r)
	s.history.Record(r)
}

func (s *staged) open(t *testing.T) *browser {
	handler := web.Handler(web.Source{Report: s.report.Load, History: &s.history, Metrics: prometheus.NewRegistry()})
	server := httptest.NewServer(http.StripPrefix("/scalerd", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.stalled.Load() && r.URL.Path == "/api/v1/history" {
			fmt.Fprint(w, `{"seconds_since_cycle": 600, "samples": []}`)
			return
		}
		handler.ServeHTTP(w, r)
	})))
	t.Cleanup(server.Close)
	return open(t, server.URL+"/scalerd/")
}

func reportAt(minute int, groups ...policy.GroupPlan) *control.Report {
	at := time.Date(2027, 1, 4, 12, minute, 0, 0, time.UTC)
	return &control.Report{
		Plan:   policy.Plan{At: at, Groups: groups, Notices: []policy.Notice{}, Unhelped: []policy.Unhelped{}},
		Cycle:  control.CycleReport{Count: 1, LastSuccess: at},
		Reload: control.ReloadReport{LastSuccess: at},
	}
}

func cpu(busy int) policy.GroupPlan {
	return policy.GroupPlan{Name: "cpu", Provider: "pcs", Mode: "on", Health: policy.Healthy, Max: 20, Known: true, Ceiling: 20, Busy: busy}
}

func TestTheChartIsFullOnLoadAndToScale(t *testing.T) {
	var s staged
	for minute := range 61 {
		s.publish(reportAt(minute, cpu(map[bool]int{true: 10, false: 3}[minute < 30])))
	}
	b := s.open(t)
	const busy = `document.querySelector(".chart .area.busy")?.getBBox()`
	height := func(nodes int) string {
		return fmt.Sprintf(`Math.abs(%s?.height / (100 - document.querySelector(".line.ceiling")?.getBBox().y) - %d / 20) < 0.01`, busy, nodes)
	}
	b.await(busy + "?.width > 99 && " + height(10))
	b.shows(".legend .busy", "3")

	frame := evaluate[struct{ X, Y, Width float64 }](b, `document.querySelector(".chart").getBoundingClientRect().toJSON()`)
	b.do(chromedp.MouseEvent("mouseMoved", frame.X+frame.Width/4, frame.Y+20))
	b.shows(".legend .busy", "10")
	b.shows(".group .pill", "at 12:15")

	evaluate[bool](b, `document.querySelector("#range [value='15']").click() ?? true`)
	b.await(height(3))
	b.quiet()
}

func TestTroubleIsToldAndItsTextStaysText(t *testing.T) {
	var s staged
	s.publish(&control.Report{})
	b := s.open(t)
	b.shows("#pulse", "Starting")

	hostile := `<img src=x onerror="document.title='run'"></pre><script>document.title='run'</script>` + strings.Repeat("W", 90)
	group := cpu(4)
	group.Name, group.Pool, group.Window, group.Strategy = hostile, hostile, hostile, hostile
	group.Spot, group.SpotPercent, group.Health, group.Needed = true, 41, policy.BackingOff, 100000
	group.Holds, group.Update = []policy.Hold{{Limit: policy.LimitBackoff, Reason: hostile}}, &policy.Flight{Reason: hostile, Began: time.Now()}
	r := reportAt(0, group)
	r.Budget = policy.BudgetPlan{PerHour: 40, Rate: 10, PerMonth: 1000, Month: 950}
	r.Notices = []policy.Notice{{Group: hostile, Topic: policy.TopicCloud, Text: hostile}}
	r.Unhelped = []policy.Unhelped{{Jobs: 2, Reason: hostile}}
	r.Decisions = []control.Decision{{At: r.At, Group: hostile, Kind: policy.Fence, Reason: hostile, Error: hostile}}
	r.Reload.Error = hostile
	s.publish(r)
	for _, selector := range []string{".group h2", ".tags", ".facts", ".remark.warn", ".remark.info", ".notices", ".waiting", ".decisions", ".banner.warn"} {
		b.shows(selector, hostile)
	}
	b.shows(".group", "Launches fail")
	b.shows(".facts", "41% of On-Demand")
	b.shows(".tile", "950.00 of 1,000")
	b.await(`document.querySelector(".meter.warn [width='95%']") && !document.querySelector("main img, body script") && document.title == "scalerd"`)

	s.stalled.Store(true)
	b.shows("#banners", "Cycles have stopped coming. The figures are from 2027-01-04 12:00:00 UTC.")
	failing := *r
	failing.Cycle.Error = hostile
	s.publish(&failing)
	b.shows(".banner.bad", hostile)
	b.fitsEveryScreen("trouble")

	s.stalled.Store(false)
	s.publish(reportAt(1, cpu(1)))
	b.await(`!document.querySelector(".banner, .old, .notices")`)
	b.quiet()
	if evaluate[bool](b, `(() => { try { document.body.innerHTML = "<p>"; return true } catch { return false } })()`) {
		t.Error("the content policy lets text be parsed as markup")
	}
}
