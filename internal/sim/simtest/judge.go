package simtest

import (
	"encoding/json"
	"fmt"
	"regexp"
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
	groups  map[string]config.Group // as the file has them
	managed map[string]config.Group // as it last had them with a mode that acts
	dryRun  bool

	// The cluster as each call last showed it.
	atReservations, atNodes, atJobs, atCloud sim.State
	slurmKnown, cloudKnown                   bool
	// The groups that scalerd has begun to watch, and those in its last cloud read.
	watched, inCloudRead map[string]config.Group

	saved      map[string]fleet.Limits // seen, and written to the state
	outside    map[string]outsideChange
	lastAsked  map[string]fleet.Update
	tokens     map[string]fleet.Update
	endangered map[string][]string // by the update that scalerd has in flight in a group
	fencing    *fenceCall
	decisions  int

	broken []string
}

type outsideChange struct {
	at     time.Time
	pinned bool // it lowered the ceiling
}

func newJudge() *judge {
	return &judge{
		managed: map[string]config.Group{}, saved: map[string]fleet.Limits{}, outside: map[string]outsideChange{},
		lastAsked: map[string]fleet.Update{}, tokens: map[string]fleet.Update{}, endangered: map[string][]string{},
	}
}

func acts(g config.Group) bool { return g.Mode == config.ModeOn || g.Mode == config.ModeGrowOnly }

func (j *judge) adopt(p *config.Policy) {
	old := j.groups
	j.groups = map[string]config.Group{}
	for _, g := range p.Groups {
		j.groups[g.Name] = g
		if acts(g) {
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

func (j *judge) restart(dryRun bool) {
	j.dryRun, j.watched, j.slurmKnown, j.cloudKnown = dryRun, j.groups, false, false
}

// require records a broken rule unless ok.
func (j *judge) require(ok bool, rule int, e sim.Event, format string, args ...any) {
	if !ok {
		j.broken = append(j.broken,
			fmt.Sprintf("rule %d is broken at %s by %q: %s", rule, e.At.Format(time.TimeOnly), e, fmt.Sprintf(format, args...)))
	}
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
	case sim.UpdateBegun:
		if e.By == sim.ByScalerd {
			j.updateBegun(e)
		}
	case sim.UpdateEnded:
		j.updateEnded(e)
	case sim.JobKilled, sim.JobMoved:
		j.require(e.By != sim.ByScalerd, 1, e, "a job that held nodes was ended")
	default:
	}
}

func (j *judge) answered(e sim.Event) {
	ok := e.Err == nil
	switch e.Call {
	case sim.ReadReservations:
		j.atReservations, j.slurmKnown, j.watched = e.State(), false, j.groups
	case sim.ReadNodes:
		j.atNodes = e.State()
	case sim.ReadJobs:
		j.atJobs, j.slurmKnown = e.State(), ok
	case sim.ReadCloud:
		if j.cloudKnown = ok; ok {
			j.atCloud, j.inCloudRead = e.State(), j.watched
		}
	case sim.CreateFence, sim.UpdateFence, sim.LiftFence:
		j.fenceMoved(e)
	case sim.SaveState:
		j.require(!j.dryRun || !ok, 7, e, "a dry run saved its state")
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
	if acts(g) || once && givesBack {
		if !named {
			return was
		}
		return g
	}
	j.require(named, 3, e, "the policy doesn't name group %q", name)
	j.require(!named, 7, e, "the mode is %s", g.Mode)
	return g
}
