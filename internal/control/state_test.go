package control_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/sim"
)

const monthlyCap = "[group.a]; max = 2; price = 1; [budget]; per_month = 1000"

// folder is a real state folder, beside a simulated cluster.
type folder struct {
	*sim.Cluster
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{sim.New(oneGroup(0, 2)), t, t.TempDir()} }

// run starts scalerd, lets it save twice, and returns what it last said of its state.
func (f folder) run(toml string, dryRun bool) (notice string, err error) {
	options := f.Options(zap.NewNop())
	options.Store, options.DryRun = control.NewFileStore(f.dir), dryRun
	c, err := control.New(f.t.Context(), parse(f.t, toml), options)
	if err != nil {
		return "", err
	}
	for range 2 {
		c.SyncClouds(f.t.Context())
		if _, err := c.Cycle(f.t.Context()); err != nil {
			f.t.Fatal(err)
		}
		f.Advance(time.Minute)
	}
	for _, n := range c.Report().Notices {
		if n.Topic == policy.TopicState || n.Topic == policy.TopicFirstMonth {
			notice += n.Text
		}
	}
	return notice, nil
}

func (f folder) wantNotice(toml string, dryRun bool, want string) {
	f.t.Helper()
	if got, err := f.run(toml, dryRun); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
		f.t.Errorf("got the notice %q, %v; want %q", got, err, want)
	}
}

// begin leaves a state that goes back to before the month.
func (f folder) begin() {
	f.wantNotice(monthlyCap, false, "there was no state")
	f.Advance(31 * 24 * time.Hour)
	f.wantNotice(monthlyCap, false, "")
}

func (f folder) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) read(name string) string {
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.t.Fatal(err)
	}
	return string(text)
}

func TestACorruptStateIsSetAsideAndThePreviousOneUsed(t *testing.T) {
	for _, text := range []string{`{"version":1,"mem`, `null`, ``, "\x00\x00", `{"version":1,"memory":[]}`} {
		f := newFolder(t)
		f.begin()
		f.write("state.json", text)
		f.wantNotice(monthlyCap, true, "state.json is corrupt and was ignored")
		if f.read("state.json") != text {
			t.Errorf("a dry run changed the state %q", text)
		}
		f.wantNotice(monthlyCap, false, "went on from state.previous.json")
		if got := f.read("state.corrupt.json"); got != text {
			t.Errorf("%q was set aside, want %q", got, text)
		}
		f.Advance(time.Hour)
		f.wantNotice(monthlyCap, false, "")
	}
}

func TestLostSpendIsToldUntilTheMonthEnds(t *testing.T) {
	f := newFolder(t)
	f.begin()
	f.write("state.json", "{")
	f.write("state.previous.json", "{")
	const lost = "spend before 2026-04-02 12:04 UTC is unknown"
	f.wantNotice(monthlyCap, false, lost)
	f.Advance(20 * 24 * time.Hour)
	f.write("state.json", "{") // a lesser loss doesn't hide it
	f.wantNotice(monthlyCap, false, lost)
	f.Advance(10 * 24 * time.Hour)
	f.wantNotice(monthlyCap, false, "")
}

func TestSpendThatWasLostWhileTheClockWasAheadIsToldWhenItIsBack(t *testing.T) {
	f := newFolder(t)
	f.SetSkew(40 * 24 * time.Hour)
	f.wantNotice(monthlyCap, false, "is unknown")
	f.SetSkew(0)
	f.wantNotice(monthlyCap, false, "is unknown")
}

func TestAnEmptyStateFolderIsToldOnlyUnderAMonthlyCap(t *testing.T) {
	f := newFolder(t)
	f.wantNotice("[group.a]; max = 2", false, "")
	f.wantNotice(monthlyCap, false, "spend before 2026-03-02 12:00 UTC is unknown")
}

func TestAStateOfANewerVersionIsLeftAlone(t *testing.T) {
	const newer = `{"version":2,"memory":[]}`
	for _, name := range []string{"state.json", "state.previous.json"} {
		f := newFolder(t)
		f.write(name, newer)
		if _, err := f.run(monthlyCap, false); err == nil || !strings.Contains(err.Error(), "newer scalerd") || f.read(name) != newer {
			t.Errorf("got %v, and %s holds %q", err, name, f.read(name))
		}
	}
}
