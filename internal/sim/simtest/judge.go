package simtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/fleet"
	"scalerd/internal/sim"
)

// Job ids are made to stand out, so that one in a report can be found.
const lastJobID = 987650000

var jobID = regexp.MustCompile(`\b98765\d{4}\b`)

// judge holds scalerd to its rules, from the policy file and what the simulator
// saw. It holds against it only what its reads could have told it.
type judge struct {
	policy  *config.Policy
	groups  map[string]config.Group // as the file has them
	managed map[string]config.Group // as it last had them with a mode that acts
	aliases map[string]string
	dryRun  bool

	// The cluster as each call last showed it.
	atReservations, atNodes, atJobs, atCloud sim.State
	decidedAt                                time.Time // by scalerd's clock
	skew                                     time.Duration
	clockWasSet                              bool
	lastRead                                 time.Time
	slurmKnown, cloudKnown                   bool
	// The groups that scalerd has begun to watch, and those in its last cloud read.
	watched, inCloudRead map[string]config.Group

	saved      map[string]fleet.Limits // seen, and written to the state
	outside    map[string]outsideChange
	lastAsked  map[string]fleet.Update
	tokens     map[string]fleet.Update
	endangered map[string][]string // by the update that scalerd has in flight in a group
	unguarded  map[string]bool     // the fence of that update ran out while scalerd could not renew it
	overtaken  map[string]bool     // someone has changed the limits since scalerd last asked to
	updating   string              // the group that scalerd knows it is updating
	fencing    *fenceCall
	poweredUp  map[string]bool // ever, by scalerd
	evicting   bool
	spend      spendRecord
	purse      purse
	scaler     scalerRecord
	decisions  int

	broken []string
}

type outsideChange struct {
	at     time.Time
	pinned bool // it lowered the ceiling
}

func newJudge() *judge {
	return &judge{
		scaler:  scalerRecord{unfenced: map[string]bool{}},
		managed: map[string]config.Group{}, saved: map[string]fleet.Limits{}, outside: map[string]outsideChange{},
		lastAsked: map[string]fleet.Update{}, tokens: map[string]fleet.Update{}, endangered: map[string][]string{},
		aliases: map[string]string{}, poweredUp: map[string]bool{}, unguarded: map[string]bool{}, overtaken: map[string]bool{},
	}
}

func acts(mode config.Mode) bool { return mode == config.ModeOn || mode == config.ModeGrowOnly }

// mode is the one that was in force when scalerd last decided.
func (j *judge) mode(name string) config.Mode {
	g := j.groups[name]
	inForce, _ := g.At(j.decidedAt, 0)
	return inForce.Mode
}

func (j *judge) adopt(p *config.Policy) {
	p = j.bySimulatedNames(p)
	old := j.groups
	j.policy, j.groups = p, map[string]config.Group{}
	j.purse.adopt(p)
	for _, g := range p.Groups {
		j.groups[g.Name] = g
		if was, once := j.managed[g.Name]; acts(g.Mode) {
			// scalerd gives a group back by the last policy that a cycle ran under.
			if once {
				g.Min = min(g.Min, was.Min)
			}
			j.managed[g.Name] = g
		}
	}
	for name, was := range old {
		if g, named := j.groups[name]; !named {
			delete(j.saved, name)
			delete(j.outside, name)
		} else if g.Max != was.Max {
			j.outside[name] = outsideChange{at: j.outside[name].at}
		}
	}
}

// bySimulatedNames returns the policy with each group that lists its nodes named
// as the simulator names it.
func (j *judge) bySimulatedNames(p *config.Policy) *config.Policy {
	named := *p
	named.Groups, named.Pools = slices.Clone(p.Groups), slices.Clone(p.Pools)
	for i := range named.Groups {
		g := &named.Groups[i]
		if stem, _, listed := strings.Cut(g.Nodes, "-["); listed {
			j.aliases[g.Name], g.Name = stem, stem
		}
	}
	for i, pool := range named.Pools {
		named.Pools[i].Groups = nil
		for _, name := range pool.Groups {
			named.Pools[i].Groups = append(named.Pools[i].Groups, j.simulated(name))
		}
	}
	return &named
}

func (j *judge) simulated(group string) string { return cmp.Or(j.aliases[group], group) }

func (j *judge) restart(dryRun bool) {
	j.dryRun, j.watched, j.slurmKnown, j.cloudKnown = dryRun, j.groups, false, false
	j.spend.told = j.spend.previous
	if j.purse.unsavedUpdate {
		j.updating = ""
	}
	j.scaler.known = false
	j.purse.restart()
}

// stateLost excuses scalerd from what it could know only from its state.
func (j *judge) stateLost() {
	clear(j.saved)
	clear(j.outside)
	j.purse.stateLost()
}

// require records a broken rule unless ok.
func (j *judge) require(ok bool, rule int, e sim.Event, format string, args ...any) {
	if ok {
		return
	}
	what := fmt.Sprint("rule ", rule)
	if rule == theBudget {
		what = "the budget"
	}
	j.broken = append(j.broken, fmt.Sprintf("%s is broken at %s by %q: %s", what, e.At.Format(time.TimeOnly), e, fmt.Sprintf(format, args...)))
}

