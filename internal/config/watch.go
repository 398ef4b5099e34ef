package config

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// pollEvery finds changes that raise no event, as from another NFS client.
const pollEvery = 400 * time.Millisecond

// Watch follows the policy file until ctx ends, and then returns nil. running is
// the policy that Load gave: a change made since then is not missed.
//
// After each finished save, and each signal on reload, changed gets either the
// new policy or an *Error, upon which the caller keeps the one it has. Calls
// come from Watch's own goroutine, one at a time.
func Watch(ctx context.Context, path string, running *Policy, reload <-chan os.Signal, changed func(*Policy, error)) error {
	const fix = "check the fs.inotify limits in sysctl"
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %s: %w; %s", path, err, fix)
	}
	defer events.Close()
	writers, err := newWriters()
	if err != nil {
		return fmt.Errorf("watch %s: %w; %s", path, err, fix)
	}
	defer writers.close()

	saves := saves{path: path, running: running, changed: changed}
	var chain []string
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-reload:
			saves.asked = true
		case event := <-events.Events:
			if !slices.Contains(chain, filepath.Clean(event.Name)) {
				continue
			}
		case <-events.Errors: // lost events: the look below makes up for them
		case <-timer.C:
		}
		chain = linkChain(path)
		follow(events, chain)
		timer.Reset(min(pollEvery, saves.consider(look(path, chain[len(chain)-1], writers), time.Now())))
	}
}

// look reads the file. It asks about writers on both sides of the read, since
// one may open or close the file meanwhile.
func look(path, target string, writers *writers) sighting {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return sighting{err: fileError(path, "only a regular file can be reloaded; save the policy as one")}
	}
	wasOpen := writers.open(target)
	text, err := readFile(path)
	return sighting{text: string(text), err: err, writing: writers.open(target) || wasOpen}
}

// linkChain returns each symbolic link that path leads through, then the file.
func linkChain(path string) []string {
	const mostLinks = 40 // the kernel's limit
	var chain []string
	for range mostLinks {
		folder, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folder = resolved
		}
		path = filepath.Join(folder, name)
		chain = append(chain, path)
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(path), next)
		}
		path = next
	}
	return chain
}

// follow watches the folders of the chain, and no others. A folder that can't
// be watched, or a link to a folder that is swapped, is left to the poll.
func follow(events *fsnotify.Watcher, chain []string) {
	folders := make([]string, len(chain))
	for i, path := range chain {
		folders[i] = filepath.Dir(path)
	}
	watched := events.WatchList()
	for _, folder := range watched {
		if !slices.Contains(folders, folder) {
			_ = events.Remove(folder)
		}
	}
	for _, folder := range folders {
		if !slices.Contains(watched, folder) {
			_ = events.Add(folder)
		}
	}
}
