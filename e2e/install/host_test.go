//go:build e2e

// Package install tests the packages, and the path that a new user takes from them.
package install

import (
	"bufio"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
)

var (
	//go:embed host.sh
	hostScript string
	//go:embed systemctl.sh
	systemctlScript string
)

const source = "../.."

// packaged makes this architecture's packages twice: revision 1 in dist, and 2
// in upgrade. It returns the folder that holds the two.
var packaged = sync.OnceValues(func() (string, error) {
	dir, err := filepath.Abs(source + "/bin/e2e/packages")
	if err != nil {
		return "", err
	}
	const script = `rm -rf "$1"; mkdir -p "$1/upgrade"
		export ARCHS="$2" DIST="$1/dist" BIN="$1/dist/scalerd-linux-$2"
		make package REVISION=2
		mv "$1"/dist/*.deb "$1"/dist/*.rpm "$1/upgrade"
		make package REVISION=1`
	cmd := exec.Command("sh", "-ec", script, "sh", dir, runtime.GOARCH)
	cmd.Dir = source
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("make package: %w\n%s", err, out)
	}
	return dir, nil
})

// host is a login node of a rig's cluster, on which anything can be installed
// without a trace on this machine.
type host struct {
	*rig.Rig
	t   *testing.T
	pid int
	dir string // where commands run, beside the packages
}

func newHost(t *testing.T, o rig.Options) *host {
	t.Parallel()
	dir, err := packaged()
	if err != nil {
		t.Fatal(err)
	}
	h := &host{Rig: rig.New(t, o), t: t, dir: dir}
	h.boot()
	h.write("/usr/bin/systemctl", systemctlScript)

	// The stand-in takes the place of an instance profile, for sudo and for the service.
	env := slices.DeleteFunc(h.PCS.Env(), func(s string) bool { return strings.HasPrefix(s, "AWS_REGION=") })
	h.write("/etc/default/scalerd", strings.Join(env, "\n")+"\n")
	h.write("/etc/sudoers.d/scalerd", "Defaults env_file=/etc/default/scalerd, !fqdn, !use_pty\n")
	h.sh("chmod 440 /etc/sudoers.d/scalerd")
	if !strings.Contains(h.sh("sudo -u nobody env"), "AWS_EC2_METADATA_DISABLED=true") {
		t.Fatal("sudo drops the stand-in's settings")
	}

	// As on a PCS image: no client on the PATH, and a release that the controller refuses.
	h.sh(`mkdir -p /opt/aws/pcs/scheduler/slurm-{24.11,26.05} && cd /opt/aws/pcs/scheduler && ln -s ` + h.BinDir + ` slurm-24.11/bin
		mkdir slurm-26.05/bin && ln -s /bin/false slurm-26.05/bin/scontrol
		rm -f /usr/bin/scontrol /var/lib/man-db/auto-update /etc/dpkg/dpkg.cfg.d/*`)
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := h.try("tail -n 60 /run/systemctl.log /run/scalerd.log")
			t.Log(log)
		}
	})
	return h
}

func (h *host) boot() {
	cmd := exec.Command("unshare", "--mount", "--pid", "--mount-proc", "--kill-child", "bash", "-c", hostScript, "host", h.TempDir(lab.Root))
	cmd.Stderr = os.Stderr
	lifeline, err := cmd.StdinPipe()
	h.must(err)
	out, err := cmd.StdoutPipe()
	h.must(err)
	h.must(cmd.Start())
	h.t.Cleanup(func() {
		lifeline.Close()
		h.must(cmd.Wait())
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	h.must(err)
	h.pid = cmd.Process.Pid
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// try runs a script on the host as root, and returns its output and exit status.
func (h *host) try(script string) (output string, status int) {
	namespaces := fmt.Sprintf("/proc/%d/ns/", h.pid)
	cmd := exec.Command("nsenter", "--mount="+namespaces+"mnt", "--pid="+namespaces+"pid_for_children",
		"bash", "-ec", `cd "$0"; `+script, h.dir)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/run", "AWS_EC2_METADATA_DISABLED=true"}
	out, _ := cmd.CombinedOutput() // the status tells
	return string(out), cmd.ProcessState.ExitCode()
}

// exits fails the test unless a script ends with the status.
func (h *host) exits(status int, script string) string {
	h.t.Helper()
	out, got := h.try(script)
	if got != status {
		h.t.Fatalf("%s\nended with status %d, want %d:\n%s", script, got, status, out)
	}
	return out
}

func (h *host) sh(script string) string {
	h.t.Helper()
	return h.exits(0, script)
}

func (h *host) write(path, text string) {
	h.t.Helper()
	h.sh(fmt.Sprintf("rm -f %s; cat >%[1]s <<'END_OF_FILE'\n%sEND_OF_FILE\nchmod 755 %[1]s", path, text))
}

// quicken gives the policy a port of its own, and short cycles.
func (h *host) quicken() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.must(err)
	h.must(listener.Close())
	h.sh(fmt.Sprintf(`printf '[daemon]\nlisten = "%s"\ninterval = "1s"\n' >>/etc/scalerd/scalerd.toml`, listener.Addr()))
}

func (h *host) want(text string, patterns ...string) {
	h.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			h.t.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}
