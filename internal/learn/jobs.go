package learn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// job is what snapshots have shown of one job. Times are on the tracker's clock.
type job struct {
	id    uint32
	size  float64 // in nodes, a fraction if it can share one; 0 if it is another group's
	class int     // the depth that its size belongs to
	node  int     // one of its nodes
	phase phase
	brief bool // no reading showed it
	// It could have run from eligible, began to at started, and ran for ran.
	eligible, started, ran float64

	arrived float64 // on the history's clock

	position, cycle int // where and when it was last listed
	placement
}

type phase uint8

const (
	unseen phase = iota
	queued       // it waits for nodes that are being woken, and holds none
	bound        // it holds nodes, and waits for them to boot
	running
	ended
)

func (j *job) nodes() int { return wholeNodes(j.size) }

func (j *job) sizeClass() int { return min(depthOf(j.nodes()), numDepths-1) }

func wholeNodes(size float64) int { return int(math.Ceil(size - slack)) }

// tracker turns successive snapshots into arrivals and ends.
type tracker struct {
	jobs        map[uint32]*job
	order       []*job // as last listed, which spares a look-up for most jobs
	spare       []*job
	cycle       int
	now         float64 // seconds since the first reading
	taken       time.Time
	awake, idle nodeset.Set
	load
	// What happened since the last reading. A job arrives when it first wants
	// nodes of the group, and is placed when it gets them.
	arrived, placed, ended []*job
}

// load is what a group is doing at one moment.
type load struct {
	demand int // nodes that jobs hold or wait for
	spares int
	full   bool    // the next job is too wide for what max leaves
	unused float64 // nodes above the floor that are paid for and run no job
	// Sizes of the jobs that are yet to start, and of all jobs.
	waiting, size float64
}

func (t *tracker) read(r *Reading, elapsed float64) {
	t.cycle++
	t.now += elapsed
	t.arrived, t.placed, t.ended = t.arrived[:0], t.placed[:0], t.ended[:0]
	before := t.order
	t.order, t.spare = t.spare[:0], before

	states := &r.Slurm.States
	awake := r.Nodes.Minus(states.Off, states.Stopping, states.Down, states.Drained)
	idle := awake.Minus(states.Busy, states.Booting)
	t.load = load{}
	var stalled, queuedSize float64 // nodes that are up and wait for a job's others
	next := 0
	find := func(seen *cluster.Job) *job {
		var j *job
		if next < len(before) && before[next].id == seen.ID {
			j = before[next]
		} else if j = t.jobs[seen.ID]; j == nil {
			j = &job{id: seen.ID, position: next - 1, eligible: t.now - r.Now.Sub(eligible(seen)).Seconds()}
			t.jobs[seen.ID] = j
		}
		next = j.position + 1
		if j.cycle != t.cycle {
			j.position, j.cycle = len(t.order), t.cycle
			t.order = append(t.order, j)
		}
		return j
	}
	for i := range r.Slurm.Running {
		seen := &r.Slurm.Running[i]
		if !slices.ContainsFunc(seen.Nodes, r.Nodes.Has) && t.jobs[seen.ID] == nil {
			continue // or every group would keep a record of every job
		}
		j := find(seen)
		if j.phase != running {
			t.advance(j, seen, r, elapsed)
		}
		t.size += j.size
		if j.phase == bound {
			t.waiting += j.size
			for _, node := range seen.Nodes {
				if awake.Has(node) && !states.Booting.Has(node) {
					stalled++
				}
			}
		}
	}
	busy := awake.Len() - awake.Minus(states.Busy).Len()
	for seen := range r.Pending {
		size, room := askedSize(seen.Request, r.nodeCPUs()), float64(r.Max-busy)-queuedSize
		if t.full = size > room; t.full || !r.Late {
			break
		}
		if j := find(seen); j.phase == unseen {
			j.phase, j.size = queued, size
			t.arrived = append(t.arrived, j)
		}
		queuedSize += min(size*float64(max(seen.Tasks, 1)), room)
	}
	t.findEnds(before, r, idle, elapsed)

	working := awake.Len() - awake.Minus(states.Busy.Minus(states.Booting)).Len() - int(stalled)
	t.waiting += queuedSize
	t.size += queuedSize
	t.demand = busy + wholeNodes(queuedSize)
	t.spares = max(awake.Len()-t.demand, 0)
	// scalerd acts just after a reading, but a job wakes its nodes at any time.
	woken := awake.Minus(t.awake).Intersect(states.Busy).Len()
	t.unused = max(float64(awake.Len()-max(working, r.Floor))-float64(woken)/2, 0)
	t.awake, t.idle, t.taken = awake, idle, r.Now
	// Leaving a reservation may move a node's last busy time, as a job would.
	for i := range r.Slurm.Reservations {
		if reserved := &r.Slurm.Reservations[i]; reserved.Active && reserved.Nodes.Overlaps(t.idle) {
			t.idle = t.idle.Minus(reserved.Nodes)
		}
	}
}

