package control

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// Explain answers a question about a job without calling a cloud or writing
// anything. What the clouds say it takes from the daemon's plan, or else from the state.
func Explain(p *config.Policy, snapshot *cluster.Snapshot, store Store, now time.Time, q policy.Question) (policy.Explanation, bool) {
	memory := &policy.Memory{}
	if stored, err := readState(store.Load); err == nil {
		memory = stored.Memory
	} else {
		q.Partial = true
	}
	// The decision is the daemon's, so its rights count and not the asker's.
	asDaemon := *snapshot
	asDaemon.Settings.Admin = q.Daemon == nil ||
		!slices.ContainsFunc(q.Daemon.Notices, func(n policy.Notice) bool { return n.Topic == policy.TopicRights })

	roster := memory.Roster(p)
	clouds := view{}
	for i := range roster {
		g := &roster[i]
		if _, seen := clouds[g.Provider]; !seen {
			clouds[g.Provider] = serviceView{reading: reading{Fleet: fleet.Fleet{Groups: map[string]fleet.Group{}}, at: now}, service: &policy.Service{Parallel: g.Provider != config.ProviderPCS}}
		}
		clouds[g.Provider].Groups[g.Name] = hearsay(g.Name, memory, q.Daemon)
	}
	in := join(p, roster, &asDaemon, clouds, now)
	for _, facts := range in.Groups {
		if reported := q.Daemon.Group(facts.Config.Name); facts.Cloud != nil && reported != nil && reported.Price != nil {
			facts.Cloud.Advice.Price, facts.Cloud.Advice.SpotPercent = *reported.Price, reported.SpotPercent
		} else if known := memory.Groups[facts.Config.Name]; facts.Cloud != nil && known != nil {
			facts.Cloud.Advice.SpotPercent = known.Spot.Percent
		}
	}
	// The cloud's list of instances is not to be had, so no launch is judged by it.
	blind := in
	blind.Groups = slices.Clone(in.Groups)
	for i, facts := range in.Groups {
		if facts.Config.Provider.Lever().NodesJoin() {
			blind.Groups[i].Cloud = &policy.Cloud{Group: fleet.Group{Err: policy.ErrNotRead}, Advice: facts.Cloud.Advice, Service: facts.Cloud.Service}
		}
	}
	memory.Observe(blind)
	for name, g := range memory.Groups {
		if reported := q.Daemon.Group(name); reported != nil {
			catchUp(g, reported)
		}
	}
	return policy.Explain(in, memory, q)
}

// catchUp takes from the daemon's report what its state may not have yet.
func catchUp(g *policy.GroupMemory, reported *policy.GroupPlan) {
	l := &g.Launches
	g.Update, g.Trial.Verdict = reported.Update, reported.PowerUp
	l.BootTime, l.Until = time.Duration(reported.BootSeconds*float64(time.Second)), reported.BackoffUntil
	if reported.Provider.Lever().NodesJoin() {
		l.Boots = map[string]*policy.Boot{}
		for i := range reported.Booting {
			l.Boots[fmt.Sprint("launch ", i)] = &policy.Boot{Overdue: !reported.BackoffUntil.IsZero()}
		}
	}
	if l.Strikes == 0 && !l.Until.IsZero() {
		l.Strikes, l.Cause = 1, "scalerd status has the cause"
	} else if reported.Health == policy.Healthy {
		l.Strikes = 0
	}
}

// hearsay is a group as the daemon last saw it in its cloud.
func hearsay(name string, memory *policy.Memory, daemon *policy.Plan) fleet.Group {
	group := fleet.Group{Status: fleet.Ready}
	var flight *policy.Flight
	switch reported, known := daemon.Group(name), memory.Groups[name]; {
	case reported != nil && !reported.Known:
		return fleet.Group{Err: errors.New("scalerd status has the cloud's answer")}
	case reported != nil:
		group.Limits, flight = fleet.Limits{Floor: reported.Floor, Ceiling: reported.Ceiling}, reported.Update
		group.Spot, group.Strategy = reported.Spot, reported.Strategy
	case known != nil && known.Seen != nil:
		group.Limits, flight, group.Spot = *known.Seen, known.Update, known.Spot.Percent > 0
	default:
		return fleet.Group{Err: errors.New("neither the daemon nor its state tells what the cloud holds")}
	}
	if known := memory.Groups[name]; known != nil {
		for _, id := range known.Joins.Nodes {
			group.Instances = append(group.Instances, fleet.Instance{ID: id})
		}
	}
	if flight != nil {
		group.Status = fleet.Updating
	}
	return group
}
