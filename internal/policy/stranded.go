package policy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

const (
	// requeueDelay is the longest that Slurm makes a requeued job wait, by default.
	requeueDelay = 3 * time.Minute
	// sameMoment is how far apart Slurm may stamp a failed launch and its requeue.
	sameMoment = 5 * time.Second
)

// Bound is a job that was given a pool's booting node and has not started. A
// requeue makes Slurm forget how long it has waited.
type Bound struct {
	Group    string    `json:"group"`
	Since    time.Time `json:"since"`
	Seen     time.Time `json:"seen"`
	Restarts int       `json:"restarts,omitempty"`
}

func (m *Memory) observeBound(in Input) {
	if len(in.Policy.Pools) == 0 {
		m.Bound = nil
		return
	}
	if m.Bound == nil {
		m.Bound = map[uint32]Bound{}
	}
	pooled := slices.DeleteFunc(slices.Clone(in.Groups), func(f Facts) bool {
		p, _ := poolOf(in.Policy, f.Config.Name)
		return p == nil
	})
	see := func(job *cluster.Job, belongs func(Facts) bool, restarts int) {
		b, known := m.Bound[job.ID]
		if !known {
			i := slices.IndexFunc(pooled, belongs)
			if i < 0 {
				return
			}
			b = Bound{Group: pooled[i].Config.Name, Since: eligible(job)}
			if b.Since.After(in.Now) {
				b.Since = job.Submit
			}
		}
		if b.Seen = in.Now; !known || job.Configuring {
			b.Restarts = restarts
		}
		m.Bound[job.ID] = b
	}
	for i := range in.Slurm.Running {
		if job := &in.Slurm.Running[i]; job.Configuring {
			see(job, func(f Facts) bool { return slices.ContainsFunc(job.Nodes, f.Nodes.Has) }, job.Restarts)
		} else if b, known := m.Bound[job.ID]; known && job.Restarts == b.Restarts {
			delete(m.Bound, job.ID) // it has started
		}
	}
	for i := range in.Slurm.Pending {
		// A launch can fail before any cycle has seen its job.
		if job := &in.Slurm.Pending[i]; job.Restarts > 0 {
			see(job, func(f Facts) bool {
				return job.Submit.Sub(m.Groups[f.Config.Name].Launches.ReasonAt).Abs() <= sameMoment
			}, job.Restarts-1)
		}
	}
	maps.DeleteFunc(m.Bound, func(_ uint32, b Bound) bool { return in.Now.Sub(b.Seen).Abs() > requeueDelay })
}

// delayed reports whether a job waits out the delay that follows a requeue.
func (d *decision) delayed(job *cluster.Job) bool {
	return job.Priority > 0 && job.Eligible.After(d.Now) && job.Eligible.Sub(job.Submit) <= requeueDelay
}

// restoreWaits returns the pending jobs, with the waits that a failed boot has
// erased put back, and ends the delay of their requeue.
func (d *decision) restoreWaits() []cluster.Job {
	if len(d.memory.Bound) == 0 {
		return d.Slurm.Pending
	}
	pending := slices.Clone(d.Slurm.Pending)
	for _, g := range d.groups {
		var late []uint32
		for i := range pending {
			job := &pending[i]
			b, known := d.memory.Bound[job.ID]
			if !known || b.Group != g.Name {
				continue
			}
			if d.delayed(job) && d.steered(g) {
				late = append(late, job.ID)
			} else if job.Eligible.IsZero() || job.Eligible.After(d.Now) {
				continue
			}
			job.Eligible = b.Since
		}
		if len(late) > 0 {
			d.act(Action{Group: g.Name, Kind: Expedite, Jobs: late, Reason: count(len(late), "job") + " lost a node that never came up, and need not wait out a requeue"})
		}
	}
	return pending
}

// moveJobs takes jobs off overdue boots, if Slurm will requeue them and the pool
// has somewhere else for them. Jobs are moved by the node, so all on it must be.
func (d *decision) moveJobs(g *group) {
	if !g.overdue.Overlaps(g.busy) {
		return
	}
	var bound, asPending []cluster.Job
	for _, job := range d.Slurm.Running {
		if !slices.ContainsFunc(job.Nodes, g.overdue.Has) {
			continue
		}
		bound = append(bound, job)
		if job.Configuring && job.Requeueable && job.HetID == 0 && g.hasFallback() && d.steered(g) {
			job.Nodes, job.Configuring, job.Reason, job.Throttle = nil, false, "None", 0
			if b, known := d.memory.Bound[job.ID]; known {
				job.Eligible = b.Since
			}
			asPending = append(asPending, job)
		}
	}
	movable := d.placeable(asPending)
	var leave, stay nodeset.Set
	staying := 0
	for _, job := range bound {
		nodes := nodeset.Of(job.Nodes...)
		if !movable[job.ID] {
			stay = stay.Union(nodes)
			staying++
		} else if d.Now.Sub(job.Start) >= g.pool.FallbackAfter { // or the node may have begun another boot
			leave = leave.Union(nodes)
		}
	}
	if staying > 0 {
		d.note(g.Name, TopicOverdueBoot, "%s on overdue boots can't be requeued, or can't run elsewhere yet, and will wait until ResumeTimeout", count(staying, "job"))
	}
	// Once fenced, a node takes no job that this read hasn't shown.
	nodes := leave.Intersect(g.overdue).Intersect(g.fences[causeBackoff].standing(d.Now)).Minus(stay, g.broken, d.reserved)
	if !nodes.Empty() && g.known() && d.Slurm.Unreadable == 0 {
		d.act(Action{Group: g.Name, Kind: Evict, Nodes: d.Slurm.Names(nodes), Reason: fmt.Sprintf("their boots are overdue, and pool %s has room elsewhere for their jobs", g.pool.Name)})
	}
}

// placeable says which of the jobs would get nodes if they were queued.
func (d *decision) placeable(jobs []cluster.Job) map[uint32]bool {
	if len(jobs) == 0 {
		return nil
	}
	placed := map[uint32]bool{}
	for _, job := range jobs {
		placed[job.ID] = true
	}
	result := d.pack(jobs, d.sources)
	for _, claim := range result.Claims {
		placed[claim.Job.ID] = placed[claim.Job.ID] && !claim.Overflow
	}
	for _, u := range result.Unhelped {
		placed[u.Job.ID] = false
	}
	return placed
}
