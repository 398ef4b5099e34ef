package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"scalerd/internal/policy"
)

const (
	stateVersion = 1
	// What is only observed can be observed again, so it is saved this seldom.
	saveEvery = time.Minute
)

// state is the stored form of the memory.
type state struct {
	Version int            `json:"version"`
	Memory  *policy.Memory `json:"memory"`
}

func (c *Controller) loadState() (*policy.Memory, error) {
	text, err := c.opts.Store.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return &policy.Memory{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	var stored state
	err = json.Unmarshal(text, &stored)
	if stored.Version > stateVersion {
		return nil, fmt.Errorf("the state has format %d, and this scalerd knows only up to %d: install the newer scalerd again, or move the state file away",
			stored.Version, stateVersion)
	}
	if err == nil && (stored.Version < 1 || stored.Memory == nil) {
		err = errors.New("it has no version or no memory")
	}
	if err != nil {
		// Fences and the cloud itself hold all that safety depends on.
		c.journal.count(func(e *ErrorCounts) { e.State++ })
		c.opts.Log.Error("the state is corrupt; starting without it", zap.Error(err))
		return &policy.Memory{}, nil
	}
	maps.DeleteFunc(stored.Memory.Groups, func(_ string, g *policy.GroupMemory) bool { return g == nil })
	stored.Memory.Resume(c.opts.Now())
	return stored.Memory, nil
}

func (c *Controller) saveIfDue() {
	if !c.opts.DryRun && (c.unsaved || c.opts.Now().Sub(c.savedAt).Abs() >= saveEvery) {
		_ = c.save() // reported there, and tried again in the next cycle
	}
}

func (c *Controller) save() error {
	text, err := json.Marshal(state{stateVersion, c.memory})
	if err == nil {
		err = c.opts.Store.Save(text)
	}
	c.journal.saved(err)
	c.savedAt, c.unsaved = c.opts.Now(), err != nil
	return err
}

// NewFileStore returns the Store in a state folder.
func NewFileStore(dir string) Store { return fileStore(filepath.Join(dir, "state.json")) }

type fileStore string

func (f fileStore) Load() ([]byte, error) { return os.ReadFile(string(f)) }

// Save leaves the file readable by all, so that anyone can run plan. It names
// no user, account or job.
func (f fileStore) Save(state []byte) error {
	return renameio.WriteFile(string(f), state, 0o644, renameio.WithTempDir(filepath.Dir(string(f))))
}

// Lock makes the state folder and returns its lock, not yet taken. Whoever
// holds it is the one writer.
func Lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	return flock.New(filepath.Join(dir, "lock")), nil
}
