package control

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// The files in the state folder.
const (
	stateFile    = "state.json"
	previousFile = "state.previous.json"
	corruptFile  = "state.corrupt.json"
	LockFile     = "lock"
)

// NewFileStore returns the Store in a state folder.
func NewFileStore(dir string) Store { return fileStore(dir) }

type fileStore string

func (f fileStore) path(name string) string { return filepath.Join(string(f), name) }

func (f fileStore) Load() ([]byte, error)     { return os.ReadFile(f.path(stateFile)) }
func (f fileStore) Previous() ([]byte, error) { return os.ReadFile(f.path(previousFile)) }
func (f fileStore) SetAside() error           { return os.Rename(f.path(stateFile), f.path(corruptFile)) }

func (f fileStore) Save(state []byte) error {
	if old, err := f.Load(); err == nil {
		// A disk with room for only one more copy should take the new one.
		_ = f.write(previousFile, old)
	}
	return f.write(stateFile, state)
}

// write leaves the file readable by all, so that anyone can run plan. The state
// names no user, account or job.
func (f fileStore) write(name string, state []byte) error {
	return renameio.WriteFile(f.path(name), state, 0o644, renameio.WithTempDir(string(f)))
}

// Lock makes the state folder and returns its lock, not yet taken. Whoever
// holds it is the one writer.
func Lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	// Only the folder's owner may open the lock, or any user could hold it. That
	// must stay so when root is the first to come.
	path := filepath.Join(dir, LockFile)
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if folder, err := os.Stat(dir); err == nil {
			_ = file.Chown(int(folder.Sys().(*syscall.Stat_t).Uid), -1) // only root can, and only root need
		}
		_ = file.Close()
	}
	return flock.New(path), nil
}
