// Package simtest runs the real controller on a simulated cluster, and fails
// the test as soon as it breaks one of scalerd's rules.
package simtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
)

const (
	// maxCycles is how many cycles the daemon runs in a row, follow-ups included.
	maxCycles = control.MaxFollowUps + 1
	// storyLines is how much of the history a failed test prints.
	storyLines = 150
)

// Rig is a simulated cluster with scalerd running on it.
type Rig struct {
	*sim.Cluster
	Controller *control.Controller // nil while scalerd is stopped
	Policy     *config.Policy
	Events     []sim.Event // all but the answers to calls
	// Between runs before each of scalerd's calls, and may fail it.
	Between func(sim.Call) sim.Fault

	t     testing.TB
	judge *judge
	story []string
}

// New starts scalerd under a policy, which needs no [pcs] table. No cycle has
// run yet.
func New(t testing.TB, spec sim.Spec, policyText string) *Rig {
	t.Helper()
	r := &Rig{t: t, judge: newJudge()}
	spec.Observe, spec.LastJob = r.observe, lastJobID
	r.Cluster = sim.New(spec)
	r.Intercept(r.before)
	r.adopt(r.parse(policyText))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("how it ended:\n%s", strings.Join(r.story[max(0, len(r.story)-storyLines):], "\n"))
		}
	})
	r.Restart()
	return r
}

func (r *Rig) parse(text string) *config.Policy {
	r.t.Helper()
	if !strings.Contains(text, "[pcs]") {
		text += "\n[pcs]\ncluster = \"simulated\"\n"
	}
	p, err := config.Parse("policy.toml", []byte(text))
	if err != nil {
		r.t.Fatalf("%v\n%s", err, text)
	}
	return p
}

func (r *Rig) adopt(p *config.Policy) {
	r.Policy = p
	r.judge.adopt(p)
}

func (r *Rig) observe(e sim.Event) {
	if e.Kind != sim.Answered || e.Err != nil {
		r.tell(e.At, e.String())
	}
	r.judge.observe(e)
	if e.Kind != sim.Answered {
		e.State = nil
		r.Events = append(r.Events, e)
	}
}

func (r *Rig) tell(at time.Time, line string) {
	r.story = append(r.story, at.Format(time.TimeOnly)+" "+line)
}

// Note adds a line to the history that a failed test prints.
func (r *Rig) Note(format string, args ...any) { r.tell(r.Now(), "# "+fmt.Sprintf(format, args...)) }

type storyWriter struct{ *Rig }

func (w storyWriter) Write(line []byte) (int, error) {
	w.tell(w.Now(), "> "+strings.TrimSpace(string(line)))
	return len(line), nil
}

func (r *Rig) before(call sim.Call) (fault sim.Fault) {
	if call == sim.LoadState || call == sim.SetStateAside {
		return fault
	}
	if r.Between != nil && r.Controller != nil {
		fault = r.Between(call)
	}
	if r.Controller == nil {
		return sim.Unreachable // nothing that a killed process would have done gets out
	}
	return fault
}

// Kill stops scalerd at once. From Between, it does so just before that call.
func (r *Rig) Kill() {
	r.Note("scalerd is killed")
	r.Controller = nil
}

// Restart starts a new scalerd from the saved state.
func (r *Rig) Restart() { r.t.Helper(); r.start(false) }

// RestartDry is Restart with --dry-run.
func (r *Rig) RestartDry() { r.t.Helper(); r.start(true) }

func (r *Rig) start(dryRun bool) {
	r.t.Helper()
	r.Note("scalerd starts, with dry run %t", dryRun)
	r.judge.restart(dryRun)
	format := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", ConsoleSeparator: " "})
	options := r.Options(zap.New(zapcore.NewCore(format, zapcore.AddSync(storyWriter{r}), zap.InfoLevel)))
	options.DryRun = dryRun
	controller, err := control.New(r.t.Context(), r.Policy, options)
	if err != nil {
		r.t.Fatalf("starting scalerd: %v", err)
	}
	r.Controller = controller
}

