//go:build e2e

package install

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
)

const maxFence = "scalerd-cpu-max"

func oneGroup() rig.Options {
	return rig.Options{Lab: lab.Options{Groups: []lab.Group{{Name: "cpu", Count: 2}}}}
}

// startCapped runs the service on init's policy with a lower max, until a fence holds that.
func (h *host) startCapped() {
	h.want(h.sh("umask 077; sudo scalerd init --provider slurm; cat /etc/systemd/system/scalerd.service.d/*.conf"), `^User=daemon$`)
	h.want(h.sh("sudo -u daemon scalerd doctor"), `^ok +service +it runs as daemon`, `^0 failures, 0 warnings`)
	h.want(h.sh("sudo -u daemon scalerd plan"), `^cpu +on +0-2 `, `^No action to take`)
	h.quicken()
	h.sh(`sed -i 's/max = 2 /max = 1 /' /etc/scalerd/scalerd.toml; systemctl enable --now scalerd`)
	h.AwaitFences(maxFence)
}

func TestUpgradeKeepsEverythingAndRemovalReleases(t *testing.T) {
	for format, c := range map[string]struct{ install, upgrade, remove string }{
		"deb": {"dpkg -i dist/*.deb", "dpkg -i upgrade/*.deb", "dpkg -r scalerd"},
		"rpm": {"rpm -i --nodeps dist/*.rpm", "rpm -U --nodeps upgrade/*.rpm", "rpm -e scalerd"},
	} {
		t.Run(format, func(t *testing.T) {
			h := newHost(t, oneGroup())
			h.sh(c.install)
			h.exits(1, "grep -E '^(start|enable|restart)' /run/systemctl.log")
			h.startCapped()
			h.Await("a saved state", func() bool { _, status := h.try("test -e /var/lib/scalerd/state.json"); return status == 0 })
			const kept = "cat /etc/scalerd/scalerd.toml /etc/systemd/system/scalerd.service.d/*; ls /var/lib/scalerd/state.json"
			before, pid := h.sh(kept), h.sh("cat /run/scalerd.pid")

			h.sh(c.upgrade)
			if h.sh(kept) != before || !slices.Equal(h.Fences(), []string{maxFence}) {
				t.Errorf("the upgrade left fences %v, and:\n%s", h.Fences(), h.sh(kept))
			}
			if h.sh("cat /run/scalerd.pid") == pid {
				t.Error("the upgrade did not restart the service")
			}

			// A client that only the SlurmUser may run shows who releases.
			h.write("/opt/scontrol", fmt.Sprintf("#!/bin/sh\n[ $(id -un) = daemon ] && exec %s/scontrol \"$@\"\n", h.BinDir))
			h.sh(fmt.Sprintf("ln -s %s/{sinfo,squeue} /opt; ln -sfn /opt /opt/aws/pcs/scheduler/slurm-24.11/bin", h.BinDir))
			h.want(h.sh(c.remove), "released: no fence is left")
			h.exits(1, "test -e /usr/bin/scalerd -o -e /usr/share/scalerd -o -e /run/scalerd.pid")
			if h.sh(kept) != before || len(h.Fences()) > 0 {
				t.Errorf("the removal left fences %v, and:\n%s", h.Fences(), h.sh(kept))
			}
		})
	}
}

func TestFailedReleaseDoesNotBlockRemoval(t *testing.T) {
	h := newHost(t, oneGroup())
	h.sh("dpkg -i dist/*.deb")
	h.startCapped()
	h.sh("rm -r /opt/aws")
	h.want(h.sh("dpkg --purge scalerd"), "removed all the same", "scontrol delete reservationname")
	h.exits(1, "test -e /usr/bin/scalerd")
}

func TestRemovalFromAnotherHostLeavesTheDaemonsFences(t *testing.T) {
	h := newHost(t, oneGroup())
	h.Run("scontrol", "create", "reservation", "reservationname="+maxFence, "users=root", "nodes=cpu-2", "starttime=now", "duration=60")
	h.sh("dpkg -i dist/*.deb; sudo scalerd init --provider slurm; dpkg -r scalerd")
	if fences := h.Fences(); len(fences) != 1 {
		t.Errorf("the fences are %v", fences)
	}
}

func TestPackageHasAManualAndCompletions(t *testing.T) {
	h := newHost(t, oneGroup())
	h.sh("dpkg -i dist/*.deb")
	h.want(h.sh("export MANWIDTH=500; man scalerd; man scalerd-init"), `scalerd-doctor\(1\)`, `--slurm-bin-dir`)
	h.want(h.sh("source /usr/share/bash-completion/completions/scalerd; complete -p scalerd"), `__start_scalerd`)
	h.want(h.sh(`zsh -fc 'autoload compinit; compinit -D; echo $_comps[scalerd]'`), `^_scalerd$`)
	h.want(h.sh(`fish -c 'complete -C "scalerd doc"'`), `^doctor\s`)
	h.want(h.sh("scalerd check --config /usr/share/scalerd/configs/scalerd.toml"), `is valid`)
	h.want(h.exits(1, "ldd /usr/bin/scalerd"), `not a dynamic executable`)
}

func TestMakeInstallFollowsThePrefixAndIsUndone(t *testing.T) {
	h := newHost(t, oneGroup())
	top, err := filepath.Abs(source)
	h.must(err)
	makeThere := fmt.Sprintf("make -s -C %s -o %s BIN=%[2]s", top, h.dir+"/dist/scalerd-linux-"+runtime.GOARCH)
	h.sh(makeThere + " install DESTDIR=/opt/staged PREFIX=/usr; test ! -e /etc/scalerd -a -x /opt/staged/usr/bin/scalerd")

	h.sh(makeThere + " install")
	h.want(h.sh("cat /usr/local/lib/systemd/system/scalerd.service"), `^ExecStart=/usr/local/bin/scalerd run$`)
	h.sh("sudo scalerd init --region us-east-1")
	h.want(h.sh("sudo -u daemon scalerd plan"), `^No action to take`)
	h.want(h.sh(makeThere+" uninstall; find /usr/local/{bin,lib/systemd,share} -name '*scalerd*' | wc -l"), `^0$`)
}
