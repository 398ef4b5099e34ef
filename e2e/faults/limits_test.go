//go:build e2e

package faults

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
)

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// bomb unzips to a first line and 10 GiB more.
func bomb(t *testing.T, first, repeated string) string {
	zip := func(text string) string {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write([]byte(text)) // Close reports any error
		must(t, w.Close())
		return zipped.String()
	}
	return zip(first) + strings.Repeat(zip(strings.Repeat(repeated, 4<<20/len(repeated))), 2560)
}

// wantRefusal runs scalerd with a cap on its memory, and on its CPU time, which a busy machine doesn't stretch.
func wantRefusal(t *testing.T, r *rig.Rig, mebibytes int, want string, args ...string) {
	t.Helper()
	_, err := r.Try(lab.SlurmUser, "/usr/bin/prlimit", append([]string{fmt.Sprint("--data=", mebibytes<<20), "--cpu=10", r.Binary()}, args...)...)
	if _, said, _ := strings.Cut(fmt.Sprint(err), "scalerd: "); !strings.Contains(strings.ReplaceAll(said, filepath.Dir(args[len(args)-1]), ""), want) {
		t.Errorf("got %.500v, want %q", err, want)
	}
}

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	r := rig.New(t, group(1, ""))
	dir := r.TempDir(lab.Root)
	save := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		return filepath.Join(dir, name)
	}
	const slurm, one = "[defaults]\nprovider = 'slurm'\nmax = 1\n", "[group.a]\n"
	wantRefusal(t, r, 256, "1 MiB", "check", "--config", "/dev/zero")
	for want, policy := range map[string]string{
		"256":       numbered(257, "[group.g%d]\n"),
		"128":       one + numbered(129, "[pool.p%d]\ngroups = 'a'\n"),
		"30000":     numbered(30_001, "k%d = 1\n"),
		"16":        "k = " + strings.Repeat("[", 500_000),
		"64":        one + strings.Repeat("[[group.a.schedule]]\nwarm = 1\n", 65),
		"2048":      numbered(33, "[group.g%d]\nschedule = ["+strings.Repeat("{warm = 1},", 64)+"]\n"),
		"1000":      one + "schedule = [{warm = 1, dates = [" + strings.Repeat("2027-01-01,", 1001) + "]}]",
		"100000":    one + "max = 100001",
		"262144":    one + "nodes = 'r[1-99999]n[1-99999]'",
		"list more": numbered(256, "[group.g%d]\nnodes = 'g%[1]d-[1-262144]'\n"),
	} {
		wantRefusal(t, r, 256, want, "check", "--config", save("policy.toml", slurm+policy))
	}

	const header, job = "; Version: 2.2\n", "1 0 0 60 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1\n"
	simulate := func(mebibytes int, want, path string) {
		wantRefusal(t, r, mebibytes, want, "simulate", "--cpus-per-node=1", "--max-nodes=1", "--trace", path)
	}
	simulate(256, "longer than 1 MiB", "/dev/zero")
	simulate(256, "500 times its size", save("blank.gz", bomb(t, header+job, "\n")))
	simulate(256, "500 times its size", save("comments.gz", bomb(t, header+job, ";"+strings.Repeat(" ", 1<<19)+"\n")))
	simulate(1024, "5000000 jobs", save("jobs.gz", bomb(t, header, job)))

	r.SetPolicy("[group.od]\nprovider = 'slurm'\nmax = 1")
	r.Intercept("squeue", "exec yes")
	wantRefusal(t, r, 1024, "printed too much", "plan", "--config", filepath.Join(filepath.Dir(r.Binary()), "scalerd.toml"))
}
