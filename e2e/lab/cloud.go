//go:build e2e

package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Boot is what happens when Slurm resumes a node. The zero value boots at once.
type Boot struct {
	Delay time.Duration
	Never bool // the node stays POWERING_UP until ResumeTimeout
	// Failure is a cloud's error code, such as InsufficientInstanceCapacity. As
	// on PCS, the node is powered down with the code in its Reason, and its job is requeued.
	Failure string
}

// SetBoot says how a group's nodes boot from now on.
func (l *Lab) SetBoot(group string, b Boot) {
	l.t.Helper()
	how := fmt.Sprintf("%.3f", b.Delay.Seconds())
	switch {
	case b.Never:
		how = "never"
	case b.Failure != "":
		how = "fail Failed to launch backing instance (Error Code: " + b.Failure + ")"
	}
	l.must(l.write("boot/"+group, how+"\n", 0o644))
}

// InstanceID is what a node's slurmd reports. Of the lab's releases, only 24.11 shows it.
func InstanceID(node string) string { return "i-" + node }

// PowerEvent is one node in a call of ResumeProgram or SuspendProgram.
type PowerEvent struct {
	At     time.Time
	Node   string
	Resume bool
}

// Group is the name of the node's group.
func (e PowerEvent) Group() string { return e.Node[:strings.LastIndex(e.Node, "-")] }

// PowerLog returns every resume and suspend so far, oldest first.
func (l *Lab) PowerLog() []PowerEvent {
	var events []PowerEvent
	for line := range strings.Lines(string(l.log("power.log"))) {
		fields := strings.Fields(line)
		if len(fields) < 3 || !strings.HasSuffix(line, "\n") {
			continue // still being written
		}
		micros, _ := strconv.ParseInt(fields[0], 10, 64)
		for _, node := range fields[2:] {
			events = append(events, PowerEvent{At: time.UnixMicro(micros), Node: node, Resume: fields[1] == "resume"})
		}
	}
	return events
}

// SetNodes leaves a group with the nodes of these numbers, and restarts the controller.
// Jobs on the nodes that go are ended. It may be called from any goroutine.
func (l *Lab) SetNodes(group string, numbers []int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	highest := slices.Max(append([]int{0}, numbers...))
	i := slices.IndexFunc(l.options.Groups, func(g Group) bool { return g.Name == group })
	if i < 0 || highest > l.options.Groups[i].Capacity {
		return fmt.Errorf("the lab has no group %s with a Capacity of %d", group, highest)
	}
	g := &l.options.Groups[i]
	before := g.Nodes()
	g.Count, g.absent = highest, map[string]bool{}
	for i, node := range g.first(highest) {
		g.absent[node] = !slices.Contains(numbers, i+1)
	}
	gone := slices.DeleteFunc(before, func(node string) bool { return slices.Contains(g.Nodes(), node) })
	return l.restart(func() error {
		return errors.Join(
			os.WriteFile(l.Dir+"/run/cloud", []byte("suspend "+strings.Join(gone, " ")+"\n"), 0),
			l.write("slurm.conf", l.slurmConf(), 0o644))
	})
}

// Reconfigure replaces Options.Conf, and restarts the controller.
func (l *Lab) Reconfigure(conf ...string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.options.Conf = conf
	return l.restart(func() error { return l.write("slurm.conf", l.slurmConf(), 0o644) })
}

// RestartController restarts slurmctld with its saved state, and waits until it answers.
func (l *Lab) RestartController() error { return l.WithoutController(func() {}) }

// WithoutController stops slurmctld, calls meanwhile, and starts it again.
func (l *Lab) WithoutController(meanwhile func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.restart(func() error { meanwhile(); return nil })
}

func (l *Lab) restart(meanwhile func() error) error {
	keepDown := flock.New(l.Dir + "/run/controller.lock")
	if err := keepDown.Lock(); err != nil {
		return err
	}
	defer keepDown.Close()
	if _, err := l.Try(Root, "scontrol", "shutdown", "slurmctld"); err != nil {
		return err
	}
	stopped := func() bool { _, err := os.Stat(l.Dir + "/run/stopped"); return err == nil }
	if !poll(time.Minute, stopped) {
		return errors.New("slurmctld did not stop")
	}
	if err := errors.Join(meanwhile(), os.Truncate(l.Dir+"/log/slurmctld.out", 0), keepDown.Unlock()); err != nil {
		return err
	}
	return l.awaitController()
}
