package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

// failureSlack allows for a cloud's clock being behind scalerd's.
const failureSlack = 2 * time.Second

// Joins is the memory of a group whose nodes join Slurm as they boot.
type Joins struct {
	Nodes   map[string]string   `json:"nodes,omitempty"`   // the instance that each was last seen on
	Ending  map[string]*Removal `json:"ending,omitempty"`  // by instance, until the cloud shows it ending
	Strange time.Time           `json:"strange,omitzero"`  // since when some node has had no instance
	Ordered int                 `json:"ordered,omitempty"` // launches ever, to name those with no instance yet

	Unfit    map[string]time.Time `json:"unfit,omitempty"` // nodes that joined drained, and when
	Thinning Thinning             `json:"thinning,omitzero"`

	// Refusals to end an instance, in a row.
	Refusals int       `json:"refusals,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`
}

// Removal is a request to end an instance. Its node stays fenced while there is one.
type Removal struct {
	UnderWay bool `json:"under_way,omitempty"`
	// Sent is when the last try that may take effect returned.
	Sent  time.Time `json:"sent,omitzero"`
	Tries int       `json:"tries,omitempty"`
	Again time.Time `json:"again,omitzero"`
}

func (j *Joins) ends(i *fleet.Instance) bool { return i.Ending || j.Ending[i.ID] != nil }

// Removing reports whether an instance may yet be ended at scalerd's request.
func (g *GroupMemory) Removing() bool { return len(g.Joins.Ending) > 0 }

func (j *Joins) underWay() bool {
	for _, r := range j.Ending {
		if r.UnderWay {
			return true
		}
	}
	return false
}

func (j *Joins) removal(instance string) *Removal {
	if j.Ending == nil {
		j.Ending = map[string]*Removal{}
	}
	if j.Ending[instance] == nil {
		j.Ending[instance] = &Removal{}
	}
	return j.Ending[instance]
}

// Terminated records the result of asking for an instance to be ended.
func (m *Memory) Terminated(group, instance string, err error, now time.Time) {
	j := &m.group(group).Joins
	r := j.Ending[instance]
	if r == nil {
		return
	}
	r.Tries++
	r.UnderWay, r.Again = false, now.Add(retryDelay(r.Tries))
	switch fault := fleet.FaultOf(err); {
	case err == nil:
		r.Sent, r.Again = now, now.Add(showsWithin)
		j.Refusals, j.Failure = 0, ""
	case fault == "":
		r.Sent = now
	case r.Sent.IsZero(): // refusing a repeat says nothing of the first try
		delete(j.Ending, instance)
		if !now.Before(j.RetryAt) && fault != fleet.Changed {
			j.Refusals++
			j.Failure, j.RetryAt = err.Error(), now.Add(retryDelay(j.Refusals))
		}
	}
}

// observeRemovals forgets a request once it has taken effect, or no longer can.
func (j *Joins) observeRemovals(facts Facts, now time.Time) {
	if j.RetryAt.After(now.Add(lastRetry)) {
		j.RetryAt = now
	}
	if len(j.Ending) == 0 || !facts.read() {
		return
	}
	running := map[string]bool{}
	for _, i := range facts.Cloud.Instances {
		running[i.ID] = !i.Ending
	}
	maps.DeleteFunc(j.Ending, func(id string, r *Removal) bool {
		if r != nil && r.Sent.After(now) {
			r.Sent, r.Again = now, now
		}
		return r == nil || !r.UnderWay && (!running[id] || facts.Cloud.ReadAt.Sub(r.Sent) >= requestLife)
	})
}

// observeJoins brings every group whose nodes join up to date, and returns the
// cluster with their ghosts.
func (m *Memory) observeJoins(in Input, blind bool) Input {
	for _, facts := range in.Groups {
		m.Groups[facts.Config.Name].Joins.observeRemovals(facts, in.Now)
	}
	rolls := m.callRolls(in)
	for i, r := range rolls {
		if facts := in.Groups[i]; r != nil && facts.read() {
			g := m.Groups[facts.Config.Name]
			g.observeRoll(in, facts, r)
			g.observeThinning(in, facts, r)
			g.observeLaunches(in, facts, r, blind)
		}
	}
	return m.withGhosts(in, rolls)
}

func (g *GroupMemory) observeRoll(in Input, facts Facts, r *roll) {
	j := &g.Joins
	nodes := make(map[string]string, len(r.instances))
	for n := range r.dead.Union(r.retired).All() {
		node := &in.Slurm.Nodes[n]
		if was := cmp.Or(node.InstanceID, j.Nodes[node.Name]); was != "" {
			nodes[node.Name] = was
		}
	}
	removing := fenced(in.Slurm, RemovalFence(facts.Config.Name))
	for n, instance := range r.instances {
		nodes[in.Slurm.Nodes[n].Name] = instance.ID
		// With the state lost, the fence is the only sign of a request on its way.
		if !g.Settled && removing.Has(n) && !j.ends(instance) {
			j.removal(instance.ID).Sent = in.Now
		}
	}
	if g.Settled {
		j.watchArrivals(in, r, r.live.Union(r.strangers).Len()-g.Launches.Up)
	}
	j.Nodes = nodes
	if r.strangers.Empty() {
		j.Strange = time.Time{}
	} else if j.Strange.IsZero() || j.Strange.After(in.Now) {
		j.Strange = in.Now
	}
}

