//go:build e2e

package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// User is an account on the machine.
type User struct {
	Name     string
	UID, GID uint32
}

// The lab's users are accounts that every Debian has, so none is created.
var (
	Root      = User{"root", 0, 0}
	SlurmUser = User{"daemon", 1, 1}
	Ordinary  = User{"nobody", 65534, 65534}
)

// Command prepares a program to run as a user, with the lab's clients on its
// PATH. A bare name means one of those clients.
func (l *Lab) Command(as User, program string, args ...string) *exec.Cmd {
	if filepath.Base(program) == program {
		program = filepath.Join(l.BinDir, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = l.Dir
	cmd.Env = []string{"PATH=" + l.BinDir + ":/usr/bin:/bin", "SLURM_TIME_FORMAT=%s"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: as.UID, Gid: as.GID}}
	return cmd
}

// Try runs a program as a user and returns its output, trimmed. It may be called from any goroutine.
func (l *Lab) Try(as User, program string, args ...string) (string, error) {
	cmd := l.Command(as, program, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %q: %w: %s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Run is Try as root, and fails the test on an error.
func (l *Lab) Run(program string, args ...string) string {
	l.t.Helper()
	out, err := l.Try(Root, program, args...)
	l.must(err)
	return out
}

// TempDir returns a new folder that the user owns and all can read. It goes with the lab.
func (l *Lab) TempDir(owner User) string {
	l.t.Helper()
	dir, err := os.MkdirTemp(l.Dir, "tmp-")
	l.must(err)
	l.mkdir(filepath.Base(dir), owner)
	return dir
}

// TrySubmit submits a shell command as the ordinary user, and returns the job's id.
func (l *Lab) TrySubmit(command string, sbatchOptions ...string) (uint32, error) {
	args := append([]string{"--parsable", "--output=/dev/null", "--wrap=" + command}, sbatchOptions...)
	out, err := l.Try(Ordinary, "sbatch", args...)
	if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(out, 10, 32)
	return uint32(id), err
}

// Submit is TrySubmit, and fails the test if Slurm rejects the job.
func (l *Lab) Submit(command string, sbatchOptions ...string) uint32 {
	l.t.Helper()
	id, err := l.TrySubmit(command, sbatchOptions...)
	l.must(err)
	return id
}

// Job is what Slurm says of a job. Ended jobs are kept for an hour.
type Job struct {
	ID       uint32
	State    string // such as PENDING, CONFIGURING, RUNNING, COMPLETED or NODE_FAIL
	Restarts int
	Nodes    string // a hostlist
	Reason   string
}

// Jobs returns every job, ended ones too.
func (l *Lab) Jobs() []Job {
	l.t.Helper()
	var jobs []Job
	for line := range strings.Lines(l.Run("squeue", "-a", "-h", "-t", "all", "-O", "JobID:|,State:|,RestartCnt:|,NodeList:|,Reason:|")) {
		f := strings.Split(line, "|")
		id, idErr := strconv.ParseUint(f[0], 10, 32)
		restarts, restartsErr := strconv.Atoi(f[2])
		l.must(errors.Join(idErr, restartsErr))
		jobs = append(jobs, Job{ID: uint32(id), State: f[1], Restarts: restarts, Nodes: f[3], Reason: f[4]})
	}
	return jobs
}

// Job returns one job, and fails the test if Slurm doesn't know it.
func (l *Lab) Job(id uint32) Job {
	l.t.Helper()
	for _, job := range l.Jobs() {
		if job.ID == id {
			return job
		}
	}
	l.t.Fatalf("Slurm has no job %d", id)
	return Job{}
}

// NodeState returns a node's state and flags, such as "IDLE+CLOUD+POWERED_DOWN".
func (l *Lab) NodeState(node string) string {
	l.t.Helper()
	return strings.ToUpper(l.Run("sinfo", "-a", "-h", "-n", node, "-O", "StateComplete:200"))
}
