//go:build e2e

// Package lab runs a private, real Slurm cluster for a test. Its nodes are
// cloud nodes that really boot and stop. It needs root on Debian, and no
// installed Slurm. Any number of labs can run at once.
package lab

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"
)

var (
	//go:embed init.sh
	initScript string
	//go:embed power.sh
	powerScript string
	//go:embed prolog.sh
	prologScript string
)

// Lab is a running cluster.
type Lab struct {
	Dir    string // holds everything; logs are in Dir/log
	BinDir string // Slurm's clients, for any user, with no environment needed

	t      testing.TB
	root   string // the unpacked Slurm
	libDir string
	ports  []int // the controller's, then one for each node up to capacity

	mu      sync.Mutex // held while the configuration changes or the controller is down
	options Options

	joining sync.Mutex
	joined  map[string]int // dynamic nodes so far, by group
}

// Start starts a cluster that ends with the test, or with the test's process.
func Start(t testing.TB, o Options) *Lab {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("a Slurm lab makes namespaces: run the e2e tests as root")
	}
	l := &Lab{t: t, options: o.withDefaults(), joined: map[string]int{}}
	var err error
	l.root, err = install(l.options.Version)
	l.must(err)
	libDirs, _ := filepath.Glob(l.root + "/usr/lib/*/slurm-wlm")
	if len(libDirs) != 1 {
		t.Fatalf("%s holds no Slurm plugins: delete it and try again", l.root)
	}
	l.libDir = filepath.Dir(libDirs[0])
	// Not t.TempDir: other users must reach it, and a socket's path must be short.
	l.Dir, err = os.MkdirTemp("/tmp", "scalerd-lab-")
	l.must(err)
	t.Cleanup(func() { l.must(os.RemoveAll(l.Dir)) })
	l.BinDir = l.Dir + "/bin"
	l.claimPorts()
	l.writeFiles()
	l.launch()
	l.must(l.awaitController())
	return l
}

// Version returns the release that the lab runs.
func (l *Lab) Version() Version { return l.options.Version }

func (l *Lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("Slurm %s lab: %v", l.options.Version, err)
	}
}

// claimPorts takes blocks of ports below the ephemeral range. A node's port is
// unbound while it is off, so a listener on a block's first port marks it as taken.
func (l *Lab) claimPorts() {
	const first, last, block = 20000, 32000, 64
	need := 1
	for _, g := range l.options.Groups {
		need += g.Capacity
	}
	for base := first; len(l.ports) < need; base += block {
		if base > last {
			l.must(errors.New("no free ports"))
		}
		claim, err := listen(base)
		if err != nil {
			continue
		}
		l.t.Cleanup(func() { claim.Close() })
		for port := base + 1; port < base+block; port++ {
			if probe, err := listen(port); err == nil {
				probe.Close()
				l.ports = append(l.ports, port)
			}
		}
	}
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port))
}

func (l *Lab) write(name, text string, mode os.FileMode) error {
	return renameio.WriteFile(filepath.Join(l.Dir, name), []byte(text), mode, renameio.IgnoreUmask())
}

func (l *Lab) mkdir(name string, owner User) {
	path := filepath.Join(l.Dir, name)
	l.must(errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, 0o755), os.Chown(path, int(owner.UID), int(owner.GID))))
}

