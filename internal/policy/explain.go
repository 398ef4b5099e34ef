package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/hostlist"
	"scalerd/internal/nodeset"
)

// Question asks why one job has no node yet.
type Question struct {
	Job uint32
	// Ahead picks one of an array's waiting tasks, by how many come before it.
	Ahead int
	// Daemon is the running daemon's last plan, if that could be had.
	Daemon *Plan
	// Partial is set if the asker lacks the state, or sees only part of Slurm.
	Partial bool
}

// Explanation is the answer, for the asker alone: unlike a Plan, it tells of a job.
type Explanation struct {
	Standing Standing `json:"standing"`
	// Cause is the Limit, the demand.Cause or the fence that it waits for.
	Cause  string `json:"cause,omitempty"`
	Group  string `json:"group,omitempty"`
	Why    string `json:"why"`              // goes on from "Job 123 "
	Remedy string `json:"remedy,omitempty"` // a sentence
}

// Standing is where a job stands on its way to a node.
type Standing string

// The standings.
const (
	StandingRunning   Standing = "running"
	StandingBooting   Standing = "booting"
	StandingStarting  Standing = "starting" // only Slurm's next pass is missing
	StandingOpening   Standing = "opening"  // a fence is about to lift
	StandingLaunching Standing = "launching"
	StandingRaising   Standing = "raising"
	StandingFallback  Standing = "fallback"
	StandingFenced    Standing = "fenced"
	StandingLimited   Standing = "limited"
	StandingUnhelped  Standing = "unhelped"
	StandingEnded     Standing = "ended"
	StandingUnknown   Standing = "unknown"
)

// bySeverity orders what the parts of a job may wait for.
var bySeverity = []Standing{StandingStarting, StandingOpening, StandingLaunching, StandingRaising, StandingFallback, StandingFenced, StandingLimited}

// NeedsScalerd reports whether the job's wait is one that the daemon would end.
func (e Explanation) NeedsScalerd() bool { return slices.Index(bySeverity, e.Standing) > 0 }

// Explain takes the decision that Decide would, and reads one job's part in it.
// It reports false if the snapshot has no such job.
func Explain(in Input, memory *Memory, q Question) (Explanation, bool) {
	in.Slurm, q.Job = singleOut(in.Slurm, q)
	e := explainer{newDecision(in, memory), q}
	e.run()
	asked := func(job cluster.Job) bool { return job.ID == q.Job }
	if i := slices.IndexFunc(in.Slurm.Running, asked); i >= 0 {
		return e.placed(&in.Slurm.Running[i]), true
	}
	if i := slices.IndexFunc(in.Slurm.Pending, asked); i >= 0 {
		return e.waiting(&in.Slurm.Pending[i]), true
	}
	return Explanation{}, false
}

// singleOut gives one task of an array a row and an id of its own.
func singleOut(s *cluster.Snapshot, q Question) (*cluster.Snapshot, uint32) {
	const spareID = math.MaxUint32 // Slurm's ids have 26 bits, and 6 more for a federation
	i := slices.IndexFunc(s.Pending, func(job cluster.Job) bool { return job.ID == q.Job })
	if i < 0 || s.Pending[i].Tasks <= 1 {
		return s, q.Job
	}
	before, task, after := s.Pending[i], s.Pending[i], s.Pending[i]
	before.Tasks = min(q.Ahead, before.Tasks-1)
	task.ID, task.Tasks = spareID, 1
	after.ID, after.Tasks = spareID-1, after.Tasks-before.Tasks-1
	rows := slices.DeleteFunc([]cluster.Job{before, task, after}, func(job cluster.Job) bool { return job.Tasks == 0 })
	split := *s
	split.Pending = slices.Concat(s.Pending[:i], rows, s.Pending[i+1:])
	return &split, spareID
}

type explainer struct {
	*decision
	Question
}

// list names the nodes that Slurm has, and counts those that are yet to join.
func (e explainer) list(nodes nodeset.Set) string {
	var parts []string
	for _, g := range e.groups {
		if g.roll != nil && nodes.Overlaps(g.roll.ghosts) {
			parts = append(parts, count(nodes.Intersect(g.roll.ghosts).Len(), "new node")+" of "+g.Name)
			nodes = nodes.Minus(g.roll.ghosts)
		}
	}
	if !nodes.Empty() {
		parts = append(parts, hostlist.Compress(e.Slurm.Names(nodes)))
	}
	return strings.Join(parts, " and ")
}

