package web

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"scalerd/internal/control"
	"scalerd/internal/policy"
)

// The history covers at least six hours.
const (
	sampleEvery = 15 * time.Second
	keptSamples = 1440
)

// History is the recent past of the page's charts. The zero value is empty.
type History struct {
	mu       sync.Mutex
	samples  []sample
	recorded time.Time // by the real clock, which a report's need not be
}

// A sample's keys are those of the report, so that the page draws both alike.
type sample struct {
	At     int64         `json:"at"` // Unix milliseconds
	Spend  float64       `json:"spend_per_hour,omitempty"`
	Month  float64       `json:"spend_this_month,omitempty"`
	Groups []groupSample `json:"groups"`
}

type groupSample struct {
	Name     string        `json:"name"`
	Busy     int           `json:"busy,omitempty"`
	Idle     int           `json:"idle,omitempty"`
	Booting  int           `json:"booting,omitempty"`
	Stopping int           `json:"stopping,omitempty"`
	Needed   int           `json:"needed,omitempty"`
	Known    bool          `json:"known,omitempty"`
	Floor    int           `json:"floor,omitempty"`
	Ceiling  int           `json:"ceiling,omitempty"`
	Health   policy.Health `json:"health"`
}

// Record is called after each cycle. A failed one leaves a gap.
func (h *History) Record(r *control.Report) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recorded = time.Now()
	if r.Cycle.Error != "" || r.At.IsZero() {
		return
	}
	now := r.At.UnixMilli()
	if past := h.upTo(now); past < len(h.samples) {
		h.samples = h.samples[:past] // the clock was set back
	}
	if n := len(h.samples); n > 0 && now-h.samples[n-1].At < sampleEvery.Milliseconds() {
		return
	}
	s := sample{At: now, Spend: r.Budget.Rate, Month: r.Budget.Month, Groups: make([]groupSample, len(r.Groups))}
	for i, g := range r.Groups {
		s.Groups[i] = groupSample{g.Name, g.Busy, g.Idle, g.Booting, g.Stopping, g.Needed, g.Known, g.Floor, g.Ceiling, g.Health}
	}
	h.samples = append(h.samples[max(0, len(h.samples)-keptSamples+1):], s)
}

// upTo counts the samples that are no later than a time.
func (h *History) upTo(at int64) int {
	n := len(h.samples)
	for n > 0 && h.samples[n-1].At > at {
		n--
	}
	return n
}

func (h *History) serve(w http.ResponseWriter, r *http.Request) {
	after, err := strconv.ParseInt("0"+r.FormValue("after"), 10, 64)
	if err != nil {
		http.Error(w, "after must be a time in Unix milliseconds", http.StatusBadRequest)
		return
	}
	var reply struct {
		Age     float64  `json:"seconds_since_cycle"`
		Samples []sample `json:"samples"`
	}
	h.mu.Lock()
	reply.Samples = append([]sample{}, h.samples[h.upTo(after):]...)
	if !h.recorded.IsZero() {
		reply.Age = time.Since(h.recorded).Seconds()
	}
	h.mu.Unlock()
	writeJSON(w, reply)
}
