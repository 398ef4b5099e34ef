package policy

import (
	"slices"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
)

// unit is claims that are of use only together: those of one job, or of the
// components of one heterogeneous job.
type unit struct {
	claims []demand.Claim
	done   int // of an array's repeats
}

func splitUnits(claims []demand.Claim) []unit {
	units := make([]unit, 0, len(claims))
	for len(claims) > 0 {
		first, end := claims[0].Job, 1
		for ; end < len(claims); end++ {
			if job := claims[end].Job; (job != first || first.Tasks > 1) && (job.HetID == 0 || job.HetID != first.HetID) {
				break
			}
		}
		units, claims = append(units, unit{claims: claims[:end]}), claims[end:]
	}
	return units
}

// width is how many nodes of a claim's group the job runs on.
func (u *unit) width(claim demand.Claim) int {
	if len(u.claims) > 1 {
		return claim.Nodes + len(claim.Beside)
	}
	return max(claim.Nodes+len(claim.Beside), claim.Job.Request.MinNodes)
}

// newNodes is how many nodes the job would start in a group now.
func (u *unit) newNodes(group int) (nodes int) {
	for _, claim := range u.claims {
		if claim.Group == group && !claim.Overflow {
			nodes += claim.Nodes
		}
	}
	return nodes
}

func (u *unit) wide() bool { return len(u.claims) > 1 || u.width(u.claims[0]) > 1 }

// picks are the nodes that Slurm has for a claim's next repeat.
func (u *unit) picks(claim demand.Claim) []int {
	return claim.Off[min(u.done*claim.Nodes, len(claim.Off)):min((u.done+1)*claim.Nodes, len(claim.Off))]
}

// fundJobs goes through each group's jobs in order, always taking the next from
// the group that has least for its share.
func (l *ledger) fundJobs() {
	units := splitUnits(l.demand.Claims)
	queues := make([][]*unit, len(l.groups))
	var oldest *unit
	for i := range units {
		u := &units[i]
		first := u.claims[0]
		g := l.groups[first.Group]
		if u.wide() && g.heldBy(LimitCluster) && g.nodes.Len() >= max(g.want.Ceiling, g.reach()) && len(first.Off) < first.Nodes {
			continue // or it would hold the budget from the jobs that hold the node limit
		}
		// A wide job that waits for busy nodes of a full group may starve here too.
		if l.byGroup[g.index] != nil && !l.byGroup[g.index].unpriced && (!first.Overflow || u.wide() && g.cramped == Hold{} && u.width(first) <= g.Max) {
			queues[g.index] = append(queues[g.index], u)
			if oldest == nil {
				oldest = u
			}
		}
	}
	for {
		var next *account
		for _, a := range l.accounts {
			if len(queues[a.index]) > 0 && (next == nil || l.load(a, a.inUse) < l.load(next, next.inUse)) {
				next = a
			}
		}
		// At the head of the whole queue, a wide job waits for no one's share.
		if oldest != nil && oldest.wide() {
			next = l.byGroup[oldest.claims[0].Group]
		}
		if oldest = nil; next == nil {
			return
		}
		queue := &queues[next.index]
		u := (*queue)[0]
		if !l.fundUnit(next, u) {
			*queue = nil
		} else if u.done++; u.done >= u.claims[0].Repeat || u.claims[0].Overflow {
			*queue = (*queue)[1:]
		}
	}
}

// fundUnit opens a job's nodes, or promises them from nodes that will go. It
// reports whether the group's later jobs may be tried.
func (l *ledger) fundUnit(a *account, u *unit) bool {
	var total, arriving cost
	for _, claim := range u.claims {
		if part := l.byGroup[claim.Group]; part != nil {
			unpaid := claim.Nodes
			for _, node := range u.picks(claim) {
				if part.funded.Has(node) || part.committed.Has(node) && !part.powered.Has(node) {
					unpaid-- // a floor's node
				}
			}
			total = total.plus(part.each.times(unpaid))
			arriving = arriving.plus(part.each.times(min(part.arriving, claim.Nodes-len(u.picks(claim)))))
		}
	}
	if !total.minus(arriving).within(l.now) || !total.within(l.later) {
		a.short = true
		return l.promise(a, u, total)
	}
	if u.claims[0].Overflow {
		l.earmarked = l.earmarked.plus(total)
		return true // something other than the budget holds it
	}
	for _, claim := range u.claims {
		if part := l.byGroup[claim.Group]; part != nil && !part.unpriced {
			l.openFor(part, claim.Nodes, u.picks(claim))
		}
	}
	return true
}

// openFor opens the picked nodes, and lets the ceiling rise for the rest.
func (l *ledger) openFor(a *account, nodes int, picks []int) {
	for _, node := range picks {
		if a.funded.Has(node) {
			continue
		}
		if a.fences[causeMax].want.Has(node) {
			l.earmarked = l.earmarked.plus(a.each)
			continue
		}
		a.funded.Add(node)
		if !a.committed.Has(node) {
			l.spend(a.each)
		} else if a.powered.Has(node) {
			l.later = l.later.minus(a.each) // it is stopping, and will be back
		}
	}
	missing := nodes - len(picks)
	arriving := min(missing, a.arriving)
	a.arriving -= arriving
	l.later = l.later.minus(a.each.times(arriving))
	if a.mirrored() {
		raise := max(0, min(missing-arriving, a.want.Ceiling-a.reach()-a.raise))
		a.raise += raise
		l.spend(a.each.times(raise))
		l.earmarked = l.earmarked.plus(a.each.times(missing - arriving - raise))
	}
	a.inUse += nodes
	a.launching = a.launching || len(picks) > 0
}

// promise sets aside for a job what other nodes will free. A group gives up
// nodes in use only down to its share, except to a wide job or an empty group.
func (l *ledger) promise(a *account, u *unit, need cost) bool {
	wide := u.wide()
	first := u.claims[0]
	if wide {
		// Its own group's busy nodes will serve it as they empty.
		reusable := a.busy.Minus(a.broken, a.stalled, l.reserved).Len() - a.giving
		need = need.minus(a.each.times(max(0, min(first.Nodes, reusable))))
	}
	giving, freed := l.findDonors(need, a, func(donor *account, left int) bool {
		return wide || a.inUse == 0 || l.load(donor, left) >= l.load(a, a.inUse+1)
	})
	if !need.within(l.later.plus(freed)) {
		return false
	}
	l.take(giving, freed)
	l.later = l.later.minus(need)
	a.inUse += first.Nodes
	if !wide {
		return true
	}
	// Later jobs would take its nodes one by one as they came free.
	place := slices.IndexFunc(l.pending, func(job cluster.Job) bool { return job.ID == first.Job.ID })
	before := l.pending[:place:place]
	if u.done > 0 {
		started := l.pending[place]
		started.Tasks = u.done
		before = append(before, started)
	}
	earlier := l.pack(before, l.sources).Filled
	for _, claim := range u.claims {
		if part := l.byGroup[claim.Group]; part != nil {
			part.gathering, part.closed = true, part.awake.Minus(earlier)
		}
	}
	return false
}
