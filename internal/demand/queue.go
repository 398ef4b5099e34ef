package demand

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// A packer is the state of one estimate.
type packer struct {
	Input
	result Result

	reservations   []*cluster.Reservation // other people's
	sources        []source
	kinds          []*kind
	used, unusable nodeset.Set
	routes         map[routeKey]*routeSet
	slots          map[int]*slot // by node; kept from the first job that names one
	batch          []slot
	nextVirtual    int

	started      map[uint32]int // tasks of each array that run or are placed
	parts        []part
	picks        []pick
	stretches    []stretch
	blocks       []block
	step         []Claim
	lastWasAlone bool // the last claim was all that its task needed
}

func (p *packer) packQueue() {
	pending := p.Slurm.Pending
	var components map[uint32][]*cluster.Job
	for i := range pending {
		job := &pending[i]
		if job.HetID != 0 {
			if components == nil {
				components = map[uint32][]*cluster.Job{}
			}
			components[job.HetID] = append(components[job.HetID], job)
		}
	}
	for i := range pending {
		if job := &pending[i]; job.HetID == 0 {
			p.packJob(job)
		} else if all := components[job.HetID]; all[0] == job {
			p.packJob(all...)
		}
	}
}

// packJob packs a job, or all the components of a heterogeneous one.
func (p *packer) packJob(jobs ...*cluster.Job) {
	if cause := p.tryJob(jobs); cause != runnable {
		for _, job := range jobs {
			p.result.Unhelped = append(p.result.Unhelped, Unhelped{job, cause})
		}
	}
}

func (p *packer) tryJob(jobs []*cluster.Job) Cause {
	for _, job := range jobs {
		if cause := waitsFor(job, p.Now); cause != runnable {
			return cause
		}
	}
	count := p.mayStart(jobs[0])
	if count <= 0 {
		return ArrayThrottle
	}
	if p.routes == nil {
		p.routes = map[routeKey]*routeSet{}
		p.survey()
	}
	p.parts = slices.Grow(p.parts[:0], len(jobs))[:len(jobs)]
	for i, job := range jobs {
		if cause := p.prepare(&p.parts[i], job); cause != runnable {
			return cause
		}
	}
	placed := p.packTasks(count)
	if placed == 0 {
		return p.parts[0].whyNotNow()
	}
	if jobs[0].Throttle > 0 {
		p.started[jobs[0].ArrayID] += placed
	}
	return runnable
}

// mayStart is how many of a row's tasks its throttle lets start.
func (p *packer) mayStart(job *cluster.Job) int {
	count := max(job.Tasks, 1)
	if job.Throttle == 0 {
		return count
	}
	if p.started == nil {
		p.started = map[uint32]int{}
		for i := range p.Slurm.Running {
			if id := p.Slurm.Running[i].ArrayID; id != 0 {
				p.started[id]++
			}
		}
	}
	return min(count, job.Throttle-p.started[job.ArrayID])
}

// packTasks places the prepared job up to count times, and returns how often it did.
func (p *packer) packTasks(count int) (placed int) {
	for placed < count && p.place(p.parts, false) {
		placed += p.commit(count - placed)
		p.record(p.step, 1)
	}
	var round cycle
	for placed < count && p.place(p.parts, true) {
		switch repeats, fresh := p.pastEveryMax(); {
		case !repeats:
			round = cycle{}
		case fresh || p.buys() && (!round.begun || len(round.steps) >= maxCycle):
			if round.fresh || len(round.steps) >= maxCycle {
				// Stop short of the end, because the picks in hand need a task.
				times := (count - placed - 1) / round.tasks
				for i := 0; times > 0 && i < len(round.steps); i++ {
					p.record(round.steps[i], times)
				}
				placed += times * round.tasks
			}
			round = cycle{begun: true, fresh: fresh}
		}
		n := p.commit(count - placed)
		placed += n
		p.record(p.step, 1)
		if round.begun && placed < count {
			round.tasks += n
			round.steps = append(round.steps, slices.Clone(p.step))
		}
	}
	return placed
}

// A cycle is the steps of an array from one set of empty nodes to the next.
// Past a group's Max they only repeat, so the rest of the array is arithmetic.
type cycle struct {
	begun bool
	fresh bool // it began on empty nodes
	tasks int
	steps [][]Claim
}

// maxCycle is the most steps that are sampled from an array that never comes
// back to empty nodes.
const maxCycle = 256

// pastEveryMax reports whether the picks are all of nodes past a group's Max,
// of which there is no end, and whether those are all empty.
func (p *packer) pastEveryMax() (past, fresh bool) {
	fresh = true
	for i := range p.picks {
		pk := &p.picks[i]
		st := pk.stock
		if st.tier != overflow || pk.named || pk.part.Reservation != "" || !p.pastMax(st.kind.source.index) {
			return false, false
		}
		fresh = fresh && pk.isNew()
	}
	return true, fresh
}
