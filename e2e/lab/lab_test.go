//go:build e2e

package lab

import (
	"strings"
	"testing"
	"time"
)

func TestNodesBootRunJobsFailAndResize(t *testing.T) {
	for _, version := range Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			l := Start(t, Options{Version: version, QuickStart: true, Groups: []Group{
				{Name: "gpu", Count: 2, Capacity: 3, GRES: "gpu:a10:2,fpga:1"},
				{Name: "dry", Count: 1, Boot: Boot{Failure: "InsufficientInstanceCapacity"}},
			}})
			job := l.Submit("true", "-N2", "--gres=gpu:2")
			l.Submit("true", "-C", "dry")
			l.WaitFor("the job to end", time.Minute, func() bool { return l.Job(job).State == "COMPLETED" })
			l.WaitFor("the launch to fail", time.Minute, func() bool {
				return strings.Contains(l.Run("scontrol", "show", "node", "dry-1"), "InsufficientInstanceCapacity")
			})
			if log := l.PowerLog(); len(log) < 3 || !log[0].Resume {
				t.Errorf("power log = %v, want three resumes", log)
			}

			l.must(l.SetNodes("gpu", []int{1, 2, 3}))
			job = l.Submit("true", "-N3", "-C", "gpu")
			l.WaitFor("a job on the new node to end", time.Minute, func() bool { return l.Job(job).State == "COMPLETED" })
		})
	}
}
