//go:build e2e

package install

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/fleet/batch/batchtest"
	"scalerd/internal/fleet/eks/ekstest"
	"scalerd/internal/fleet/gce/gcetest"
	"scalerd/internal/fleet/gkeaws/gkeawstest"
)

// Each cloud has one group, burst, of up to four nodes.
func TestInitAndDoctorKnowEachProvider(t *testing.T) {
	t.Parallel()
	scaling := asgtest.Options{Groups: []asgtest.Group{{Name: "burst", Limits: fleet.Limits{Ceiling: 4}, Policies: []string{"cpu-target"}}}}
	for provider, c := range map[string]struct {
		env           func(*testing.T) []string
		flags, doctor string
	}{
		"asg": {func(t *testing.T) []string { return asgtest.Start(t, scaling).Env() }, "", `^WARN +cloud +burst: .*cpu-target.*\nWARN +cloud +burst: a scale-in may end`},
		"eks": {func(t *testing.T) []string { return ekstest.Start(t, scaling).Env }, "--cluster " + ekstest.Cluster, `^ok +credentials`},
		"batch": {
			func(t *testing.T) []string {
				return batchtest.Start(t, 0, batchtest.Group{Name: "burst", MaxVCPUs: 16}).Env
			},
			"--job-queue burst --job-definition burst", `^ok +credentials`,
		},
		"gce": {
			func(t *testing.T) []string {
				return gcetest.Start(t, 0, gcetest.Group{Name: "burst", Hosts: 2, VMsPerHost: 2}).Env
			},
			fmt.Sprintf("--project %s --zone %s --nodes-per-host 2", gcetest.Project, gcetest.Zone), `^ok +nodes +burst: burst-\[1-4\]`,
		},
		"gke-aws": {
			func(t *testing.T) []string {
				return gkeawstest.Start(t, 0, gkeawstest.Pool{Name: "burst", Limits: fleet.Limits{Floor: 1, Ceiling: 4}}).Env
			},
			fmt.Sprintf("--project %s --location %s --cluster %s", gkeawstest.Project, gkeawstest.Location, gkeawstest.Cluster),
			`^WARN +cloud +burst: Google ends .* 2027-03-17`,
		},
	} {
		t.Run(provider, func(t *testing.T) {
			groups := []lab.Group{{Name: "other", Count: 1}}
			joins := provider != "gce"
			if !joins {
				groups = append(groups, lab.Group{Name: "burst", Count: 4})
			}
			h := newHost(t, rig.Options{Lab: lab.Options{Groups: groups}})
			h.write("/run/cloud", strings.Join(c.env(t), "\n")+"\n")
			h.sh("dpkg -x dist/*.deb /opt/scalerd")
			scalerd := func(args string) string {
				return "set -a; . /run/cloud; /opt/scalerd/usr/bin/scalerd --config /run/scalerd.toml " + args
			}
			out := h.sh(scalerd("init --group burst --provider " + provider + " " + c.flags))
			h.want(h.sh("cat /run/scalerd.toml"), `^max = 4 `)

			if joins {
				h.want(h.exits(1, scalerd("doctor")), `^FAIL .*burst: .*State=FUTURE`)
				lines := strings.Join(regexp.MustCompile(`(?m)^  \w+=.*\n`).FindAllString(out, -1), "")
				lines = strings.NewReplacer("CPUS", "4", "MIB", "8192").Replace(lines)
				h.sh(fmt.Sprintf("echo '%s' >>%s/slurm.conf", lines, h.Dir))
				h.must(h.RestartController())
				h.Submit("true", "--partition=burst", "--nodes=4", "--mem=4G", "--hold")
			}
			out = h.sh(scalerd("doctor"))
			if h.want(out, c.doctor, `^ok +cloud +burst: `+provider); joins {
				h.want(out, `^ok +placeholders`, `^ok +suspend_time`)
			}
			h.want(h.sh(scalerd("plan")), `^No action to take`)
		})
	}
}
