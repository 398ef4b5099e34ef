//go:build e2e

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// built builds bin/e2e/scalerd, once, and returns its path.
var built = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	binary := filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), "bin", "e2e", "scalerd")
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	otherPackages := flock.New(binary + ".lock")
	if err := otherPackages.Lock(); err != nil {
		return "", err
	}
	defer otherPackages.Close()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "scalerd/cmd/scalerd").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build scalerd: %w\n%s", err, out)
	}
	return binary, nil
})

// Binary returns the path of scalerd, built from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// install copies the binary to where any user can run it. Another process does
// the writing, because a file that this one held open during a fork couldn't be run.
func install(binary, to string) error {
	if out, err := exec.Command("install", "-m", "755", binary, to).CombinedOutput(); err != nil {
		return fmt.Errorf("install scalerd: %w: %s", err, out)
	}
	return nil
}