// SpoilState changes the state files, and excuses scalerd from what they held.
func (r *Rig) SpoilState(change func(*sim.Files)) {
	r.EditFiles(change)
	r.judge.stateLost()
}

// Closed reports whether scalerd has brought the cluster under per_hour and
// max_vcpus, so that passing them would now fail the test.
func (r *Rig) Closed() bool { return r.judge.purse.closed }

// Reload saves another policy, and reports whether scalerd took it. One that it
// refuses is forgotten.
func (r *Rig) Reload(policyText string) bool {
	r.t.Helper()
	p := r.parse(policyText)
	r.Note("the policy becomes: %s", strings.Join(strings.Fields(policyText), " "))
	if c := r.Controller; c != nil {
		if c.Reload(r.t.Context(), p, nil); c.Report().Reload.Error != "" {
			return false
		}
	}
	r.adopt(p)
	return true
}

// Queue submits n jobs that Slurm must accept, and returns their ids.
func (r *Rig) Queue(n int, job sim.Job) (ids []uint32) {
	r.t.Helper()
	for range n {
		id, err := r.Submit(job)
		if err != nil {
			r.t.Fatalf("submitting %+v: %v", job, err)
		}
		ids = append(ids, id)
	}
	return ids
}

// Step runs a cycle and its follow-ups, then lets one interval pass. It returns
// the last cycle's error.
func (r *Rig) Step() (err error) {
	r.t.Helper()
	r.Advance(0)
	if c, ctx := r.Controller, r.t.Context(); c != nil {
		c.SyncClouds(ctx)
		for cycles, again := 0, true; again && cycles < maxCycles; cycles++ {
			again, err = c.Cycle(ctx)
			r.judge.cycled(r.State)
			c.SyncClouds(ctx)
			r.Advance(0)
		}
		r.judge.published(c.Report())
	}
	r.Advance(r.Policy.Daemon.Interval)
	if len(r.judge.broken) > 0 {
		r.t.Fatal(strings.Join(r.judge.broken, "\n"))
	}
	return err
}

// Run steps for a time. A cycle may fail.
func (r *Rig) Run(d time.Duration) {
	r.t.Helper()
	for end := r.Now().Add(d); r.Now().Before(end); {
		_ = r.Step() // the log has it
	}
}

// Until steps until something is so, and fails the test if that takes too long.
func (r *Rig) Until(what string, within time.Duration, done func() bool) {
	r.t.Helper()
	for end := r.Now().Add(within); !done(); _ = r.Step() {
		if r.Now().After(end) {
			r.t.Fatalf("after %s, still waiting until %s\n%s", within, what, r.Describe())
		}
	}
}

// Describe says how the cluster stands, and what scalerd makes of it.
func (r *Rig) Describe() string {
	state := r.State()
	text := fmt.Sprintf("%d jobs pending, %d running, reservations %v", state.Pending, state.Running, state.Reservations)
	if r.Controller != nil {
		plan := r.Controller.Report().Plan
		for _, g := range plan.Groups {
			text += fmt.Sprintf("\n%+v", g)
		}
		text += fmt.Sprintf("\nunhelped %v, notices %v", plan.Unhelped, plan.Notices)
	}
	return text
}

// Group returns the truth about a group.
func (r *Rig) Group(name string) sim.GroupState { return r.State().Groups[name] }

// Plan returns what scalerd last published about a group.
func (r *Rig) Plan(name string) policy.GroupPlan {
	r.t.Helper()
	for _, g := range r.Controller.Report().Groups {
		if g.Name == name {
			return g
		}
	}
	r.t.Fatalf("the plan has no group %s", name)
	return policy.GroupPlan{}
}

// Notice returns the text of the last plan's notices on a topic.
func (r *Rig) Notice(topic policy.Topic) (text string) {
	for _, n := range r.Controller.Report().Notices {
		if n.Topic == topic {
			text += n.Text
		}
	}
	return text
}

// Must fails the test if the simulator has refused something.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Count counts the events of one kind so far.
func (r *Rig) Count(kind sim.EventKind) int {
	count := 0
	for i := range r.Events {
		if r.Events[i].Kind == kind {
			count++
		}
	}
	return count
}
