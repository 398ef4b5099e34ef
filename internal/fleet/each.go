package fleet

import (
	"sync"

	"golang.org/x/sync/errgroup"
)

// ReadEach reads the groups of a service in which each stands alone, a few at a time.
func ReadEach(names []string, read func(name string) (Group, error)) Fleet {
	const atOnce = 4
	f := Fleet{Groups: make(map[string]Group, len(names)), Parallel: true}
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(atOnce)
	for _, name := range names {
		reads.Go(func() error {
			g, err := read(name)
			if err != nil {
				g = Group{Err: err}
			}
			mu.Lock()
			defer mu.Unlock()
			f.Groups[name] = g
			return nil
		})
	}
	_ = reads.Wait() // each group carries its own error
	return f
}

// Notes holds what a provider remembers of each group between calls. The zero
// value is empty, and it is safe for concurrent use.
type Notes[V any] struct{ byGroup sync.Map }

// Get returns a group's note, or the zero value.
func (n *Notes[V]) Get(group string) V {
	stored, _ := n.byGroup.Load(group)
	note, _ := stored.(V)
	return note
}

// Set replaces a group's note.
func (n *Notes[V]) Set(group string, note V) { n.byGroup.Store(group, note) }
