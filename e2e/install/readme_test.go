//go:build e2e

package install

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet/pcs/pcstest"
)

// sudoLines returns the commands of a page that start with sudo, as they are written.
func sudoLines(t *testing.T, page string) []string {
	text, err := os.ReadFile(source + "/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^sudo .*`).FindAllString(strings.ReplaceAll(string(text), "_amd64", "_"+runtime.GOARCH), -1)
}

func TestREADMELeadsFromThePackageToAScaleUp(t *testing.T) {
	h := newHost(t, rig.Options{
		Lab: lab.Options{Groups: []lab.Group{
			{Name: "od", Count: 1, Capacity: 3},
			{Name: "static", Count: 2, Partitions: []string{"static"}},
			{Name: "paused", Count: 0, Capacity: 1},
			{Name: "login", Count: 1, Partitions: []string{}},
		}},
		Floors: map[string]int{"static": 1},
	})
	// The lab's SlurmUser, under the name that it has on PCS.
	h.sh("useradd --non-unique --uid 1 --gid 1 --no-create-home slurm")

	wants := map[string][]string{
		"apt install":    {`no policy yet`},
		"scalerd init":   {`^It has 2 groups: od, static\.`, `^Left out paused: .*0/0`, `^Left out login: .*no queue`},
		"scalerd doctor": {`^ok +rights `, `^ok +state `, `^ok +nodes +static: static-\[1-2\]`, `^ok +prices +od: 0.17 `, `^0 failures`},
		"scalerd plan":   {`^od +on +0-1 `, `^static +on +1-2 `, `^No action to take`},
		"enable --now":   nil,
	}
	for _, line := range sudoLines(t, "README.md") {
		if strings.Contains(line, "enable --now") {
			h.exits(1, "test -e /run/scalerd.pid")
			if updates, fences := h.Updates(), h.Fences(); len(updates)+len(fences) > 0 {
				t.Errorf("before the service starts: updates %v, fences %v", updates, fences)
			}
			h.quicken()
		}
		out := h.sh(line)
		t.Logf("$ %s\n%s", line, out)
		for command, patterns := range wants {
			if strings.Contains(line, command) {
				h.want(out, patterns...)
				delete(wants, command)
			}
		}
	}
	if len(wants) > 0 {
		t.Fatalf("the README lacks %v", wants)
	}
	h.want(h.sh("cat /etc/scalerd/scalerd.toml"), `^bin_dir = "/opt/aws/pcs/scheduler/slurm-24.11/bin"`, `^region = "us-east-1"`)

	jobs := h.SubmitBatch(3)
	h.sh(`sed -i '0,/^max = 1 /s//max = 3 /' /etc/scalerd/scalerd.toml`)
	h.AwaitLimits("od", 0, 3)
	jobs.Await(3, "RUNNING")
	h.want(h.sh("ps -o uid= -p $(cat /run/scalerd.pid)"), `^ *1$`)
	h.want(h.sh("sudo -u nobody scalerd status"), `^od +`, `raise_ceiling`)
	jobs.Finish()
	for _, line := range sudoLines(t, "docs/service.md") {
		h.sh(line)
	}
	h.exits(1, "test -e /run/scalerd.pid")
	if updates := h.Updates(); slices.ContainsFunc(updates, func(c pcstest.Call) bool { return c.Group != "od" }) {
		t.Errorf("another group was updated: %+v", updates)
	}
}