// owner returns the first group that has one of the nodes, or nil.
func (e explainer) owner(nodes nodeset.Set) *group {
	if i := slices.IndexFunc(e.groups, func(g *group) bool { return g.nodes.Overlaps(nodes) }); i >= 0 {
		return e.groups[i]
	}
	return nil
}

func (e explainer) placed(job *cluster.Job) Explanation {
	nodes := nodeset.Of(job.Nodes...)
	if !job.Configuring {
		return Explanation{Standing: StandingRunning, Why: "is running on " + e.list(nodes)}
	}
	x := Explanation{Standing: StandingBooting, Why: fmt.Sprintf("has been given %s, and has waited %s for the boot", e.list(nodes), span(max(0, e.Now.Sub(job.Start)))),
		Remedy: "It starts once the boot is over."}
	g := e.owner(nodes.Intersect(e.Slurm.States.Booting))
	if g == nil {
		return x
	}
	switch x.Group = g.Name; {
	case g.overdue.Overlaps(nodes) && job.Requeueable && job.HetID == 0 && g.hasFallback():
		x.Cause, x.Why = string(TopicOverdueBoot), x.Why+", which is overdue"
		x.Remedy = fmt.Sprintf("It is moved to another group of pool %s as soon as one can take it.", g.pool.Name)
	case g.overdue.Overlaps(nodes):
		x.Cause, x.Why = string(TopicOverdueBoot), x.Why+", which is overdue"
		x.Remedy = fmt.Sprintf("Slurm gives up on it after ResumeTimeout, %s; to go sooner, cancel the job and submit it again.", span(e.Slurm.Settings.ResumeTimeout))
	case g.mem.Launches.BootTime > 0:
		x.Remedy = fmt.Sprintf("A node of %s usually takes %s.", g.Name, span(g.mem.Launches.BootTime))
	}
	return x
}

func (e explainer) waiting(job *cluster.Job) Explanation {
	if i := slices.IndexFunc(e.demand.Unhelped, func(u demand.Unhelped) bool { return u.Job.ID == job.ID }); i >= 0 {
		return e.unhelped(job, e.demand.Unhelped[i].Cause)
	}
	var parts []Explanation
	for i := range e.demand.Claims {
		if claim := &e.demand.Claims[i]; together(claim.Job, job) {
			parts = append(parts, e.claimed(claim))
		}
	}
	if len(parts) == 0 {
		return e.fitted(job)
	}
	return slices.MaxFunc(parts, func(a, b Explanation) int {
		return slices.Index(bySeverity, a.Standing) - slices.Index(bySeverity, b.Standing)
	})
}

// together reports whether two rows are one job, or start only as one.
func together(a, b *cluster.Job) bool { return a.ID == b.ID || a.HetID != 0 && a.HetID == b.HetID }

func (e explainer) unhelped(job *cluster.Job, cause demand.Cause) Explanation {
	x := Explanation{Standing: StandingUnhelped, Cause: string(cause), Why: "gets no new node, because it is " + whyUnhelped[cause], Remedy: causeRemedies[cause]}
	switch {
	case cause == demand.BeginTime && job.Restarts > 0 && e.delayed(job):
		x.Why, x.Remedy = "was requeued, and Slurm delays it until "+clock(job.Eligible), "It needs nothing but that time."
	case cause == demand.BeginTime:
		x.Why += ", " + job.Eligible.UTC().Format("2006-01-02 15:04:05 UTC")
	case job.Reason == "DependencyNeverSatisfied":
		x.Remedy = "That job has ended in a way that can never satisfy the dependency: cancel this one, or clear it with scontrol update jobid=ID dependency=0."
	}
	return x
}

