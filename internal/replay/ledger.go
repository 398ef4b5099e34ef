package replay

// Result is what a replay cost, and how long its jobs waited.
type Result struct {
	Jobs int `json:"jobs"`
	// Unstarted jobs were still queued when the replay ended. Their waits count up to then.
	Unstarted int `json:"unstarted_jobs"`
	// Overhead is the billed time in which no job ran on the node.
	Overhead float64 `json:"overhead_node_hours"`
	Billed   float64 `json:"billed_node_hours"`
	Cost     float64 `json:"cost,omitempty"`
	// A boot wait runs from the moment that a job fits under the cap to its start.
	BootWait    float64 `json:"mean_boot_wait_seconds"`
	CPUBootWait float64 `json:"cpu_weighted_boot_wait_seconds"`
	Wait        float64 `json:"mean_wait_seconds"`

	Timeline []Period `json:"-"`
}

// Period is one of the equal stretches of a replay, with its mean numbers of nodes.
type Period struct {
	Working, Overhead float64
}

// periods is the most that a timeline has.
const periods = 240

// ledger adds up node time and waits.
type ledger struct {
	end              int64 // node time is counted up to here
	powered, working int   // nodes, now

	period              int64 // seconds
	billed, worked      []int64
	started             int
	cpus                float64
	wait, boot, cpuBoot float64
}

func newLedger(end int64) ledger {
	period := (end + periods - 1) / periods
	n := (end + period - 1) / period
	return ledger{end: end, period: period, billed: make([]int64, n), worked: make([]int64, n)}
}

func (l *ledger) charge(from, to int64) {
	for to = min(to, l.end); from < to; {
		i := from / l.period
		span := min(to, (i+1)*l.period) - from
		l.billed[i] += span * int64(l.powered)
		l.worked[i] += span * int64(l.working)
		from += span
	}
}

func (l *ledger) waited(cpus int, wait, bootWait int64) {
	l.cpus += float64(cpus)
	l.wait += float64(wait)
	l.boot += float64(bootWait)
	l.cpuBoot += float64(cpus) * float64(bootWait)
}

func (m *model) result() Result {
	l := &m.ledger
	for at, id := range m.queue {
		var bootWait int64
		if at < m.fitting {
			bootWait = m.now - m.jobs[id].fitted
		}
		l.waited(m.Trace.Jobs[id].CPUs, m.now-m.submitTime(id), bootWait)
	}
	jobs := float64(l.started + len(m.queue))
	r := Result{
		Jobs: len(m.jobs), Unstarted: len(m.jobs) - l.started,
		BootWait: l.boot / jobs, CPUBootWait: l.cpuBoot / l.cpus, Wait: l.wait / jobs,
	}
	var billed, overhead int64
	for i := range l.billed {
		span, unused := float64(min(l.period, l.end-int64(i)*l.period)), l.billed[i]-l.worked[i]
		r.Timeline = append(r.Timeline, Period{Working: float64(l.worked[i]) / span, Overhead: float64(unused) / span})
		billed, overhead = billed+l.billed[i], overhead+unused
	}
	r.Billed, r.Overhead = float64(billed)/3600, float64(overhead)/3600
	r.Cost = r.Billed * m.Price
	return r
}
