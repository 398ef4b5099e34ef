package slurm

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"scalerd/internal/cluster"
)

// The fixtures are real output. To renew them:
//
//	go test -tags e2e ./e2e -run TestReaderSeesRequestsAndStates -capture
const fixtureMark mark = "@MARKMAR"

var versions = []string{"22.05", "24.11", "26.05"}

// recorded is a cluster that answers from fixtures.
type recorded struct {
	outputs map[string]string
	errors  map[string]error

	mu    sync.Mutex
	calls []call
}

func load(t testing.TB, version string) *recorded {
	t.Helper()
	r := &recorded{outputs: map[string]string{}, errors: map[string]error{}}
	files, _ := filepath.Glob("testdata/" + version + "/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		r.outputs[strings.TrimSuffix(filepath.Base(file), ".txt")] = string(text)
	}
	return r
}

func fixtureName(c call) string {
	if c.program == "scontrol" {
		return c.args[len(c.args)-1]
	}
	return c.program
}

func (r *recorded) client() *Client {
	run := func(_ context.Context, c call) (string, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, c)
		return r.outputs[fixtureName(c)], r.errors[fixtureName(c)]
	}
	return &Client{run: run, newMark: func() mark { return fixtureMark }}
}

// piped hands a runner's output over in pieces, as a pipe does.
func piped(run runner, pieceSize int) runner {
	return func(ctx context.Context, c call) (string, error) {
		text, err := run(ctx, c)
		out, piece := limitedText{limit: len(text), digest: c.digest}, make([]byte, pieceSize)
		for text != "" {
			n := copy(piece, text)
			_, _ = out.Write(piece[:n]) // it is within the limit
			text = text[n:]
		}
		return out.text.String(), err
	}
}

func (r *recorded) read(t testing.TB) *cluster.Snapshot {
	t.Helper()
	s, err := r.client().Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// edit replaces the first match in a fixture, and fails if there is none.
func (r *recorded) edit(t testing.TB, name, old, replacement string) {
	t.Helper()
	if !strings.Contains(r.outputs[name], old) {
		t.Fatalf("%s.txt has no %q", name, old)
	}
	r.outputs[name] = strings.Replace(r.outputs[name], old, replacement, 1)
}

// row returns the fields of a job's row, which is its line of the fixture.
func (r *recorded) row(id int) []string {
	return strings.Split(strings.Split(r.outputs["squeue"], "\n")[id], string(fixtureMark))
}

func (r *recorded) setField(t testing.TB, id, column int, value string) {
	t.Helper()
	row := r.row(id)
	old := strings.Join(row, string(fixtureMark))
	row[column] = value
	r.edit(t, "squeue", "\n"+old, "\n"+strings.Join(row, string(fixtureMark)))
}

func everyVersion(t *testing.T, test func(*testing.T, *recorded)) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(t, load(t, version)) })
	}
}

func pending(t testing.TB, s *cluster.Snapshot, id uint32) cluster.Job {
	t.Helper()
	for _, job := range s.Pending {
		if job.ID == id {
			return job
		}
	}
	t.Fatalf("job %d is not pending", id)
	return cluster.Job{}
}

func (r *recorded) copy() *recorded {
	return &recorded{outputs: maps.Clone(r.outputs), errors: maps.Clone(r.errors)}
}

// oneLiners lays out nodes that have no newline in their texts as --oneliner does.
func oneLiners(listing string) string {
	return strings.NewReplacer("\n   ", " ", "\n\n", "\n").Replace(listing)
}
