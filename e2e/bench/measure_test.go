//go:build e2e

package bench

import (
	"bytes"
	"cmp"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

const megabyte = 1e6

// A cost is the time that programs took, and the CPU time of them and their children.
type cost struct{ wall, cpu time.Duration }

// timed runs programs one after another, and drops their output.
func timed(b testing.TB, programs ...*exec.Cmd) (c cost) {
	b.Helper()
	for _, cmd := range programs {
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		began := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatalf("%v: %v\n%s", cmd, err, &stderr)
		}
		c.wall += time.Since(began)
		c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return c
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func medianCost(costs []cost) cost {
	var wall, cpu []time.Duration
	for _, c := range costs {
		wall, cpu = append(wall, c.wall), append(cpu, c.cpu)
	}
	return cost{median(wall), median(cpu)}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (c cost) report(b *testing.B, name string) {
	b.ReportMetric(milliseconds(c.wall), name+"ms")
	b.ReportMetric(milliseconds(c.cpu), name+"cpu-ms")
}

// peakMemory runs a program, and returns the most megabytes that it and its
// children held together. Each that is alive counts with its own peak so far.
func peakMemory(b testing.TB, cmd *exec.Cmd) (peak float64) {
	b.Helper()
	must(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	inFamily := map[int]bool{cmd.Process.Pid: true}
	for {
		processes, err := procfs.AllProcs()
		must(b, err)
		var sum float64
		for _, p := range processes { // one that has just ended can't be read, and holds nothing
			if _, seen := inFamily[p.PID]; !seen {
				// Until its exec, a child shows its parent's name and memory.
				if stat, _ := p.Stat(); stat.Comm != "scalerd" {
					inFamily[p.PID] = stat.PPID == cmd.Process.Pid
				}
			}
			if inFamily[p.PID] {
				status, _ := p.NewStatus()
				sum += float64(status.VmHWM)
			}
		}
		peak = max(peak, sum/megabyte)
		select {
		case err := <-ended:
			must(b, err)
			return peak
		case <-time.After(2 * time.Millisecond):
		}
	}
}