func (j *judge) observe(e sim.Event) {
	switch e.Kind {
	case sim.Answered:
		j.answered(e)
	case sim.FenceAsked, sim.LiftAsked:
		j.fenceAsked(e)
	case sim.CommandAsked:
		j.commandAsked(e)
	case sim.UpdateAsked:
		j.updateAsked(e)
	case sim.ResizeAsked:
		j.resizeAsked(e)
	case sim.TerminateAsked:
		j.terminateAsked(e)
	case sim.Malformed:
		j.require(false, 8, e, "its size is outside its limits")
	case sim.Resized:
		// No token tells a request that was given up on from a new one.
		if e.Late || e.By == sim.ByAdmin {
			j.purse.upset()
		}
		j.checkCaps(e)
	case sim.ExpediteAsked:
		j.require(!j.dryRun, 7, e, "a dry run wrote")
	case sim.BeginOverruled:
		j.require(false, 5, e, "its user had asked for a later start")
	case sim.UpdateBegun:
		if e.By == sim.ByScalerd {
			j.updateBegun(e)
		} else {
			j.purse.upset()
		}
	case sim.UpdateEnded:
		j.updateEnded(e)
	case sim.JobKilled, sim.JobMoved:
		excused := j.unguarded[e.Group] || e.Kind == sim.JobMoved && j.evicting || j.joinedTooLate(e)
		j.require(e.By != sim.ByScalerd || excused, 1, e, "a job that held nodes was ended")
	case sim.FenceLapsed:
		j.fenceLapsed(e)
	case sim.NodeWoken:
		j.checkCaps(e)
	case sim.NodeEdited:
		j.purse.upset()
	case sim.PriceRose:
		j.purse.priceRose()
	case sim.ClockSet:
		j.clockSet(e.Until.Sub(e.At))
	default:
	}
}

// clockSet excuses scalerd from respect_manual, which a clock can cut short.
func (j *judge) clockSet(skew time.Duration) {
	j.skew, j.clockWasSet = skew, true
	for name, change := range j.outside {
		j.outside[name] = outsideChange{pinned: change.pinned}
	}
}

func (j *judge) answered(e sim.Event) {
	ok := e.Err == nil
	j.purse.answered(e.Call, ok)
	switch e.Call {
	case sim.ReadReservations:
		j.atReservations, j.slurmKnown, j.watched = e.State(), false, j.groups
	case sim.ReadNodes:
		j.atNodes = e.State()
	case sim.ReadJobs:
		j.atJobs, j.slurmKnown, j.decidedAt = e.State(), ok, e.At.Add(j.skew)
		if ok {
			j.lastRead = e.At
			for name, g := range j.groups {
				if acts(g.Mode) {
					j.managed[name] = g
				}
			}
		}
	case sim.ReadCloud:
		if j.cloudKnown = ok; ok {
			j.atCloud, j.inCloudRead = e.State(), j.watched
		}
	case sim.ReadScaler:
		if j.scaler.known = ok; ok {
			j.scaler.at = e.State()
		}
	case sim.CreateFence, sim.UpdateFence, sim.LiftFence:
		j.fenceMoved(e)
		j.checkCaps(e)
	case sim.UpdateCloud:
		j.lastAsked[e.Update.Group] = e.Update
		j.checkCaps(e)
	case sim.CommandNodes:
		j.evicting = false
		j.checkCaps(e)
	case sim.SaveState:
		j.require(!j.dryRun || !ok, 7, e, "a dry run saved its state")
		if ok {
			j.spend.saved()
		}
		if ok && j.cloudKnown {
			for name := range j.groups {
				if _, read := j.inCloudRead[name]; read {
					j.saved[name] = j.atCloud.Groups[name].Limits
				}
			}
		}
	default:
	}
}

// published checks a report, whenever it has news of an action.
func (j *judge) published(report *control.Report) {
	j.checkSpend(report)
	decisions := 0
	for _, taken := range report.Taken {
		decisions += taken.Count
	}
	if decisions == j.decisions {
		return
	}
	j.decisions = decisions
	text, err := json.Marshal(report.Plan)
	if err != nil || jobID.Match(text) {
		j.broken = append(j.broken, fmt.Sprintf("rule 10 is broken: the plan names a job, or can't be shown (%v): %s", err, text))
	}
}

// mayWrite checks what holds for every write, and returns the group's policy.
// A group that scalerd once managed may still be given back.
func (j *judge) mayWrite(e sim.Event, name string, givesBack bool) config.Group {
	j.require(!j.dryRun, 7, e, "a dry run wrote")
	j.require(j.slurmKnown, 4, e, "the last read of Slurm was not whole")
	g, named := j.groups[name]
	was, once := j.managed[name]
	if acts(j.mode(name)) || once && givesBack {
		if !named {
			return was
		}
		return g
	}
	j.require(named, 3, e, "the policy doesn't name group %q", name)
	j.require(!named, 7, e, "the mode is %s", j.mode(name))
	return g
}
