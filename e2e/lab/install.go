//go:build e2e

package lab

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Version is a Slurm release, named by the Debian suite that ships it.
type Version string

// The releases that a lab can run.
const (
	V2205 Version = "bookworm"
	V2411 Version = "trixie"
	V2605 Version = "forky"
)

// Versions lists every release, oldest first.
func Versions() []Version { return []Version{V2205, V2411, V2605} }

// String returns the release's number.
func (v Version) String() string {
	return map[Version]string{V2205: "22.05", V2411: "24.11", V2605: "26.05"}[v]
}

//go:embed install.sh
var installScript string

// install unpacks a release, once for all processes, and returns its folder.
// SCALERD_LAB_CACHE moves the cache; every user must be able to read it.
func install(v Version) (string, error) {
	cache := cmp.Or(os.Getenv("SCALERD_LAB_CACHE"), "/var/cache/scalerd-lab")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	root := filepath.Join(cache, string(v))
	lock := flock.New(root + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(filepath.Join(root, "complete")); err == nil {
		return root, nil
	}
	if out, err := exec.Command("bash", "-c", installScript, "install", string(v), root).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpack Slurm %s in %s: %w\n%s", v, root, err, out)
	}
	return root, nil
}
