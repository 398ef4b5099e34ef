//go:build e2e

package install

import (
	"encoding/json"
	"slices"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/setup"
)

func TestInitOverwritesNothingAndLeavesRootItsPart(t *testing.T) {
	h := newHost(t, oneGroup())
	h.sh("useradd --non-unique --uid 1 --gid 1 --no-create-home slurm; dpkg -i dist/*.deb")
	h.want(h.exits(2, "sudo -u slurm scalerd init"), `--region`)
	h.sh("install -o daemon -m 600 /dev/null /var/lib/scalerd/lock")
	h.want(h.exits(1, "sudo -u nobody scalerd init --region us-east-1"), `permission denied; run init with sudo`)
	h.want(h.sh("sudo -u nobody scalerd init --region us-east-1 --print; test ! -e /etc/scalerd/scalerd.toml"), `^\[group.cpu\]`)

	h.want(h.sh("sudo -u slurm scalerd init --region us-east-1"), `must run as daemon.*Run: sudo scalerd init$`)
	h.want(h.sh("sudo -u slurm scalerd doctor"), `^WARN +service .*User=daemon`)
	h.sh("echo '# mine' >>/etc/scalerd/scalerd.toml")
	h.want(h.sh("sudo scalerd init"), `^Wrote .*10-user.conf`, `^Kept /etc/scalerd/scalerd.toml`)
	h.want(h.exits(1, "sudo scalerd init --region us-east-1"), `overwrites nothing`)
	h.want(h.sh("cat /etc/scalerd/scalerd.toml"), `^# mine$`)

	h.want(h.sh("sudo scalerd doctor"), `^WARN +service .*sudo -u daemon scalerd doctor`)
	h.want(h.exits(1, "sudo -u nobody scalerd doctor"), `^FAIL +rights .*SlurmUser, daemon`, `^FAIL +state .*chown`)
}

func TestDoctorFindsWhatSlurmsSettingsWouldBreak(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lab    lab.Options
		policy string
		check  setup.Check
		status setup.Status
		exit   int
	}{
		"cloud nodes hidden": {lab.Options{Version: lab.V2205, Conf: []string{"PrivateData=usage"}}, "max = 2", "hidden_nodes", setup.Fail, 1},
		"limits enforced":    {lab.Options{Conf: []string{"EnforcePartLimits=ALL"}}, "base_max = 2\nmax = 4", "job_width", setup.Warn, 0},
		"limits lenient":     {lab.Options{Version: lab.V2605}, "base_max = 2\nmax = 4", "job_width", setup.OK, 0},
		"short SuspendTime":  {lab.Options{}, "min = 1\nmax = 4\nidle_after = '1h'", "suspend_time", setup.Warn, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.lab.Groups = []lab.Group{{Name: "od", Count: 2}}
			r := rig.New(t, rig.Options{Lab: c.lab, Policy: "[group.od]\n" + c.policy})
			out, exit := r.Spawn("doctor", "--json").Wait()
			var got struct{ Findings []setup.Finding }
			if err := json.Unmarshal([]byte(out), &got); err != nil {
				t.Fatal(err)
			}
			if exit != c.exit || !slices.ContainsFunc(got.Findings, func(f setup.Finding) bool { return f.Check == c.check && f.Status == c.status }) {
				t.Errorf("want %s %s and status %d, got status %d:\n%s", c.check, c.status, c.exit, exit, out)
			}
			if writes, updates := r.SlurmWrites(), r.Updates(); len(writes)+len(updates) > 0 {
				t.Errorf("doctor wrote %q and updated %v", writes, updates)
			}
		})
	}
}
