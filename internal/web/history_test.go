package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/web"
)

// recorder feeds a history with reports whose busy nodes are their time in seconds.
type recorder struct {
	web.History
	t *testing.T
}

func (r *recorder) cycle(second int, failure string) {
	r.Record(&control.Report{
		Plan:  policy.Plan{At: time.Unix(int64(second), 0), Groups: []policy.GroupPlan{{Name: "cpu", Busy: second}}},
		Cycle: control.CycleReport{Error: failure},
	})
}

func (r *recorder) handler() http.Handler {
	return web.Handler(web.Source{History: &r.History, Metrics: prometheus.NewRegistry()})
}

func (r *recorder) after(second int) (seconds []int) {
	var reply struct {
		Samples []struct{ Groups []policy.GroupPlan }
	}
	if err := json.Unmarshal(request(r.handler(), "GET", fmt.Sprint("/api/v1/history?after=", second*1000)).Body.Bytes(), &reply); err != nil {
		r.t.Fatal(err)
	}
	for _, s := range reply.Samples {
		seconds = append(seconds, s.Groups[0].Busy)
	}
	return seconds
}

func TestHistoryKeepsSixHoursAndNoMore(t *testing.T) {
	const day = 24 * 3600
	r := recorder{t: t}
	for second := 0; second <= day; second += 5 {
		r.cycle(second, "")
	}
	if all := r.after(0); len(all) != 1440 || all[0] != day-6*3600+15 {
		t.Errorf("%d samples, from second %d", len(all), all[0])
	}
	if got, want := r.after(day-30), []int{day - 15, day}; !slices.Equal(got, want) {
		t.Errorf("the latest are %v, want %v", got, want)
	}
}

func TestHistorySkipsFailedCyclesAndFollowsAClockThatIsSetBack(t *testing.T) {
	r := recorder{t: t}
	r.cycle(100, "")
	r.cycle(200, "squeue timed out")
	r.cycle(900, "")
	r.cycle(300, "")
	if got, want := r.after(0), []int{100, 300}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := request(r.handler(), "GET", "/api/v1/history?after=noon").Code; got != http.StatusBadRequest {
		t.Errorf("a bad time gets status %d", got)
	}
}
