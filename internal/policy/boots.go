package policy

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/nodeset"
)

const (
	// longestBackoff and breakerBackoff are multiples of a group's backoff.
	longestBackoff = 10
	breakerBackoff = 100
	// breakerRounds of missed boots in a row trip the breaker.
	breakerRounds = 5
	// blindSpell is a gap between cycles in which a node could have come and gone.
	blindSpell = 3 * time.Minute
	// slowBoot is the least that a boot may take where there is no other group to try.
	slowBoot = 10 * time.Minute
)

// Launches is what a group's boots have shown.
type Launches struct {
	Boots    map[string]*Boot `json:"boots,omitempty"` // in progress, by node
	Up       int              `json:"up,omitempty"`    // nodes, at the last cycle
	BootTime time.Duration    `json:"boot_time,omitempty"`

	// Strikes counts the back-offs since a boot last succeeded, and Missed those
	// in which a node was paid for and never came up.
	Strikes  int       `json:"strikes,omitempty"`
	Missed   int       `json:"missed,omitempty"`
	MissedIn int       `json:"missed_in,omitempty"` // the last strike that counted as missed
	Struck   time.Time `json:"struck,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	Cause    string    `json:"cause,omitempty"`
	ReasonAt time.Time `json:"reason_at,omitzero"` // of the last node reason that was counted
	Failures int       `json:"failures,omitempty"` // ever
}

// Boot is a node that is booting.
type Boot struct {
	Since   time.Time `json:"since"`
	Timed   bool      `json:"timed,omitempty"` // its start was seen
	Overdue bool      `json:"overdue,omitempty"`
	Excused bool      `json:"excused,omitempty"` // it overlaps a lowering update
	// Where nodes join: it has no instance yet, or one that is past join_timeout.
	Unfilled bool `json:"unfilled,omitempty"`
	Expired  bool `json:"expired,omitempty"`
	// Waited is how long it had no instance, which join_timeout doesn't count.
	Waited time.Duration `json:"waited,omitempty"`

	node int // where it was in the last snapshot
}

func (l *Launches) tripped() bool { return l.Missed >= breakerRounds }

// launchFailures are the words in which PCS, ParallelCluster, CycleCloud and
// Google's toolkit give a node's reason when it could not be started.
var launchFailures = []string{"failed to launch", "failure when resuming", "cyclecloud_node_failure", "gcp error"}

func failedToLaunch(reason string) bool {
	reason = strings.ToLower(reason)
	return slices.ContainsFunc(launchFailures, func(words string) bool { return strings.Contains(reason, words) })
}

// failedHealthCheck knows the reasons of the PCS health agent and of LBNL's NHC.
func failedHealthCheck(reason string) bool {
	return strings.HasPrefix(reason, "pcs-healthcheck:") || strings.HasPrefix(reason, "NHC:")
}

// missedBoot reports whether Slurm, and no one else, gave up on the node.
func missedBoot(reason string) bool {
	return strings.TrimPrefix(reason, cluster.EvictReason+" : ") == cluster.MissedBootReason
}

// locate finds a node by name, trying first where it last was.
func locate(nodes []cluster.Node, name string, last int) int {
	if last >= 0 && last < len(nodes) && nodes[last].Name == name {
		return last
	}
	return slices.IndexFunc(nodes, func(n cluster.Node) bool { return n.Name == name })
}

// round is what the boots of one cycle showed.
type round struct {
	succeeded bool
	cameUp    int
	took      time.Duration // the longest timed boot
	failed    int
	cause     string
	missed    bool
	counted   nodeset.Set // nodes whose reason is already accounted for
}

func (r *round) fail(cause string) {
	r.failed++
	r.cause = max(r.cause, cause) // whatever the order of the nodes
}

// excuseBoots notes that a lowering update may end the boots in progress through
// no fault of theirs. Slurm may show that only after the update is over.
func (g *GroupMemory) excuseBoots() {
	if g.Update != nil && g.Update.Lowers() {
		for _, boot := range g.Launches.Boots {
			boot.Excused = true
		}
	}
}

// observeBoots times boots, and puts the group in back-off when they fail.
func (g *GroupMemory) observeBoots(in Input, facts Facts, blind bool) {
	l := &g.Launches
	booting := facts.Nodes.Intersect(in.Slurm.States.Booting)
	var r round
	if trial := g.observeTrial(in, facts, &r); trial >= 0 {
		booting.Remove(trial)
	}
	excused := blind || g.Lowered.Equal(in.Now)
	overdueAfter := l.overdueAfter(in.Policy, facts.Config)
	for name, boot := range l.Boots {
		boot.node = locate(in.Slurm.Nodes, name, boot.node)
		switch {
		case boot.node >= 0 && booting.Has(boot.node):
			if blind {
				break // it may be another boot of that node
			}
			booting.Remove(boot.node)
			overdue := overdueAfter > 0 && in.Now.Sub(boot.Since) >= overdueAfter
			if overdue && !boot.Overdue {
				r.fail("a boot has taken more than " + span(overdueAfter))
			}
			boot.Overdue = overdue
			continue
		case boot.node >= 0:
			l.bootEnded(in, boot, blind, excused || boot.Excused, &r)
		}
		delete(l.Boots, name)
	}
	for node := range booting.All() {
		if l.Boots == nil {
			l.Boots = map[string]*Boot{}
		}
		l.Boots[in.Slurm.Nodes[node].Name] = &Boot{Since: in.Now, Timed: !blind, node: node}
	}
	// A quick boot can begin and end between two cycles.
	up := facts.Nodes.Intersect(in.Slurm.States.Up).Minus(in.Slurm.States.Down).Len()
	r.succeeded, l.Up = r.succeeded || up > l.Up+r.cameUp, up
	l.readReasons(in, facts, &r)
	if l.account(r, facts.Config, in.Now) {
		g.Spot.note(in.Now)
	}
}

// overdueAfter is how long a boot may take, or 0 to leave that to ResumeTimeout.
func (l *Launches) overdueAfter(p *config.Policy, g *config.Group) time.Duration {
	if pool, rank := poolOf(p, g.Name); pool != nil && rank < len(pool.Groups)-1 {
		return max(pool.FallbackAfter, l.BootTime*3/2, time.Second)
	}
	if l.BootTime == 0 {
		return 0
	}
	return max(slowBoot, 3*l.BootTime)
}

func (l *Launches) bootEnded(in Input, boot *Boot, blind, excused bool, r *round) {
	states, reason := &in.Slurm.States, in.Slurm.Nodes[boot.node].Reason
	if states.Up.Has(boot.node) && !states.Down.Has(boot.node) {
		r.cameUp++
		if states.Drained.Has(boot.node) && failedHealthCheck(reason) {
			r.fail("a node failed its health check; sinfo -R says why") // NHC's words can name a user or a job
			r.missed = true                                             // paid for, and of no use
			return
		}
		// A boot from before the failure says nothing of capacity since.
		r.succeeded = r.succeeded || boot.Overdue || !boot.Since.Before(l.Struck)
		if boot.Timed && !blind {
			r.took = max(r.took, in.Now.Sub(boot.Since))
		}
		return
	}
	if excused {
		return
	}
	r.counted.Add(boot.node)
	r.missed = r.missed || missedBoot(reason)
	switch {
	case boot.Overdue: // counted when it became so
	case failedToLaunch(reason) || missedBoot(reason):
		r.fail(reason)
	default:
		r.fail("a node was woken and never came up")
	}
}

// readReasons finds the failures that came and went between two cycles.
func (l *Launches) readReasons(in Input, facts Facts, r *round) {
	states := &in.Slurm.States
	suspects := facts.Nodes
	// Any failed launch leaves a job waiting or a node on its way down.
	if len(in.Slurm.Pending) == 0 && !suspects.Overlaps(states.Booting) {
		suspects = suspects.Intersect(states.Stopping).Union(suspects.Intersect(states.Down), r.counted)
	}
	since := l.ReasonAt
	for i := range suspects.All() {
		node := &in.Slurm.Nodes[i]
		if node.Reason == "" || !node.ReasonAt.After(since) || !failedToLaunch(node.Reason) && !missedBoot(node.Reason) {
			continue
		}
		if node.ReasonAt.After(l.ReasonAt) {
			l.ReasonAt = node.ReasonAt
		}
		// A reason outlives its state, so only a fresh one counts.
		if !r.counted.Has(i) && in.Now.Sub(node.ReasonAt).Abs() < max(facts.Config.Backoff, 2*in.Policy.Daemon.Interval) {
			r.fail(node.Reason)
			r.missed = r.missed || missedBoot(node.Reason)
		}
	}
}

// account reports whether a new back-off has begun.
func (l *Launches) account(r round, g *config.Group, now time.Time) (struck bool) {
	switch {
	case r.took == 0:
	case l.BootTime == 0:
		l.BootTime = r.took
	case r.took > l.BootTime: // being late costs more than being early
		l.BootTime += (min(r.took, 3*l.BootTime) - l.BootTime) / 2
	default:
		l.BootTime += (r.took - l.BootTime) / 8
	}
	// A failure that nothing has tried again for so long says nothing of now.
	stale := len(l.Boots) == 0 && !l.tripped() && now.Sub(l.Until) >= longestBackoff*g.Backoff
	if (r.succeeded || stale) && r.failed == 0 {
		l.Strikes, l.Missed, l.MissedIn, l.Until, l.Cause = 0, 0, 0, time.Time{}, ""
	}
	l.Failures += r.failed
	// Failures during a back-off are of boots from before it.
	if struck = r.failed > 0 && !now.Before(l.Until); struck {
		l.Strikes++
		l.Struck, l.Cause = now, r.cause
		wait := min(g.Backoff<<min(l.Strikes-1, longestBackoff), longestBackoff*g.Backoff)
		l.Until = now.Add(jitter(wait, g.Name, now))
	}
	if r.missed && l.MissedIn < l.Strikes {
		l.MissedIn = l.Strikes
		if l.Missed++; l.tripped() {
			l.Until = now.Add(breakerBackoff * g.Backoff)
		}
	}
	return struck
}

// jitter takes up to a fifth off a wait, the same for the same group and time.
func jitter(wait time.Duration, group string, now time.Time) time.Duration {
	hash := fnv.New32a()
	hash.Write(now.AppendFormat([]byte(group), time.RFC3339))
	return wait - wait/5000*time.Duration(hash.Sum32()%1000)
}

// undoClockJump ends a back-off, and restarts the boots, that began in the future.
func (l *Launches) undoClockJump(now time.Time) {
	if l.Struck.After(now) {
		l.Struck, l.Until = now, now
	}
	if l.ReasonAt.After(now.Add(time.Minute)) {
		l.ReasonAt = now
	}
	for name, boot := range l.Boots {
		if boot == nil || boot.Since.After(now) {
			delete(l.Boots, name)
		}
	}
}