// awaited returns the instances that have yet to join, and counts the launches
// that have no instance.
func (g *GroupMemory) awaited(facts Facts, r *roll) (instances []string, unfilled int) {
	cloud := facts.Cloud
	size, filled := cloud.Size, cloud.Live()
	if facts.Config.Provider.Lever() == config.LeverFloor {
		if size, filled = cloud.Floor, r.live.Len(); g.Update != nil {
			size = max(size, g.Update.To.Floor)
		}
	} else if g.Update != nil && g.Update.Resize != nil {
		size = max(size, g.Update.Resize.To)
	}
	joined := make(map[*fleet.Instance]bool, len(r.instances))
	for _, instance := range r.instances {
		joined[instance] = true
	}
	var unjoined []*fleet.Instance
	for i := range cloud.Instances {
		if instance := &cloud.Instances[i]; !joined[instance] && !g.Joins.ends(instance) {
			unjoined = append(unjoined, instance)
		}
	}
	slices.SortFunc(unjoined, func(a, b *fleet.Instance) int { return cmp.Or(a.Launched.Compare(b.Launched), cmp.Compare(a.ID, b.ID)) })
	// Each stranger is taken to be on one of them, or on one that isn't listed yet.
	taken := min(r.strangers.Len(), len(unjoined))
	for _, instance := range unjoined[taken:] {
		instances = append(instances, instance.ID)
	}
	return instances, max(0, size-filled-(r.strangers.Len()-taken))
}

// observeLaunches is observeBoots for a group whose nodes join. A boot goes by
// the id of its instance, or by a number until it has one.
func (g *GroupMemory) observeLaunches(in Input, facts Facts, roll *roll, blind bool) {
	l := &g.Launches
	instances, unfilled := g.awaited(facts, roll)
	up := roll.live.Union(roll.strangers).Len()
	arrivals := up - l.Up
	r := round{}
	arrive := func(boot *Boot) {
		arrivals--
		r.succeeded = r.succeeded || boot.Overdue || !boot.Since.Before(l.Struck)
		if boot.Timed && !blind {
			r.took = max(r.took, in.Now.Sub(boot.Since))
		}
	}
	listed, joined := map[string]bool{}, map[string]bool{}
	for _, i := range facts.Cloud.Instances {
		listed[i.ID] = !i.Ending
	}
	for _, id := range g.Joins.Nodes {
		joined[id] = true
	}

	boots := make(map[string]*Boot, len(instances)+unfilled)
	for _, id := range instances {
		boots[id] = l.Boots[id]
	}
	var orders []string // oldest first
	for _, name := range slices.SortedFunc(maps.Keys(l.Boots), func(a, b string) int {
		return cmp.Or(l.Boots[a].Since.Compare(l.Boots[b].Since), cmp.Compare(a, b))
	}) {
		switch boot := l.Boots[name]; {
		case boot.Unfilled:
			orders = append(orders, name)
		case boots[name] != nil || g.Joins.Ending[name] != nil:
		case joined[name] || listed[name]:
			arrive(boot)
		case !boot.Overdue:
			r.fail("an instance ended before it joined Slurm")
		}
	}
	for ; arrivals > 0 && len(orders) > unfilled; orders = orders[1:] {
		arrive(l.Boots[orders[0]])
	}
	for _, id := range instances {
		if boots[id] != nil {
			continue
		}
		if boots[id] = (&Boot{Since: in.Now}); len(orders) > unfilled {
			order := l.Boots[orders[0]]
			// A wait for capacity says nothing of how long a boot takes.
			boots[id] = &Boot{Since: order.Since, Timed: order.Timed && !order.Overdue, Waited: in.Now.Sub(order.Since)}
			orders = orders[1:]
		}
	}
	for _, name := range orders[max(0, len(orders)-unfilled):] {
		boots[name] = l.Boots[name]
	}
	for range unfilled - len(orders) {
		g.Joins.Ordered++
		boots[fmt.Sprintf("launch %d of %s", g.Joins.Ordered, facts.Config.Name)] = &Boot{Since: in.Now, Timed: !blind, Unfilled: true}
	}
	l.Boots, l.Up = boots, up
	l.judgeLaunches(in, facts, &r)
	g.Joins.judgeUnfit(in, roll, &r)
	if l.account(r, facts.Config, in.Now) {
		g.Spot.note(in.Now)
	}
}

// judgeLaunches marks the launches that have failed, or have taken too long.
func (l *Launches) judgeLaunches(in Input, facts Facts, r *round) {
	if !names(in.Policy, facts.Config.Name) {
		return // it has no join_timeout, and a verdict would stand if the group came back
	}
	timeout := facts.Config.JoinTimeout
	overdueAfter := min(cmp.Or(l.overdueAfter(in.Policy, facts.Config), timeout), timeout)
	oldest, counted, refused := in.Now, l.ReasonAt, false
	for _, boot := range l.Boots {
		if boot.Since.Before(oldest) {
			oldest = boot.Since
		}
	}
	for _, f := range facts.Cloud.Failures {
		// A launch is first seen here up to a cycle after it was asked for.
		if f.At.After(counted) && oldest.Sub(f.At) < in.Policy.Daemon.Interval+failureSlack {
			r.fail(f.Cause)
			if refused = true; f.At.After(l.ReasonAt) {
				l.ReasonAt = f.At
			}
		}
	}
	for _, boot := range l.Boots {
		age := in.Now.Sub(boot.Since)
		if refused && boot.Unfilled {
			boot.Overdue = true
		}
		if !boot.Overdue && age >= overdueAfter {
			boot.Overdue = true
			r.fail("a node has not joined Slurm in " + span(overdueAfter))
		}
		if !boot.Unfilled && !boot.Expired && age-boot.Waited >= timeout {
			boot.Expired, r.missed = true, true
		}
	}
}
