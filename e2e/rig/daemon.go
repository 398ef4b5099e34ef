//go:build e2e

package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"scalerd/internal/control"
	"scalerd/internal/policy"
)

// Process is a run of scalerd.
type Process struct {
	r     *Rig
	cmd   *exec.Cmd
	name  string // of its files of output
	ended chan struct{}
}

// Spawn starts a scalerd command with the rig's policy file. Its log is shown
// if the test fails.
func (r *Rig) Spawn(args ...string) *Process {
	r.t.Helper()
	r.runs++
	p := &Process{r: r, name: fmt.Sprint(args[0], r.runs), ended: make(chan struct{})}
	p.cmd = r.Command(r.user, r.path("scalerd"), append(args, "--config", r.path("scalerd.toml"))...)
	p.cmd.Env = slices.Concat(p.cmd.Env, r.PCS.Env(), r.Env)
	p.cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	stdout, err := os.Create(r.path(p.name + ".out"))
	r.must(err)
	defer stdout.Close()
	stderr, err := os.Create(r.path(p.name + ".log"))
	r.must(err)
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	r.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.ended)
	}()
	r.t.Cleanup(func() {
		p.Kill()
		if r.t.Failed() {
			r.t.Logf("--- scalerd %s\n%s", p.name, p.Log())
		}
	})
	return p
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(s os.Signal) { _ = p.cmd.Process.Signal(s) }

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.ended
}

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end, and returns its output and exit status.
func (p *Process) Wait() (stdout string, status int) {
	p.r.t.Helper()
	p.r.Await("scalerd to end", p.Ended)
	return p.r.read(p.name + ".out"), p.cmd.ProcessState.ExitCode()
}

// Succeed is Wait, and fails the test unless the exit status is 0.
func (p *Process) Succeed() (stdout string) {
	p.r.t.Helper()
	stdout, status := p.Wait()
	if status != 0 {
		p.r.t.Fatalf("scalerd %s ended with status %d", p.name, status)
	}
	return stdout
}

// Log returns what the process has written to standard error.
func (p *Process) Log() string { return p.r.read(p.name + ".log") }

// Daemon is a `scalerd run`.
type Daemon struct {
	*Process
	URL string
}

var listening = regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+)\D`)

// Start starts the daemon and waits until it listens.
func (r *Rig) Start(flags ...string) *Daemon {
	r.t.Helper()
	d := &Daemon{Process: r.Spawn(append([]string{"run", "--listen", "127.0.0.1:0"}, flags...)...)}
	r.Await("scalerd to listen", func() bool {
		if d.Ended() {
			r.t.Fatal("scalerd ended")
		}
		if match := listening.FindStringSubmatch(d.Log()); match != nil {
			d.URL = "http://" + match[1]
		}
		return d.URL != ""
	})
	return d
}

// Get returns the body of one of the daemon's pages.
func (d *Daemon) Get(path string) string {
	d.r.t.Helper()
	request, err := http.NewRequestWithContext(d.r.t.Context(), http.MethodGet, d.URL+path, nil)
	d.r.must(err)
	response, err := http.DefaultClient.Do(request)
	d.r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	d.r.must(err)
	return string(body)
}

// Status returns /api/v1/status.
func (d *Daemon) Status() (report control.Report) {
	d.r.t.Helper()
	d.r.must(json.Unmarshal([]byte(d.Get("/api/v1/status")), &report))
	return report
}

// Metric returns the value of a series, written as /metrics writes it.
func (d *Daemon) Metric(series string) float64 {
	d.r.t.Helper()
	for line := range strings.Lines(d.Get("/metrics")) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			d.r.must(err)
			return value
		}
	}
	d.r.t.Fatalf("/metrics has no %s", series)
	return 0
}

// AwaitGroup waits until the daemon has read a group and reports it as wanted.
func (d *Daemon) AwaitGroup(name, what string, condition func(policy.GroupPlan) bool) {
	d.r.t.Helper()
	d.r.Await(name+" "+what, func() bool {
		return slices.ContainsFunc(d.Status().Groups, func(g policy.GroupPlan) bool {
			return g.Name == name && g.Known && condition(g)
		})
	})
}

// AwaitNotice waits until the daemon reports something on a topic, and returns its text.
func (d *Daemon) AwaitNotice(topic policy.Topic) (text string) {
	d.r.t.Helper()
	d.r.Await("the notice "+string(topic), func() bool {
		for _, n := range d.Status().Notices {
			if n.Topic == topic {
				text += n.Text + "\n"
			}
		}
		return text != ""
	})
	return text
}

// AwaitCycles gives the daemon n more cycles in which to do what it must not.
func (d *Daemon) AwaitCycles(n int) {
	d.r.t.Helper()
	until := d.Status().Cycle.Count + n
	d.r.Await(fmt.Sprint(n, " cycles"), func() bool { return d.Status().Cycle.Count >= until })
}
