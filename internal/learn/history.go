package learn

import (
	"math"
	"slices"
	"time"
)

// depths are the numbers of spares that the learner chooses between. A job
// belongs to the least depth that would have let it start at once.
var depths = [...]int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024}

const numDepths = len(depths)

func depthOf(nodes int) int {
	d, _ := slices.BinarySearch(depths[:], nodes)
	return d
}

// below is the depth before the given one.
func below(d int) int {
	if d == 0 {
		return 0
	}
	return depths[d-1]
}

// The spans, in boots, over which rates are averaged.
var spans = [...]float64{0.4, 3, 25, 250, 3000}

const (
	numSpans    = len(spans)
	longAgo     = 4096 // boots; anything older looks the same
	mostMarks   = 48
	hoursPerDay = 24
)

// history sums up a group's past. Its times are in boots on its own clock,
// which a jump of the system's doesn't move.
type history struct {
	Clock float64 `json:"clock"`
	// Faded is when the counts were last faded.
	Faded float64 `json:"faded"`
	// Watched is the time that each span has covered.
	Watched [numSpans]float32     `json:"watched"`
	All     stream                `json:"all"`
	Sizes   [numDepths]stream     `json:"sizes"`
	Hits    [numDepths][2]float32 `json:"hits"` // jobs per boot at each depth, over two spans
	Hours   [hoursPerDay]float32  `json:"hours"`
	// Peaks are the levels that demand has fallen from, highest and oldest first.
	Peaks []mark `json:"peaks"`
	// Tops are the levels to which the latest jobs took demand.
	Tops []mark `json:"tops"`

	LastArrival float32    `json:"last_arrival"` // size
	LastEnd     float32    `json:"last_end"`     // size
	LastRun     float32    `json:"last_run"`
	Repeats     float32    `json:"repeats"` // part of the latest jobs that were as wide as the one before
	Usual       [2]float32 `json:"usual"`   // demand, over two spans
	Sharing     float32    `json:"sharing"` // part of the latest jobs that can share a node
}

// stream sums up the jobs of one size, or all of them.
type stream struct {
	Arrived  float64           `json:"arrived"`
	Ended    float64           `json:"ended"`
	Gap      float32           `json:"gap"` // between the last two arrivals
	Arrivals [numSpans]float32 `json:"arrivals"`
	// Burst is the last arrival after a lull, and Period the time from the one
	// before. Steady is how often one period has been like the last.
	Burst  float64 `json:"burst"`
	Period float32 `json:"period"`
	Steady float32 `json:"steady"`
	Run    float32 `json:"run"` // a mean of the logarithms of run times
	Ends   float32 `json:"ends"`
}

type mark struct {
	At    float64 `json:"at"`
	Level int     `json:"level"`
}

func (h *history) arrive(j *job, level int, now time.Time) {
	for _, s := range h.streams(j) {
		if h.Clock-s.Arrived > 0.75 {
			period := float32(h.Clock - s.Burst)
			s.Steady += (flag(max(period-s.Period, s.Period-period) < 0.3) - s.Steady) / 4
			s.Burst, s.Period = h.Clock, period
		}
		if s.Arrived < h.Clock {
			s.Gap, s.Arrived = float32(h.Clock-s.Arrived), h.Clock
		}
		for i := range s.Arrivals {
			s.Arrivals[i]++
		}
	}
	if h.All.Arrivals[0] < 3 { // a burst counts for little
		h.Hours[now.UTC().Hour()]++
	}
	h.Repeats += (flag(h.LastArrival == float32(j.size)) - h.Repeats) / 8
	h.LastArrival = float32(j.size)
	h.Sharing += (flag(j.size < 1) - h.Sharing) / 8
	h.Tops = appendMark(h.Tops, mark{h.Clock, level})
	h.reach(level)
}

func (h *history) end(j *job, boot float64) {
	for _, s := range h.streams(j) {
		s.Ended = h.Clock
		s.Ends++
		s.Run += (logAge(j.ran/boot) - s.Run) / 8
	}
	h.LastEnd, h.LastRun = float32(j.size), float32(j.ran/boot)
}

func (h *history) streams(j *job) [2]*stream {
	return [2]*stream{&h.All, &h.Sizes[j.sizeClass()]}
}

// reach records that demand is at a level now.
func (h *history) reach(level int) {
	n := len(h.Peaks)
	for n > 0 && h.Peaks[n-1].Level <= level {
		n--
	}
	h.Peaks = appendMark(h.Peaks[:n], mark{h.Clock, level})
}

func appendMark(marks []mark, m mark) []mark {
	if len(marks) >= mostMarks {
		marks = slices.Delete(marks, 0, len(marks)-mostMarks+1)
	}
	return append(marks, m)
}

// fade brings the counts up to the clock, given the demand since the last time.
func (h *history) fade(demand int) {
	elapsed := h.Clock - h.Faded
	h.Faded = h.Clock
	var kept [numSpans]float32
	for i, span := range spans {
		k := math.Exp(-elapsed / span)
		kept[i] = float32(k)
		h.Watched[i] = h.Watched[i]*kept[i] + float32(span*(1-k))
	}
	for i, usual := range h.Usual {
		h.Usual[i] = faded(usual, kept[1+i]) + float32(demand)*(1-kept[1+i])
	}
	h.All.fade(&kept)
	for d := range h.Sizes {
		h.Sizes[d].fade(&kept)
	}
	for i := range h.Hours {
		h.Hours[i] = faded(h.Hours[i], kept[numSpans-1])
	}
}

func (s *stream) fade(kept *[numSpans]float32) {
	for i := range s.Arrivals {
		s.Arrivals[i] = faded(s.Arrivals[i], kept[i])
	}
	s.Ends = faded(s.Ends, kept[1])
}

// faded rounds to zero before a count gets denormal, which is slow.
func faded(count, kept float32) float32 {
	if count < 1e-7 {
		return 0
	}
	return count * kept
}

// hit averages in the jobs that each depth would have served in one boot.
func (h *history) hit(l *lesson) {
	for i := range 2 {
		step := min(l.stood/max(h.Watched[2+2*i], l.stood), 1)
		for d := range l.rows {
			served := l.rows[d].outcome[jobsHead] + l.rows[d].outcome[jobsHead+1]
			h.Hits[d][i] = faded(h.Hits[d][i], 1-step) + step*served
		}
	}
}

func flag(b bool) float32 {
	if b {
		return 1
	}
	return 0
}
