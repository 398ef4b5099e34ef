package setup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/setup"
	"scalerd/internal/sim"
)

const (
	header = "[pcs]\ncluster = 'research'\n"
	sound  = "[group.od]\nmax = 4\n"
)

func (s site) examine(h setup.Host) string {
	var report strings.Builder
	for _, f := range setup.Examine(s.t.Context(), h) {
		fmt.Fprintf(&report, "%s %s %s: %s\n", f.Status, f.Check, f.Group, f.Text)
	}
	return report.String()
}

func deny(op pcstest.Operation) func(site, *setup.Host) {
	return func(s site, _ *setup.Host) {
		s.pcs.Inject(pcstest.Fault{Operation: op, Reply: &pcstest.Exception{Type: pcstest.AccessDenied}})
	}
}

func release(version string) func(site, *setup.Host) {
	return func(s site, _ *setup.Host) { *s.edit = func(s *cluster.Snapshot) { s.Settings.Version = version } }
}

func TestExamFindsEachFaultAndNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		policy   string
		noRights bool
		spoil    func(site, *setup.Host)
		want     []string // every warning and failure
	}{
		"sound":          {policy: sound},
		"old Slurm":      {policy: sound, spoil: release("21.08.8"), want: []string{`^fail slurm .*upgrade`}},
		"new Slurm":      {policy: sound, spoil: release("26.11.0"), want: []string{`^warn slurm .*observe`}},
		"no rights":      {policy: sound, noRights: true, want: []string{`^fail rights .*run it as the SlurmUser`}},
		"no credentials": {policy: sound, spoil: func(s site, _ *setup.Host) { s.t.Setenv("AWS_ACCESS_KEY_ID", "") }, want: []string{`^fail credentials .*instance profile`}},
		"cluster denied": {policy: sound, spoil: deny(pcstest.GetCluster), want: []string{`^fail cloud : read PCS cluster research.*IAM policy`}},
		"listing denied": {policy: sound, spoil: deny(pcstest.ListGroups), want: []string{`^fail cloud : list the groups.*IAM policy`}},
		"group denied":   {policy: sound, spoil: deny(pcstest.GetGroup), want: []string{`^fail cloud od: read PCS group od.*IAM policy`}},
		"prices denied":  {policy: sound, spoil: deny(pcstest.GetProducts), want: []string{`^warn prices : pricing:GetProducts is denied`, `^warn prices od: .*set price`}},
		"misspelt group": {policy: "[group.odd]\nmax = 4", want: []string{`^fail cloud odd: .*its groups are \[od\]`, `^fail nodes odd: .*set nodes`}},
		"past the limit": {policy: "[group.od]\nmax = 40", want: []string{`^fail node_limit .*set base_max`}},
		"max past Slurm's nodes": {
			policy: "[group.od]\nprovider = 'slurm'\nmax = 6", want: []string{`^warn nodes od: max is 6, .* the 4 that Slurm has; add nodes`},
		},
		"short SuspendTime": {
			policy: sound + "idle_after = '2h'", want: []string{`^warn suspend_time od: .*aws pcs update-cluster .*scaleDownIdleTimeInSeconds=7260`},
		},
		"wide job": {
			policy: sound + "base_max = 2", want: []string{`^warn job_width .*queue main has a job of 3 nodes.*raise base_max of od by 1$`},
			spoil: func(s site, _ *setup.Host) { must(s.slurm.Submit(sim.Job{Run: time.Hour, Nodes: 3}))(s.t) },
		},
		"Slurm away": {
			policy: sound, spoil: func(s site, _ *setup.Host) { s.slurm.RestartSlurm(time.Hour) }, want: []string{`^fail slurm .*scontrol ping`},
		},
		"state is a file": {
			policy: sound, spoil: func(s site, h *setup.Host) { writeFile(s.t, h.Policy.Daemon.StateDir, "") }, want: []string{`^fail state .*is a file`},
		},
		"another user's unit": {
			policy: sound, spoil: func(_ site, h *setup.Host) { h.Unit = &setup.Unit{User: "alice"} },
			want: []string{`^warn service .*runs as alice`, `^fail state .*ReadWritePaths=`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sim.Spec{Groups: []sim.Group{{Name: "od", Ceiling: 4}}, NoRights: c.noRights}, pcstest.Cluster{})
			h := s.host(header + c.policy)
			if c.spoil != nil {
				c.spoil(s, &h)
			}
			report := "\n" + s.examine(h)
			wantMatches(t, report, c.want...)
			if n := strings.Count(report, "\nwarn ") + strings.Count(report, "\nfail "); n != len(c.want) {
				t.Errorf("%d warnings and failures, want %d:%s", n, len(c.want), report)
			}
			if info, err := os.Stat(h.Policy.Daemon.StateDir); err == nil && info.IsDir() || len(s.pcs.Calls(pcstest.UpdateGroup)) > 0 {
				t.Error("the exam made the state folder, or sent an update")
			}
		})
	}
}

func TestUnitTakesItsUserFromTheLastDropIn(t *testing.T) {
	root := t.TempDir()
	if unit := must(setup.ReadUnit(root))(t); unit != nil {
		t.Fatalf("with none installed: %+v", unit)
	}
	want := func(text string) {
		t.Helper()
		if got := fmt.Sprint(*must(setup.ReadUnit(root))(t)); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
	writeFile(t, root+"/usr/lib/systemd/system/scalerd.service", string(must(os.ReadFile("../../systemd/scalerd.service"))(t)))
	want("{slurm [/var/lib/scalerd]}")
	writeFile(t, root+setup.DropInFile, setup.DropIn("hpc"))
	want("{hpc [/var/lib/scalerd]}")
	writeFile(t, root+filepath.Dir(setup.DropInFile)+"/override.conf", "[Service]\nUser = ops\nReadWritePaths=-/srv/scalerd/\n")
	want("{ops [/var/lib/scalerd /srv/scalerd]}")
}
