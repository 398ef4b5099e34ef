package learn

import (
	"math"
	"time"
)

const (
	numShared = 30 // features of the group
	numOwn    = 24 // features of one depth
)

// describe fills in a lesson's features. They are logarithms of times in boots
// and of counts, scaled to about ±2, so that they mean the same at every site.
func (h *history) describe(l *lesson, t *tracker, boot float64, room int, now time.Time) {
	all := &h.All
	running := t.survey(boot)
	var day float32
	for _, jobs := range h.Hours {
		day += jobs
	}
	l.shared = [numShared]float32{
		h.age(all.Arrived), h.age(all.Ended), logAge(float64(all.Gap)), h.due(all),
		h.recency(all.Arrived), h.recency(all.Ended),
		h.rate(all, 0), h.rate(all, 1), h.rate(all, 2), h.rate(all, 3), h.rate(all, 4), logCount(all.Ends),
		logCount(h.LastArrival), logCount(h.LastEnd), logAge(float64(h.LastRun)), all.Run, h.Sharing,
		logCount(float32(t.demand)) - 1,
		h.Sharing * logCount(4*float32(max(float64(t.demand)-t.size, 0))),
		logCount(float32(t.waiting)), logCount(running.young), logCount(running.younger),
		log2((h.Hours[now.UTC().Hour()]+3)/(day/hoursPerDay+3)) / 2,
		flag(t.size == 0), flag(t.full), h.age(all.Burst), h.beat(all),
		signedLog(float32(t.demand) - h.Usual[0]), signedLog(float32(t.demand) - h.Usual[1]), h.Repeats,
	}

	var tops [numDepths + 1][2]float32
	for _, top := range h.Tops {
		if top.Level > t.demand {
			age := float32(h.Clock - top.At)
			d := depthOf(top.Level - t.demand)
			tops[d][0] += 1 / (1 + age*age)
			tops[d][1] += 1 / (1 + age*age/256)
		}
	}
	peak := len(h.Peaks) - 1
	reached := func(level int) float64 {
		for peak >= 0 && h.Peaks[peak].Level < level {
			peak--
		}
		if peak < 0 {
			return h.Clock - longAgo
		}
		return h.Peaks[peak].At
	}
	l.rows = l.rows[:0]
	for d := 0; d < numDepths && below(d) < room; d++ {
		s := &h.Sizes[d]
		entered, passed := reached(t.demand+below(d)+1), reached(t.demand+depths[d]+1)
		l.rows = append(l.rows, row{own: [numOwn]float32{
			logCount(float32(depths[d])) - 1, logCount(float32(min(depths[d], room) - below(d))),
			h.age(entered), h.age(passed), h.recency(entered) - h.recency(passed),
			h.age(s.Arrived), h.age(s.Ended), h.due(s),
			flag(s.Arrived == all.Arrived), flag(s.Ended == all.Ended),
			h.rate(s, 0), h.rate(s, 1), h.rate(s, 2), h.rate(s, 3), h.rate(s, 4), logCount(4 * s.Ends),
			logRate(h.Hits[d][0] + 0.1/(h.Watched[2]+1)), logRate(h.Hits[d][1] + 0.1/(h.Watched[4]+1)),
			logCount(8 * tops[d][0]), logCount(8 * tops[d][1]),
			h.beat(s), logCount(4 * running.jobs[d]), s.Run, flag(depthOf(int(h.Usual[1])-t.demand) >= d && int(h.Usual[1]) > t.demand),
		}})
	}
}

func (h *history) age(at float64) float32 { return logAge(h.Clock - at) }

// recency is 2 for what has just happened, and falls off within a boot or two.
func (h *history) recency(at float64) float32 { return float32(2 / (1 + 2*(h.Clock-at))) }

// due is near 2 when jobs that come at even gaps would bring one within a boot or two.
func (h *history) due(s *stream) float32 {
	early := s.Gap - float32(h.Clock-s.Arrived) - 1
	return flag(s.Gap > 1) * 2 / (1 + early*early)
}

// beat is the same for bursts, and is higher the steadier their period has been.
func (h *history) beat(s *stream) float32 {
	early := s.Period - float32(h.Clock-s.Burst) - 0.75
	return s.Steady * 4 / (1 + 2*early*early)
}

func signedLog(n float32) float32 { return logCount(max(n, 0)) - logCount(max(-n, 0)) }

func (h *history) rate(s *stream, span int) float32 {
	return logRate((s.Arrivals[span] + 0.1) / (h.Watched[span] + 1))
}

func logAge(boots float64) float32    { return log2(float32(min(boots, longAgo))+1.0/16)/4 - 0.75 }
func logCount(n float32) float32      { return log2(1+n) / 3 }
func logRate(perBoot float32) float32 { return log2(perBoot)/4 + 1.25 }

// log2 is within 0.09 of the logarithm of a positive number, and far quicker.
func log2(x float32) float32 { return float32(int32(math.Float32bits(x)))/(1<<23) - 127 } //nolint:gosec // the sign bit is clear

// exp2 is the inverse of log2.
func exp2(x float32) float32 { return math.Float32frombits(uint32((x + 127) * (1 << 23))) }
