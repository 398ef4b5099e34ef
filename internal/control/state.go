package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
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
	memory, err := decodeState(text)
	if errors.Is(err, errNewerState) {
		return nil, err
	}
	if err != nil {
		// Fences and the cloud itself hold all that safety depends on.
		c.journal.count(func(e *ErrorCounts) { e.State++ })
		c.opts.Log.Error("the state is corrupt; starting without it", zap.Error(err))
		return &policy.Memory{}, nil
	}
	memory.Resume(c.opts.Now())
	return memory, nil
}

var errNewerState = errors.New("the state was written by a newer scalerd: install that again, or move the state file away")

func decodeState(text []byte) (*policy.Memory, error) {
	var stored state
	err := json.Unmarshal(text, &stored)
	switch {
	case stored.Version > stateVersion:
		return nil, fmt.Errorf("format %d: %w", stored.Version, errNewerState)
	case err != nil:
		return nil, err
	case stored.Version < 1 || stored.Memory == nil:
		return nil, errors.New("the state has no version or no memory")
	}
	maps.DeleteFunc(stored.Memory.Groups, func(_ string, g *policy.GroupMemory) bool { return g == nil })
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
	// Only the folder's owner may open the lock, or any user could hold it. That
	// must stay so when root is the first to come.
	path := filepath.Join(dir, "lock")
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if folder, err := os.Stat(dir); err == nil {
			_ = file.Chown(int(folder.Sys().(*syscall.Stat_t).Uid), -1) // only root can, and only root need
		}
		_ = file.Close()
	}
	return flock.New(path), nil
}

// LoweringGroups returns the groups whose stored state has an update in flight
// that lowers a limit.
func LoweringGroups(store Store) ([]string, error) {
	text, err := store.Load()
	if err != nil {
		return nil, err
	}
	memory, err := decodeState(text)
	if err != nil {
		return nil, err
	}
	var groups []string
	for name, g := range memory.Groups {
		if g.Update != nil && g.Update.Lowers() {
			groups = append(groups, name)
		}
	}
	return groups, nil
}
