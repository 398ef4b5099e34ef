//go:build e2e

package rig

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Chromium returns the path of the browser, which it installs if need be.
func Chromium(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		shell(t, "", "DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 chromium")
	}
	return "chromium"
}

// Prometheus returns the folder of prometheus and promtool. Debian's package is
// only unpacked, since installing it would start a service.
func Prometheus(t *testing.T) string {
	t.Helper()
	if path, err := exec.LookPath("prometheus"); err == nil {
		if _, err := exec.LookPath(filepath.Join(filepath.Dir(path), "promtool")); err == nil {
			return filepath.Dir(path)
		}
	}
	dir := t.TempDir()
	// After Debian 12, promtool has a package of its own.
	shell(t, dir, "apt-get download -qq prometheus && { apt-get download -qq promtool || true; } && for deb in *.deb; do dpkg-deb -x $deb .; done")
	return filepath.Join(dir, "usr", "bin")
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v; try apt-get update\n%s", script, err, out)
	}
}

// Demo runs `scalerd demo` until stop is called or the test ends.
func Demo(t *testing.T) (url string, stop func()) {
	t.Helper()
	binary := Binary(t)
	cmd := exec.Command(binary, "demo", "--listen", "127.0.0.1:0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Kill() // both fail only at a second call
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // it only keeps the log from blocking
			return "http://" + match[1], stop
		}
	}
	t.Fatal("the demo ended before it listened")
	return "", nil
}
