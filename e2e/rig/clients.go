//go:build e2e

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"scalerd/e2e/lab"
)

// linkClients gives scalerd Slurm clients of its own, so that a test can watch
// or break them and still use the lab's.
func (r *Rig) linkClients() {
	clients, err := os.ReadDir(r.BinDir)
	r.must(err)
	for _, client := range clients {
		r.must(os.Symlink(filepath.Join(r.BinDir, client.Name()), r.path(client.Name())))
	}
	r.Intercept("scontrol", "")
}

// Intercept makes scalerd's calls of a Slurm client run some shell first, in
// which $real is the client. Empty shell undoes it.
func (r *Rig) Intercept(client, shell string) {
	r.t.Helper()
	lines := []string{"#!/bin/sh", "real=" + filepath.Join(r.BinDir, client)}
	if client == "scontrol" {
		lines = append(lines, fmt.Sprintf(`case " $* " in *" show "*) ;; *) echo "$*" >>%s ;; esac`, r.path("writes.log")))
		if r.unknowns.IgnorePowerUp {
			lines = append(lines, `case "$*" in *=power_up*) exit 0 ;; esac`)
		}
		if r.unknowns.NoReservations {
			lines = append(lines, `case " $* " in *" create "*) echo "Error creating the reservation: Access/permission denied" >&2; exit 1 ;; esac`)
		}
	}
	r.write(client, strings.Join(append(lines, shell, `exec "$real" "$@"`), "\n")+"\n", 0o755)
}

// SlurmWrites returns the arguments of each scontrol call by scalerd but "show".
func (r *Rig) SlurmWrites() []string {
	return strings.FieldsFunc(r.read("writes.log"), func(c rune) bool { return c == '\n' })
}

// TryScalerd runs a scalerd command with the rig's policy file as a user who
// has no cloud credentials, and returns its output.
func (r *Rig) TryScalerd(as lab.User, args ...string) (string, error) {
	return r.Try(as, r.path("scalerd"), append(args, "--config", r.path("scalerd.toml"))...)
}

// Binary returns the path of the rig's scalerd. Its policy file, scalerd.toml, lies beside it.
func (r *Rig) Binary() string { return r.path("scalerd") }
