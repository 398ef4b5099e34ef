package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSalvageFindsTheFoldersInABrokenPolicy(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]places{
		"":                          {},
		"# bin_dir = '/old'\nmax =": {},
		"[daemon\r\nstate_dir = '/s'\r\n[slurm]\r\n  bin_dir = \"/b\" # note\r\n": {"/b", "/s"},
		"bin_dir = 3\nstate_dir = 'state'":                                        {StateDir: filepath.Join(dir, "state")},
	} {
		path := filepath.Join(dir, "scalerd.toml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := salvage(path); got.places != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}
