package sim

import (
	"io/fs"
	"slices"
)

// Files are scalerd's state files. One that is nil doesn't exist.
type Files struct{ Current, Previous, SetAside []byte }

// EditFiles changes the state files behind scalerd's back.
func (c *Cluster) EditFiles(change func(*Files)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.files)
}

// Store is a state folder in memory.
type Store struct{ c *Cluster }

// Store returns the cluster's one state folder.
func (c *Cluster) Store() Store { return Store{c} }

// Load returns what was last saved, or fs.ErrNotExist.
func (s Store) Load() ([]byte, error) { return s.read(&s.c.files.Current) }

// Previous returns what was saved before that, or fs.ErrNotExist.
func (s Store) Previous() ([]byte, error) { return s.read(&s.c.files.Previous) }

func (s Store) read(file *[]byte) (state []byte, err error) {
	err = s.c.serve(LoadState, func() error {
		if state = slices.Clone(*file); state == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return state, nil
}

// Save replaces the state.
func (s Store) Save(state []byte) error {
	return s.c.serve(SaveState, func() error {
		files := &s.c.files
		if files.Current != nil {
			files.Previous = files.Current
		}
		files.Current = slices.Clone(state)
		return nil
	})
}

// SetAside moves the state out of the way.
func (s Store) SetAside() error {
	return s.c.serve(SetStateAside, func() error {
		s.c.files.SetAside, s.c.files.Current = s.c.files.Current, nil
		return nil
	})
}
