package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"scalerd/internal/control"
)

// tryLock returns a state folder's lock, and whether it could be taken.
func tryLock(dir string) (lock *flock.Flock, taken bool, err error) {
	if lock, err = control.Lock(dir); err == nil {
		taken, err = lock.TryLock()
	}
	if err != nil {
		return nil, false, fmt.Errorf("can't lock the state folder %s: %w; run scalerd as the folder's owner, or set state_dir in [daemon]", dir, err)
	}
	return lock, taken, nil
}

// optionalStore lets a command go on without a state that it can't read.
type optionalStore struct {
	control.Store
	log *zap.Logger
}

func (s optionalStore) Load() ([]byte, error) {
	state, err := s.Store.Load()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("going on without the state, so timers start from now and an update in flight may be missed", zap.Error(err))
		return nil, fs.ErrNotExist
	}
	return state, err
}
