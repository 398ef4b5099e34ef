// Package slurm reads a cluster, and fences and powers its nodes, through
// Slurm's own command-line clients. One reader serves Slurm 22.05 and later.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"scalerd/internal/redact"
)

// Errors that a caller can act on.
var (
	// ErrHidden means that Slurm's settings keep part of the cluster from this user.
	ErrHidden = errors.New("part of the cluster is hidden")
	// ErrDenied means that this user may not change nodes or reservations.
	ErrDenied = errors.New("run scalerd as the SlurmUser, or give its user AdminLevel=Admin")
	// ErrNoClient means that a Slurm program could not be started.
	ErrNoClient = errors.New("set bin_dir under [slurm] to the folder that holds scontrol and squeue")
)

var errTooMuch = errors.New("it printed too much")

const (
	maxOutput     = 256 << 20
	maxUndigested = 32 << 20
	maxErrors     = 1 << 20
	digestSize    = 1 << 18
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	run     runner
	uid     int
	newMark func() mark
	mayMiss []string // what PrivateData may hide without failing a read

	reading   sync.Mutex // reads never overlap
	details   detailCache
	lastQueue queueSize
}

// call is one run of a Slurm program.
type call struct {
	program string
	args    []string
	env     []string
	// harmless lists the ends of error lines that don't make the call a failure.
	harmless []string
	// digest, if set, is offered the output as it comes, and returns the end of it
	// that it can't use yet. The call returns only what is left at last.
	digest func(text string) (rest string)
}

func scontrol(args ...string) call { return call{program: "scontrol", args: args} }

func (c call) String() string {
	return fmt.Sprintf("%s %.100s", c.program, strings.Join(c.args, " "))
}

type runner func(ctx context.Context, c call) (string, error)

// New returns a client that runs the programs in binDir, or on the PATH if it
// is empty, and gives each call the timeout.
func New(binDir string, timeout time.Duration) *Client {
	return &Client{run: programs{binDir, timeout, maxOutput}.run, uid: os.Geteuid(), newMark: newMark}
}

type programs struct {
	dir       string
	timeout   time.Duration
	maxOutput int
}

func (p programs) run(ctx context.Context, c call) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout,
		fmt.Errorf("no answer in %v; check that slurmctld is up: %w", p.timeout, context.DeadlineExceeded))
	defer cancel()
	stdout, stderr := limitedText{limit: p.maxOutput, digest: c.digest}, limitedText{limit: maxErrors}
	cmd := exec.CommandContext(ctx, filepath.Join(p.dir, c.program), c.args...)
	cmd.Env = append(environment(), c.env...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	// Sites wrap the clients in scripts, whose children must end with them.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second

	err := cmd.Run()
	complaint := complaints(stderr.text.String(), c.harmless)
	switch {
	case err == nil && !strings.Contains(strings.ToLower(complaint), "error"):
		return stdout.text.String(), nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case cmd.Process == nil:
		err = fmt.Errorf("%w: %w", err, ErrNoClient)
	case stdout.full:
		err = fmt.Errorf("%w: more than %d bytes", errTooMuch, stdout.limit)
	case complaint != "":
		err = refusal(complaint)
	case !strings.ContainsAny(stdout.text.String(), "=@"):
		// scontrol prints some of its errors on standard output. Half a listing is not quoted: it names users.
		err = fmt.Errorf("%w: %w", err, refusal(strings.TrimSpace(stdout.text.String())))
	}
	if refused(err, "Invalid user id", "ermission denied") && cmd.Process != nil {
		err = fmt.Errorf("%w: %w", err, ErrDenied)
	}
	return "", fmt.Errorf("%v: %w", c, err)
}

// environment passes on only what a client needs to find and reach its
// cluster. Variables such as SQUEUE_STATES would silently filter the output.
func environment() []string {
	env := []string{"LC_ALL=C", "TZ=UTC", "SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"}
	for _, name := range []string{
		"PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func complaints(stderr string, harmless []string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if line != "" && !slices.ContainsFunc(harmless, func(end string) bool { return strings.HasSuffix(line, end) }) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}

// refusal is a client's own words for a failure.
type refusal string

func (r refusal) Error() string { return fmt.Sprintf("%.300s", redact.Secrets(string(r))) }

// refused reports whether a client failed with one of the phrases.
func refused(err error, phrases ...string) bool {
	r, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(r), phrase) })
}

type limitedText struct {
	text    strings.Builder
	digest  func(string) string
	written int
	limit   int
	full    bool
}

func (l *limitedText) Write(p []byte) (int, error) {
	if l.written += len(p); l.written > l.limit {
		l.full = true
		return 0, errTooMuch
	}
	if l.digest != nil && l.text.Len()+len(p) > l.text.Cap() {
		rest := l.digest(l.text.String())
		// No record is so long, and holding more would take several times the limit in copies.
		if len(rest) > maxUndigested {
			l.limit, l.full = maxUndigested, true
			return 0, errTooMuch
		}
		l.text.Reset()
		l.text.Grow(2*len(rest) + digestSize)
		l.text.WriteString(rest)
	}
	l.text.Grow(len(p)) // doubles, where Write alone would copy a large output many times
	return l.text.Write(p)
}