func eligible(seen *cluster.Job) time.Time {
	if seen.Eligible.IsZero() {
		return seen.Submit
	}
	return seen.Eligible
}

// advance follows a job that holds nodes until it runs.
func (t *tracker) advance(j *job, seen *cluster.Job, r *Reading, elapsed float64) {
	j.started = t.now - elapsed/2
	if ago := r.Now.Sub(seen.Start).Seconds(); ago >= 0 && ago <= elapsed {
		j.started = t.now - ago
	}
	if j.phase < bound {
		j.size, j.node = heldSize(seen, r)
		j.class = j.sizeClass()
		if j.size > 0 {
			t.placed = append(t.placed, j)
		}
		if j.size > 0 && j.phase == unseen {
			t.arrived = append(t.arrived, j)
		}
	}
	j.phase = running
	if seen.Configuring && j.size > 0 {
		j.phase = bound
	}
}

// findEnds finds the jobs that have ended. One that came and went between two
// readings shows only in the time that it left on its nodes.
func (t *tracker) findEnds(before []*job, r *Reading, idle nodeset.Set, elapsed float64) {
	var used nodeset.Set
	for node := range idle.All() {
		if last := r.Slurm.Nodes[node].LastBusy; last.After(t.taken) && !last.After(r.Now) {
			used.Add(node)
		}
	}
	for _, j := range before {
		if j.cycle == t.cycle {
			continue
		}
		delete(t.jobs, j.id)
		if j.phase == queued {
			if used.Len() < j.nodes() {
				continue // it was cancelled, or must wait for room again
			}
			used = used.Minus(used.Intersect(t.idle).First(j.nodes()))
			t.placed = append(t.placed, j)
		}
		if j.size > 0 {
			j.ran = t.runTime(j, r, elapsed)
			j.phase, t.ended = ended, append(t.ended, j)
		}
	}
	first := len(t.ended)
	for node := range used.Intersect(t.idle).All() {
		ran := r.Slurm.Nodes[node].LastBusy.Sub(t.taken).Seconds() / 2
		if i := slices.IndexFunc(t.ended[first:], func(j *job) bool { return j.ran == ran }); i >= 0 {
			t.ended[first+i].size++
			continue
		}
		start := t.now - elapsed + ran
		t.ended = append(t.ended, &job{size: 1, phase: ended, brief: true, eligible: start, started: start, ran: ran})
	}
	t.placed = append(t.placed, t.ended[first:]...)
	t.arrived = append(t.arrived, t.ended[first:]...)
	slices.SortStableFunc(t.arrived, func(a, b *job) int { return cmp.Compare(a.eligible, b.eligible) })
}

// runTime estimates how long a job ran that has ended since the last reading.
func (t *tracker) runTime(j *job, r *Reading, elapsed float64) float64 {
	if j.phase != running {
		return elapsed / 3
	}
	ago := elapsed / 2
	if j.node < len(r.Slurm.Nodes) && !r.Slurm.States.Busy.Has(j.node) {
		ago = min(max(r.Now.Sub(r.Slurm.Nodes[j.node].LastBusy).Seconds(), 0), elapsed)
	}
	return max(t.now-ago-j.started, 0)
}

// heldSize returns how much of the group a job holds, and one of those nodes.
func heldSize(seen *cluster.Job, r *Reading) (size float64, node int) {
	for _, n := range seen.Nodes {
		if r.Nodes.Has(n) {
			size, node = size+1, n
		}
	}
	if size == 1 && len(seen.Nodes) == 1 && !r.Slurm.Settings.WholeNodes {
		size = min(askedSize(seen.Request, r.nodeCPUs()), 1)
	}
	return size, node
}

func askedSize(request *cluster.Request, nodeCPUs int) float64 {
	if request == nil {
		return 1
	}
	size := float64(max(request.CPUs, 1)) / float64(nodeCPUs)
	if size > 1 || request.MinNodes > 1 || request.Exclusive {
		return max(math.Ceil(size), float64(request.MinNodes))
	}
	return size
}

// survey sums up the running jobs by their age, since the young end soon.
type survey struct {
	young, younger float32            // sizes, each counted for less the longer it has run
	jobs           [numDepths]float32 // of each size, counted like young
}

func (t *tracker) survey(boot float64) (s survey) {
	for _, j := range t.order {
		if j.phase == running && j.size > 0 {
			age, size := float32((t.now-j.started)/boot), float32(j.size)
			youth := 1 / (1 + age*age/16)
			s.young += size * youth
			s.younger += size / (1 + age*age*4)
			s.jobs[j.class] += youth
		}
	}
	return s
}
