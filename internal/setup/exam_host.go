package setup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/slurm"
)

// Slurm's releases are named YY.MM, so they sort as text.
const (
	oldestSlurm = "22.05"
	newestSlurm = "26.05"
)

// mayReadAndWrite is R_OK|W_OK of access(2).
const mayReadAndWrite = 0o6

func (e *exam) examineSlurm(ctx context.Context, client control.Slurm) {
	snapshot, err := client.Read(ctx)
	switch {
	case errors.Is(err, slurm.ErrHidden):
		e.add(Fail, checkVisible, "", "%v", err)
		return
	case errors.Is(err, slurm.ErrNoClient):
		if folders := ClientFolders("/"); len(folders) > 0 {
			e.add(Fail, checkSlurm, "", "%v, such as %s", err, folders[0])
			return
		}
		e.add(Fail, checkSlurm, "", "%v", err)
		return
	case err != nil:
		e.add(Fail, checkSlurm, "", `%v; get "scontrol ping" to work for this user, with clients of the controller's release`, err)
		return
	}
	e.slurm = snapshot
	version := snapshot.Settings.Version
	switch release := version[:min(len(version), len(newestSlurm))]; {
	case release < oldestSlurm:
		e.add(Fail, checkSlurm, "", "Slurm %s is too old; upgrade it to %s or later", version, oldestSlurm)
	case release > newestSlurm:
		e.add(Warn, checkSlurm, "", `Slurm %s is newer than any that scalerd was tested on; start with mode = "observe"`, version)
	default:
		e.add(OK, checkSlurm, "", "Slurm %s answers scontrol and squeue", version)
	}
	e.add(OK, checkVisible, "", "this user sees every node and job")
}

func (e *exam) examineService() {
	slurmUser := e.slurm.Settings.SlurmUser
	switch {
	case e.Unit == nil:
	case e.Unit.User != slurmUser && e.Unit.User != "root":
		e.add(Warn, checkService, "", "it runs as %s, but the SlurmUser is %s; unless %[1]s has AdminLevel=Admin, set User=%[2]s with: sudo systemctl edit scalerd",
			e.Unit.User, slurmUser)
	case e.UID == 0 && e.Unit.User != "root":
		e.add(Warn, checkService, "", "it runs as %s, whose rights and credentials root can't check; run: sudo -u %[1]s scalerd doctor", e.Unit.User)
	default:
		e.add(OK, checkService, "", "it runs as %s", e.Unit.User)
	}
}

func (e *exam) examineState() {
	dir := e.Policy.Daemon.StateDir
	if e.Unit != nil && !e.Unit.mayWrite(dir) {
		e.add(Fail, checkState, "", "the service may not write to %s; set ReadWritePaths=%[1]s with: sudo systemctl edit scalerd", dir)
	}
	existing := dir
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	lockErr := syscall.Access(filepath.Join(dir, control.LockFile), mayReadAndWrite)
	switch {
	case errors.Is(lockErr, fs.ErrNotExist) && e.Unit != nil && dir == config.Defaults().Daemon.StateDir:
		e.pass(checkState, "", "systemd gives %s to the service at its first start", dir)
	case errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir():
		e.add(Fail, checkState, "", "%s is a file, or below one; set state_dir in [daemon] to a folder", dir)
	case syscall.Access(existing, mayReadAndWrite) != nil || errors.Is(lockErr, fs.ErrPermission):
		e.add(Fail, checkState, "", "this user can't write to %s; run scalerd as its owner, or: sudo mkdir -p %[1]s && sudo chown -R %d %[1]s", dir, e.UID)
	default:
		e.pass(checkState, "", "this user can write to %s", dir)
	}
}
