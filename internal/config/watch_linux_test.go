package config

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// folder is a temporary folder whose p.toml is the policy.
type folder struct {
	*testing.T
	root     string
	hangup   chan os.Signal
	outcomes chan string
}

func newFolder(t *testing.T) folder {
	t.Parallel()
	return folder{t, t.TempDir(), make(chan os.Signal), make(chan string, 16)}
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) path(name string) string { return filepath.Join(f.root, name) }

func (f folder) write(name, text string) {
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(text), 0o644))
}

func (f folder) link(name, target string) {
	f.must(os.Symlink(target, f.path("new-link")))
	f.must(os.Rename(f.path("new-link"), f.path(name)))
}

// watch starts as a daemon that has loaded the budgeted policy.
func (f folder) watch() {
	running, done := mustParse(f, budgeted), make(chan error)
	go func() {
		done <- Watch(f.Context(), f.path("p.toml"), running, f.hangup, func(p *Policy, err error) { f.outcomes <- outcome(p, err) })
	}()
	f.Cleanup(func() { f.must(<-done) })
}

// watchSettled returns once the watcher has answered a signal.
func (f folder) watchSettled() {
	f.watch()
	f.hangup <- syscall.SIGHUP
	f.expect("max 64, cap 120")
}

func (f folder) expect(want string) {
	f.Helper()
	select {
	case got := <-f.outcomes:
		if got != want {
			f.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(30 * time.Second):
		f.Fatalf("no reload; want %q", want)
	}
}

func TestWatchFollowsEachWayOfSaving(t *testing.T) {
	f := newFolder(t)
	f.write("p.toml", withMax(1))
	f.watch()
	f.expect("max 1, cap 120") // saved between Load and Watch

	f.write("p.toml", withMax(2))
	f.expect("max 2, cap 120")

	f.write("p.toml.tmp", withMax(3))
	f.must(os.Rename(f.path("p.toml.tmp"), f.path("p.toml")))
	f.expect("max 3, cap 120")

	f.write("elsewhere/p.toml", withMax(4))
	f.link("p.toml", "elsewhere/p.toml")
	f.expect("max 4, cap 120")

	f.write("elsewhere/p.toml", withMax(5))
	f.expect("max 5, cap 120")
}

func TestWatchFollowsAConfigMap(t *testing.T) {
	f := newFolder(t)
	f.write("..1/p.toml", budgeted)
	f.link("..data", "..1")
	f.link("p.toml", "..data/p.toml")
	f.watchSettled()

	f.write("..2/p.toml", withMax(2))
	f.link("..data", "..2")
	f.must(os.RemoveAll(f.path("..1")))
	f.expect("max 2, cap 120")
}

func TestWatchOutlivesItsFolder(t *testing.T) {
	f := newFolder(t)
	f.write("p.toml", budgeted)
	f.watchSettled()

	f.must(os.RemoveAll(f.root))
	f.expect("error")
	f.write("p.toml", budgeted)
	f.expect("max 64, cap 120")
}

func TestWatchWaitsForASlowWriter(t *testing.T) {
	f := newFolder(t)
	f.write("real/p.toml", budgeted)
	f.link("p.toml", "real/p.toml")
	f.watchSettled()

	file, err := os.Create(f.path("p.toml"))
	f.must(err)
	_, err = file.WriteString(minimal)
	f.must(err)
	select {
	case got := <-f.outcomes:
		t.Fatalf("got %q from half a file", got)
	case <-time.After(settleInDoubt + 2*pollEvery):
	}
	_, err = file.WriteString("[budget]\nper_hour = 50\n")
	f.must(err)
	f.must(file.Close())
	f.expect("max 64, cap 50")
}

func TestWritersFollowAnOpenFileThroughARename(t *testing.T) {
	f := newFolder(t)
	w, err := newWriters()
	f.must(err)
	defer w.close()
	before := w.open(f.path("p.toml"))

	file, err := os.Create(f.path("p.tmp"))
	f.must(err)
	_, err = file.WriteString(minimal)
	f.must(err)
	f.must(os.Rename(f.path("p.tmp"), f.path("p.toml")))
	during := w.open(f.path("p.toml"))
	f.must(file.Close())
	if after := w.open(f.path("p.toml")); before || !during || after {
		t.Errorf("open before, during and after: %v, %v, %v", before, during, after)
	}
}
