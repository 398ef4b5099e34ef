package learn

import "slices"

// lesson is the group at one moment, and what came of it.
type lesson struct {
	shared [numShared]float32
	rows   []row // by depth

	at     float64
	stood  float32 // boots since the lesson before
	demand int
}

type row struct {
	own      [numOwn]float32
	outcome  outcome
	forecast outcome
}

// event is a job's arrival, or the start or end of the time for which it held
// nodes only because it had waited for them.
type event struct {
	at       float64
	job      *job
	level    float64 // that an arrival took demand to
	overstay float64 // the job's size as that time starts, and minus that as it ends
}

// journal lists events in the order of their times.
type journal []event

func (j *journal) add(e event) {
	at := len(*j)
	for at > 0 && (*j)[at-1].at > e.at {
		at--
	}
	*j = slices.Insert(*j, at, e)
}

func (j *journal) dropUntil(at float64) {
	for len(*j) > 0 && (*j)[0].at <= at {
		*j = (*j)[1:]
	}
}

// grade fills in what each depth would have gained. Short jobs that queued up
// behind a boot would have followed each other on the same spare, so they are
// counted as if each had started at once.
func (l *lesson) grade(events journal) {
	var overstay float64
	// peaks are the new highs of demand, and booted the highest that is a boot old.
	var peaks []mark
	peak, booted, h := 0, 0, 0
	for _, e := range events {
		for e.at-l.at > horizons[h]+slack {
			if h++; h == numHorizons {
				return
			}
		}
		if e.job.arrived <= l.at || e.job.size == 0 {
			continue
		}
		overstay += e.overstay
		depth := wholeNodes(e.level-overstay) - l.demand
		if e.overstay != 0 || depth <= 0 {
			continue
		}
		for len(peaks) > 0 && e.at-peaks[0].At > 1 {
			booted, peaks = peaks[0].Level, peaks[1:]
		}
		// Without spares, each job would boot its own nodes until the first were up.
		boots := max(min(e.job.size, float64(depth-booted)), float64(min(e.job.nodes(), depth-peak)), 0)
		if d := depthOf(depth); d < len(l.rows) {
			l.rows[d].outcome[jobsHead+h]++
			l.rows[d].outcome[bootsHead+h] += float32(boots) / float32(depths[d])
		}
		if depth > peak {
			peak, peaks = depth, append(peaks, mark{e.at, depth})
		}
	}
}