func (l *Lab) writeFiles() {
	for _, name := range []string{".", "bin", "boot", "spool"} {
		l.mkdir(name, Root)
	}
	for _, name := range []string{"log", "run", "state"} {
		l.mkdir(name, SlurmUser)
	}
	hosts := "127.0.0.1 localhost\n"
	for _, g := range l.options.Groups {
		l.SetBoot(g.Name, g.Boot)
		for _, node := range g.first(g.Capacity) {
			hosts += "127.0.0.1 " + node + "\n"
		}
	}
	gres, devices := l.gresConf()
	for i := range devices {
		l.must(os.Symlink("/dev/null", fmt.Sprint(l.Dir, "/run/gpu", i)))
	}
	if l.options.Version != V2205 {
		l.must(l.write("cgroup.conf", "CgroupPlugin=disabled\n", 0o644))
	}
	l.must(errors.Join(
		l.write("slurm.conf", l.slurmConf(), 0o644),
		l.write("gres.conf", gres, 0o644),
		l.write("hosts", hosts, 0o644),
		l.write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n", 0o644),
		l.write("munge.key", rand.Text()+rand.Text(), 0o600),
		l.write("resume", powerScript, 0o755),
		l.write("suspend", powerScript, 0o755),
		l.write("prolog", prologScript, 0o755),
		syscall.Mkfifo(l.Dir+"/run/cloud", 0o600),
		os.Chown(l.Dir+"/run/cloud", int(SlurmUser.UID), int(SlurmUser.GID)),
	))

	// Clients run outside the namespaces, through the suite's own loader.
	loaders, _ := filepath.Glob(l.libDir + "/ld-linux*.so.?")
	if len(loaders) == 0 {
		l.must(fmt.Errorf("%s holds no dynamic loader", l.libDir))
	}
	for _, client := range []string{"sacctmgr", "sbatch", "scancel", "scontrol", "sdiag", "sinfo", "squeue"} {
		script := fmt.Sprintf("#!/bin/sh\nexport SLURM_CONF=%s/slurm.conf\nexec %s --library-path %[3]s/slurm-wlm:%[3]s %s/usr/bin/%s \"$@\"\n",
			l.Dir, loaders[0], l.libDir, l.root, client)
		l.must(l.write("bin/"+client, script, 0o755))
	}
}

// launch starts the namespaces. They last as long as a pipe from this process
// is open, and the shell around them then removes the folder.
func (l *Lab) launch() {
	const outer = `unshare --pid --uts --mount-proc --kill-child bash -c "$@" >log/init.log 2>&1 && rm -rf "$PWD"`
	cmd := exec.Command("sh", "-c", outer, "sh", initScript, "init", l.root, fmt.Sprint(SlurmUser.UID), fmt.Sprint(SlurmUser.GID))
	cmd.Dir = l.Dir
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin", "SLURM_CONF=" + l.Dir + "/slurm.conf"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	l.must(err)
	l.must(cmd.Start())
	l.t.Cleanup(func() {
		if l.t.Failed() {
			l.t.Log(l.tail("init.log"), l.tail("power.log"), l.tail("slurmctld.out"))
		}
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			l.t.Errorf("the lab's namespaces: %v", err)
		}
	})
}

func (l *Lab) log(name string) []byte {
	text, _ := os.ReadFile(filepath.Join(l.Dir, "log", name)) // a log that is not there yet is empty
	return text
}

func (l *Lab) tail(name string) string {
	lines := strings.Split(string(l.log(name)), "\n")
	return "\n--- " + name + "\n" + strings.Join(lines[max(0, len(lines)-40):], "\n")
}

func (l *Lab) awaitController() error {
	if !poll(time.Minute, func() bool { return bytes.Contains(l.log("slurmctld.out"), []byte("Running as primary")) }) {
		return errors.New("slurmctld did not start")
	}
	_, err := l.Try(Root, "scontrol", "show", "partitions")
	return err
}

func poll(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; !done(); pause = min(2*pause, 300*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// WaitFor fails the test unless the condition comes true within the limit.
func (l *Lab) WaitFor(what string, limit time.Duration, condition func() bool) {
	l.t.Helper()
	if !poll(limit, condition) {
		queue, _ := l.Try(Root, "squeue", "-a")
		nodes, _ := l.Try(Root, "sinfo", "-a", "-O", "nodelist:40,statecomplete:50,reason:60")
		l.t.Fatalf("waited %v for %s\n%s\n%s", limit, what, queue, nodes)
	}
}
