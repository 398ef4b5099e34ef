package simtest

import (
	"slices"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
)

// theBudget stands for a rule's number where it is the budget that is broken.
const theBudget = 0

// purse follows whether scalerd answers for the caps. It does from the cycle
// that has closed the cluster, alive or dead, until something upsets them that
// it could not prevent: a reload, a price rise, someone's act or a lost state.
type purse struct {
	closed bool
	// What it has yet to do since the last upset.
	mustReadCloud, mustReadScaler, mustReadSlurm, mustAskPrices bool
	// A restart would forget a price or a raise.
	unsavedPrice, unsavedUpdate bool
	// What the policy has.
	hasCloud, hasScaler, asksPrices, unpriced bool
}

func (p *purse) adopt(rules *config.Policy) {
	p.hasCloud, p.asksPrices, p.unpriced = false, false, false
	p.hasScaler = len(rules.GroupsOf(config.ProviderASG)) > 0
	for _, g := range rules.Groups {
		cloud, priced := g.Provider == config.ProviderPCS, g.Price != nil || rules.Budget.PerHour == 0
		p.hasCloud, p.asksPrices, p.unpriced = p.hasCloud || cloud, p.asksPrices || cloud && !priced, p.unpriced || !cloud && !priced
	}
	p.priceRose()
}

func (p *purse) upset() {
	p.closed, p.mustReadCloud, p.mustReadScaler, p.mustReadSlurm = false, true, true, true
}

func (p *purse) priceRose() {
	p.upset()
	p.mustAskPrices, p.unsavedPrice = p.asksPrices, p.asksPrices
}

func (p *purse) stateLost() { p.unsavedPrice, p.unsavedUpdate = p.asksPrices, true }

func (p *purse) restart() {
	if p.unsavedPrice {
		p.priceRose()
	} else if p.unsavedUpdate {
		p.upset()
	}
}

func (p *purse) answered(call sim.Call, ok bool) {
	switch call {
	case sim.AskAdvice:
		p.mustAskPrices = p.mustAskPrices && !ok
	case sim.ReadCloud:
		p.mustReadCloud = p.mustReadCloud && !ok
	case sim.ReadScaler:
		p.mustReadScaler = p.mustReadScaler && !ok
	case sim.ReadReservations:
		p.mustReadSlurm = p.mustReadSlurm && (p.hasCloud && (p.mustReadCloud || p.mustAskPrices) || p.hasScaler && p.mustReadScaler)
	case sim.SaveState:
		p.unsavedUpdate, p.unsavedPrice = !ok, p.unsavedPrice && (!ok || p.mustReadSlurm)
	default:
	}
}

// outlay is what a set of nodes costs.
type outlay struct {
	perHour float64
	vCPUs   int
}

func (o outlay) within(b config.Budget) bool {
	const rounding = 1e-9
	return (b.PerHour == 0 || o.perHour <= b.PerHour+rounding) && (b.MaxVCPUs == 0 || o.vCPUs <= b.MaxVCPUs)
}

// worstCase is the outlay if Slurm woke every open node at once, and the cloud
// added all that it has been asked for. It leaves out the groups that scalerd
// is not always free to fence.
func (j *judge) worstCase(state sim.State, open func(n sim.NodeState, inFloor bool) bool) (o outlay) {
	for _, g := range j.policy.Groups {
		truth := state.Groups[g.Name]
		paused := slices.ContainsFunc(g.Schedules, func(w config.Schedule) bool { return w.Mode != "" && !acts(w.Mode) })
		if !acts(g.Mode) || paused || truth.Limits == (fleet.Limits{}) {
			continue
		}
		nodes := max(0, truth.Coming.Ceiling-len(truth.Nodes))
		for i, n := range truth.Nodes {
			if n.Paid || open(n, i < truth.Coming.Floor) {
				nodes++
			}
		}
		if truth.Launched {
			nodes = truth.PaidFor
		}
		if g.Price != nil {
			truth.Price = *g.Price
		}
		o.perHour += float64(nodes) * truth.Price
		o.vCPUs += nodes * truth.CPUs
	}
	return o
}

func (j *judge) hasCaps() bool { return j.policy.Budget.PerHour > 0 || j.policy.Budget.MaxVCPUs > 0 }

// cycled notes when the fences that last have brought the cluster under its caps.
func (j *judge) cycled(state func() sim.State) {
	if !j.hasCaps() || j.purse.closed || j.purse.unpriced || j.purse.mustReadSlurm || !j.slurmKnown || j.dryRun {
		return
	}
	now := state()
	for _, g := range now.Groups {
		if g.Updating || g.Coming != g.Limits {
			return // scalerd may not know what that will bring
		}
	}
	j.purse.closed = j.worstCase(now, func(n sim.NodeState, inFloor bool) bool { return inFloor || !n.Capped }).within(j.policy.Budget)
}

// checkCaps comes after everything that can open or wake a node.
func (j *judge) checkCaps(e sim.Event) {
	if !j.purse.closed {
		return
	}
	worst := j.worstCase(e.State(), func(n sim.NodeState, inFloor bool) bool { return (inFloor || !n.Fenced) && !n.Held })
	if j.purse.closed = worst.within(j.policy.Budget); !j.purse.closed {
		j.require(false, theBudget, e, "the nodes that are powered or open come to %+v, and the budget is %+v", worst, j.policy.Budget)
	}
}

// spendRecord is the month's spend as scalerd last told it, and as it had told it
// by each of the last two saves.
type spendRecord struct {
	month                   time.Month
	told, current, previous float64
}

func (s *spendRecord) saved() { s.previous, s.current = s.current, s.told }

// checkSpend lets the month's spend fall only with a notice. A start from the
// previous state may lose what one save has added.
func (j *judge) checkSpend(report *control.Report) {
	if report.Cycle.LastSuccess.IsZero() || j.dryRun {
		return
	}
	s, spent := &j.spend, report.Budget.Month
	told := slices.ContainsFunc(report.Notices, func(n policy.Notice) bool { return n.Topic == policy.TopicState || n.Topic == policy.TopicFirstMonth })
	if month := report.At.Month(); month != s.month || spent < s.previous && (told || report.Budget.PerMonth == 0) {
		*s = spendRecord{month: month}
	}
	j.require(spent >= s.previous, theBudget, sim.Event{At: report.At}, "the month's spend has fallen from %g to %g without a word", s.previous, spent)
	s.told = spent
}
