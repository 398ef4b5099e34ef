package control

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/hostlist"
	"scalerd/internal/policy"
)

const keptDecisions = 50

// journal publishes reports and writes the log: a line for each decision, and
// one when a condition begins or ends, but none while nothing changes.
type journal struct {
	log    *zap.Logger
	now    func() time.Time
	report atomic.Pointer[Report]

	mu          sync.Mutex
	failing     map[actionKey]bool
	intended    map[actionKey]string // in a dry run: the reasons last logged
	saveFailing bool
}

type actionKey struct {
	group string
	kind  policy.Kind
	fence string
}

func keyOf(a policy.Action) actionKey {
	key := actionKey{group: a.Group, kind: a.Kind}
	if a.Lease != nil {
		key.fence = a.Lease.Name
	}
	return key
}

func newJournal(opts Options) *journal {
	j := &journal{log: opts.Log, now: opts.Now, failing: map[actionKey]bool{}}
	j.report.Store(&Report{DryRun: opts.DryRun, Reload: ReloadReport{LastSuccess: opts.Now()}})
	return j
}

// edit publishes a changed copy of the report. Its slices are shared with the
// old one, so change must replace them and not write to them.
func (j *journal) edit(change func(*Report)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := *j.report.Load()
	change(&r)
	j.report.Store(&r)
}

func (j *journal) count(add func(*ErrorCounts)) { j.edit(func(r *Report) { add(&r.Errors) }) }

func (j *journal) scheduled(next time.Duration) { j.edit(func(r *Report) { r.Cycle.Next = next }) }

func (j *journal) reloaded(err error) {
	j.edit(func(r *Report) {
		if err != nil {
			j.log.Error("the policy was not reloaded; the running one stays", zap.Error(err))
			r.Reload.Error = err.Error()
			return
		}
		j.log.Info("policy reloaded")
		r.Reload = ReloadReport{LastSuccess: j.now()}
	})
}

func (j *journal) saved(err error) {
	j.edit(func(r *Report) {
		if err != nil {
			r.Errors.State++
		}
		if err != nil && !j.saveFailing {
			j.log.Error("the state can't be saved", zap.Error(err))
		}
		j.saveFailing = err != nil
	})
}

// acted records an action that was tried. One that keeps failing is told once.
func (j *journal) acted(action policy.Action, err error) {
	j.edit(func(r *Report) {
		key := keyOf(action)
		decision := Decision{At: j.now(), Group: action.Group, Kind: action.Kind, Reason: action.Reason}
		switch {
		case err == nil:
			delete(j.failing, key)
			j.log.Info(string(action.Kind), fields(action)...)
			r.Taken = withTaken(r.Taken, action)
		case j.failing[key] && action.Update == nil:
			return
		default:
			j.failing[key] = true
			j.log.Warn(string(action.Kind)+" failed", append(fields(action), zap.Error(err))...)
			decision.Error = err.Error()
		}
		r.Decisions = append([]Decision{decision}, r.Decisions[:min(len(r.Decisions), keptDecisions-1)]...)
	})
}

// planned logs the actions of a dry run that the last cycle didn't have.
func (j *journal) planned(actions []policy.Action) {
	intended := map[actionKey]string{}
	for _, action := range actions {
		key := keyOf(action)
		intended[key] = action.Reason
		if j.intended[key] != action.Reason {
			j.log.Info("would "+string(action.Kind), fields(action)...)
		}
	}
	j.intended = intended
}

func fields(a policy.Action) []zap.Field {
	f := []zap.Field{zap.String("group", a.Group), zap.String("reason", a.Reason)}
	key := "nodes"
	if a.Lease != nil {
		key = "fenced"
		f = append(f, zap.String("fence", a.Lease.Name))
	}
	if len(a.Nodes) > 0 {
		f = append(f, zap.String(key, hostlist.Compress(a.Nodes)))
	}
	if len(a.Instances) > 0 {
		f = append(f, zap.Strings("instances", a.Instances))
	}
	return f
}

func withTaken(taken []ActionCount, a policy.Action) []ActionCount {
	taken = slices.Clone(taken)
	i := slices.IndexFunc(taken, func(c ActionCount) bool { return c.Group == a.Group && c.Kind == a.Kind })
	if i < 0 {
		return append(taken, ActionCount{a.Group, a.Kind, 1})
	}
	taken[i].Count++
	return taken
}

// cycled publishes a cycle. A failed one has no plan, and the last one stays.
func (j *journal) cycled(plan *policy.Plan, took time.Duration, err error) {
	j.edit(func(r *Report) {
		r.Cycle.Count++
		r.Cycle.Duration, r.Cycle.Ended = took, j.now()
		if err != nil {
			if r.Cycle.Error == "" {
				j.log.Error("cycles are failing, and nothing changes until they succeed", zap.Error(err))
			}
			r.Cycle.Error = err.Error()
			return
		}
		if r.Cycle.Error != "" {
			j.log.Info("cycles succeed again")
		}
		j.logLimits(r.Groups, plan.Groups)
		j.logNotices(r.Notices, plan.Notices)
		if plan.Unreadable > 0 && r.Unreadable == 0 {
			j.log.Warn("some jobs can't be understood, and are skipped", zap.Int("jobs", plan.Unreadable))
		}
		r.Plan, r.Cycle.Error, r.Cycle.LastSuccess = *plan, "", r.Cycle.Ended
		r.Taken = slices.DeleteFunc(slices.Clone(r.Taken), func(c ActionCount) bool {
			return !slices.ContainsFunc(plan.Groups, func(g policy.GroupPlan) bool { return g.Name == c.Group })
		})
	})
}

func (j *journal) logLimits(before, after []policy.GroupPlan) {
	was := map[string]policy.Limit{}
	for _, g := range before {
		was[g.Name] = g.LimitedBy
	}
	for _, g := range after {
		if g.LimitedBy != "" && g.LimitedBy != was[g.Name] {
			j.log.Info("held", zap.String("group", g.Name), zap.String("limit", string(g.LimitedBy)),
				zap.String("reason", g.Holds[len(g.Holds)-1].Reason))
		}
	}
}

func (j *journal) logNotices(before, after []policy.Notice) {
	has := func(notices []policy.Notice, n policy.Notice) bool {
		return slices.ContainsFunc(notices, func(m policy.Notice) bool { return m.Group == n.Group && m.Topic == n.Topic })
	}
	about := func(n policy.Notice) []zap.Field {
		if n.Group == "" {
			return nil
		}
		return []zap.Field{zap.String("group", n.Group)}
	}
	for _, n := range after {
		if !has(before, n) && n.Topic != policy.TopicActionFailed { // acted has logged that
			j.log.Warn(string(n.Topic), append(about(n), zap.String("notice", n.Text))...)
		}
	}
	for _, n := range before {
		if !has(after, n) {
			j.log.Info(string(n.Topic)+" is over", about(n)...)
		}
	}
}
