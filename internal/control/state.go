package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/policy"
)

const (
	stateVersion = 1
	// What is only observed can be observed again, so it is saved this seldom.
	saveEvery = time.Minute
	// lossNotice is how long the plan tells of a loss that no cap depends on.
	lossNotice = time.Hour
)

// state is the stored form of the memory.
type state struct {
	Version int            `json:"version"`
	Memory  *policy.Memory `json:"memory"`
	Loss    loss           `json:"loss,omitzero"`
}

// loss is the last time that a start found the state gone or corrupt.
type loss struct {
	At    time.Time `json:"at,omitzero"`
	Cause string    `json:"cause"`
	// Whole is when the previous state was of no use either, if it ever was.
	Whole time.Time `json:"whole,omitzero"`
}

// loadState falls back to the previous state, and then to none: fences and the
// cloud itself hold all that the safety of jobs depends on.
func (c *Controller) loadState() (*policy.Memory, error) {
	now := c.opts.Now()
	stored, err := readState(c.opts.Store.Load)
	if err == nil {
		c.loss = stored.Loss
		stored.Memory.Resume(now)
		return stored.Memory, nil
	}
	corrupt := errors.Is(err, errCorruptState)
	if !corrupt && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	previous, previousErr := readState(c.opts.Store.Previous)
	if errors.Is(previousErr, errNewerState) {
		return nil, previousErr
	}
	if !corrupt && errors.Is(previousErr, fs.ErrNotExist) {
		// A first run can't be told from an emptied folder.
		c.loss = loss{Whole: now, Cause: "there was no state until then"}
		return &policy.Memory{}, nil
	}

	c.journal.count(func(e *ErrorCounts) { e.State++ })
	c.loss = loss{At: now, Cause: stateFile + " was missing", Whole: previous.Loss.Whole}
	if corrupt {
		c.loss.Cause = c.setAside(err)
	}
	if previousErr != nil {
		c.loss.Whole = now
		return &policy.Memory{Lost: now}, nil
	}
	previous.Memory.Resume(now)
	previous.Memory.Doubt()
	return previous.Memory, nil
}

// setAside keeps a corrupt state from being overwritten, and says what became of it.
func (c *Controller) setAside(corrupt error) string {
	c.opts.Log.Error("the state is corrupt", zap.Error(corrupt))
	if c.opts.DryRun {
		return stateFile + " is corrupt and was ignored"
	}
	if err := c.opts.Store.SetAside(); err != nil {
		return fmt.Sprintf("%s was corrupt and could not be set aside (%v)", stateFile, err)
	}
	return stateFile + " was corrupt and is kept as " + corruptFile
}

// noteState tells of a state that was lost or can't be saved.
func (c *Controller) noteState(in policy.Input, plan *policy.Plan) {
	note := func(topic policy.Topic, format string, args ...any) {
		plan.Notices = append(plan.Notices, policy.Notice{Topic: topic, Text: fmt.Sprintf(format, args...)})
	}
	const month, minute = "2006-01", "2006-01-02 15:04 UTC"
	l := c.loss
	switch {
	case in.Policy.Budget.PerMonth > 0 && l.Whole.UTC().Format(month) >= in.Now.UTC().Format(month): // later, if the clock was wrong
		topic := policy.TopicState
		if l.At.IsZero() {
			topic = policy.TopicFirstMonth // a new install has lost nothing, and sets off no alert
		}
		note(topic, "this month's spend before %s is unknown and doesn't count toward per_month (%s); "+
			"if the bill shows any, lower per_month by as much until the month ends", l.Whole.UTC().Format(minute), l.Cause)
	case in.Now.Sub(l.At).Abs() >= lossNotice:
	case l.Whole.Equal(l.At):
		note(policy.TopicState, "%s, so spend, timers and back-offs count from %s", l.Cause, l.At.UTC().Format(minute))
	default:
		note(policy.TopicState, "%s, so scalerd went on from %s, one save older", l.Cause, previousFile)
	}
	if c.saveErr != nil {
		note(policy.TopicState, "the state can't be saved, so no limit is lowered, and a restart would only estimate the spend since the last save: %v", c.saveErr)
	}
}

var (
	errNewerState   = errors.New("the state was written by a newer scalerd: install that again, or move the state files away")
	errCorruptState = errors.New("the state is corrupt")
)

func readState(load func() ([]byte, error)) (state, error) {
	text, err := load()
	if err != nil {
		return state{}, fmt.Errorf("reading the state: %w", err)
	}
	var stored state
	err = json.Unmarshal(text, &stored)
	switch {
	case stored.Version > stateVersion:
		return state{}, fmt.Errorf("format %d: %w", stored.Version, errNewerState)
	case err != nil:
		return state{}, fmt.Errorf("%w: %w", errCorruptState, err)
	case stored.Version < 1 || stored.Memory == nil:
		return state{}, fmt.Errorf("%w: it has no version or no memory", errCorruptState)
	}
	maps.DeleteFunc(stored.Memory.Groups, func(_ string, g *policy.GroupMemory) bool { return g == nil })
	return stored, nil
}

func (c *Controller) saveIfDue() {
	if !c.opts.DryRun && (c.unsaved || c.opts.Now().Sub(c.savedAt).Abs() >= saveEvery) {
		_ = c.save() // reported there, and tried again in the next cycle
	}
}

func (c *Controller) save() error {
	text, err := json.Marshal(state{stateVersion, c.memory, c.loss})
	if err == nil {
		err = c.opts.Store.Save(text)
	}
	c.journal.saved(err)
	c.savedAt, c.unsaved, c.saveErr = c.opts.Now(), err != nil, err
	return err
}

// LoweringGroups returns the groups whose stored state has an update in flight
// that lowers a limit.
func LoweringGroups(store Store) ([]string, error) {
	stored, err := readState(store.Load)
	if err != nil {
		return nil, err
	}
	var groups []string
	for name, g := range stored.Memory.Groups {
		if g.Update != nil && g.Update.Lowers() {
			groups = append(groups, name)
		}
	}
	return groups, nil
}
