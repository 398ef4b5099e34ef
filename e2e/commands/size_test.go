//go:build e2e

package commands

import (
	"os"
	"os/exec"
	"testing"
)

// One cloud client that an interface can reach keeps its whole API in the binary.
func TestTheBinaryStaysUnder35MB(t *testing.T) {
	if out, err := exec.Command("make", "-C", "../..", "build").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	binary, err := os.Stat("../../bin/scalerd")
	if err != nil {
		t.Fatal(err)
	}
	if binary.Size() >= 35e6 {
		t.Errorf("bin/scalerd has %d bytes", binary.Size())
	}
}