// fitted explains a job that needs no new node.
func (e explainer) fitted(job *cluster.Job) Explanation {
	same := func(other cluster.Job) bool { return together(&other, job) }
	ahead := slices.Clip(e.pending[:max(0, slices.IndexFunc(e.pending, same))])
	own := slices.DeleteFunc(slices.Clone(e.pending), func(other cluster.Job) bool { return !same(other) })
	nodes := e.pack(append(ahead, own...), e.sources).Filled.Minus(e.pack(ahead, e.sources).Filled)
	if nodes.Empty() {
		nodes = e.pack(own, e.sources).Filled // it shares a node with an earlier job
	}
	x := Explanation{Standing: StandingStarting, Why: "needs no new node: there is room for it on " + e.list(nodes), Remedy: leftToSlurm}
	if nodes.Overlaps(e.Slurm.States.Booting) {
		x.Why, x.Remedy = "waits for the boot of "+e.list(nodes.Intersect(e.Slurm.States.Booting)), "It starts there, or on a node that is free sooner."
	}
	if g := e.owner(nodes); g != nil {
		x.Group = g.Name
		return cmp.Or(e.fenced(g, nodes), x)
	}
	return x
}

func (e explainer) claimed(claim *demand.Claim) Explanation {
	g := e.groups[claim.Group]
	holds := e.holds(g)
	if claim.Overflow {
		// A limit on how fast the group grows is no answer for a job that it has no room for.
		lasting := slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool {
			return h.Limit == LimitGrowAfter || h.Limit == LimitGrowStep || h.Limit == LimitUpdate
		})
		hold := cmp.Or(last(lasting), g.cramped, Hold{LimitMax, fmt.Sprintf("all of its nodes are taken or out of service, and max is %d", g.Max)})
		return cmp.Or(e.fallback(g, claim, hold), limited(g, hold))
	}
	if len(claim.Off) < claim.Nodes {
		return e.beyondCeiling(g, claim, holds)
	}
	nodes := nodeset.Of(claim.Off...)
	x := Explanation{Standing: StandingStarting, Group: g.Name, Why: fmt.Sprintf("is held by no limit: %s can be woken for it", e.list(nodes)), Remedy: leftToSlurm}
	if g.roll != nil {
		x = e.launching(g, nodes, belowMax(holds))
	} else if stopping := nodes.Intersect(e.Slurm.States.Stopping); !stopping.Empty() {
		x.Why = fmt.Sprintf("waits for %s to finish powering down", e.list(stopping))
		x.Remedy = fmt.Sprintf("Slurm can wake a node again after SuspendTimeout, %s.", span(e.Slurm.Settings.SuspendTimeout))
	}
	return cmp.Or(e.fenced(g, nodes.Union(nodeset.Of(claim.Beside...))), x)
}

// launching explains a job whose nodes scalerd itself must ask the cloud for.
func (e explainer) launching(g *group, nodes nodeset.Set, hold Hold) Explanation {
	if !e.powers(g) || stopsUpdates(hold.Limit) {
		return limited(g, cmp.Or(hold, Hold{LimitMode, "scalerd may not launch its nodes now"}))
	}
	return Explanation{Standing: StandingLaunching, Group: g.Name,
		Why: "is held by no limit: scalerd is about to launch " + e.list(nodes), Remedy: "It starts once the boot is over."}
}

// stopsUpdates reports whether a limit keeps even a wanted change from the cloud.
func stopsUpdates(limit Limit) bool {
	return limit == LimitUpdate || limit == LimitUpdateFailed || limit == LimitMode
}

// holds are the group's limits, from the loosest to the tightest. The daemon's
// come last: it sees every job, and it alone sees the cloud.
func (e explainer) holds(g *group) []Hold {
	if p := e.Daemon.Group(g.Name); p != nil {
		return slices.Concat(g.holds, p.Holds)
	}
	return g.holds
}

func last(holds []Hold) Hold {
	if len(holds) == 0 {
		return Hold{}
	}
	return holds[len(holds)-1]
}

// belowMax returns the tightest limit on a job that max has room for.
func belowMax(holds []Hold) Hold {
	return last(slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool { return h.Limit == LimitMax }))
}

func limited(g *group, hold Hold) Explanation {
	return Explanation{Standing: StandingLimited, Cause: string(hold.Limit), Group: g.Name,
		Why: fmt.Sprintf("waits for group %s: %s", g.Name, hold.Reason), Remedy: limitRemedies[hold.Limit]}
}

// fallback explains a job that another group of its pool will take, once it has waited.
func (e explainer) fallback(g *group, claim *demand.Claim, hold Hold) Explanation {
	if !g.hasFallback() || hold.Limit == LimitMaintenance {
		return Explanation{}
	}
	sources := slices.Clone(e.sources)
	for i := range sources {
		if sources[i].OpenAfter <= g.pool.FallbackAfter {
			sources[i].OpenAfter = 0
		}
	}
	left := g.pool.FallbackAfter - e.waited(claim.Job)
	for _, c := range e.pack(e.pending, sources).Claims {
		if next := e.groups[c.Group]; left > 0 && c.Job.ID == claim.Job.ID && !c.Overflow && next != g && next.pool == g.pool {
			x := limited(g, hold)
			x.Standing = StandingFallback
			x.Remedy = fmt.Sprintf("Pool %s opens %s for it in %s, once it has waited for fallback_after, %s.", g.pool.Name, next.Name, span(max(left, time.Second)), span(g.pool.FallbackAfter))
			return x
		}
	}
	return Explanation{}
}

// beyondCeiling explains a job that needs nodes which Slurm doesn't have yet.
func (e explainer) beyondCeiling(g *group, claim *demand.Claim, holds []Hold) Explanation {
	call := g.nodes.Len()
	for _, earlier := range g.claims[:slices.Index(g.claims, claim)+1] {
		if !earlier.Overflow {
			call += earlier.Nodes*earlier.Repeat - len(earlier.Off)
		}
	}
	call = min(call, g.Max)
	x := Explanation{Standing: StandingRaising, Group: g.Name, Remedy: "An update takes some minutes; then Slurm wakes the new nodes."}
	hold, want := belowMax(holds), g.want.Ceiling
	if p := e.Daemon.Group(g.Name); p != nil && belowMax(p.Holds) != (Hold{}) {
		want = p.WantCeiling
	}
	switch {
	case call <= g.limits.Ceiling && g.known():
		x.Why = fmt.Sprintf("waits for Slurm to list the nodes of group %s, whose ceiling is %d", g.Name, g.limits.Ceiling)
		x.Remedy = "That follows a raise shortly; if it doesn't, see the notices in scalerd status."
	case call <= g.reach() && g.mem.Update != nil:
		x.Why = fmt.Sprintf("waits for the ceiling of group %s, which is being raised from %d to %d", g.Name, g.limits.Ceiling, g.reach())
	case hold != Hold{} && (call > want || stopsUpdates(hold.Limit)):
		return limited(g, hold)
	default:
		x.Why = fmt.Sprintf("waits for the ceiling of group %s, which scalerd is about to raise from %d to %d", g.Name, g.limits.Ceiling, max(want, call))
	}
	return x
}

// fenced explains a job whose nodes are behind a fence, and is zero for any other.
func (e explainer) fenced(g *group, nodes nodeset.Set) (x Explanation) {
	reported := e.Daemon.Group(g.Name)
	if e.Partial && reported != nil && reported.LimitedBy != "" {
		// Jobs that the asker can't see may be ahead, and the fences may be hidden too.
		return limited(g, last(reported.Holds))
	}
	for c := range causes {
		f, name := &g.fences[c], fenceName(g.Name, c)
		stays := f.want.Overlaps(nodes)
		switch hold := belowMax(e.holds(g)); {
		case stays && (c == causeMax || c == causeBudget) && hold != Hold{}:
			return limited(g, hold)
		case stays && c == causeLate:
			return Explanation{Standing: StandingOpening, Cause: name, Group: g.Name, Remedy: "It takes whichever node is free first.",
				Why: fmt.Sprintf("stays pending while scalerd boots %s for it, because binding is late", e.list(nodes.Intersect(f.want)))}
		case stays:
			return Explanation{Standing: StandingFenced, Cause: name, Group: g.Name, Remedy: cmp.Or(fenceRemedies[c], "scalerd lifts the fence by itself."),
				Why: fmt.Sprintf("would run on %s, behind fence %s: %s", e.list(nodes), name, f.reason)}
		case f.nodes().Overlaps(nodes) && f.have.Active:
			x = Explanation{Standing: StandingOpening, Cause: name, Group: g.Name, Remedy: "It opens in scalerd's next cycle.",
				Why: fmt.Sprintf("would run on %s, behind fence %s, which has no more cause to hold it", e.list(nodes), name)}
			if !e.steered(g) {
				x.Standing, x.Remedy = StandingFenced, "scalerd may not act on the group now; an administrator can run: scontrol delete reservationname="+name
			}
		}
	}
	return x
}
