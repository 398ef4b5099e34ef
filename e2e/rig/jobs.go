//go:build e2e

package rig

import (
	"fmt"
	"os"
	"slices"

	"scalerd/e2e/lab"
)

// Batch is some jobs that take a whole node each, and run until told to end.
type Batch struct {
	r    *Rig
	ids  []uint32
	gate string // a file, whose removal ends them
}

// SubmitBatch submits n such jobs.
func (r *Rig) SubmitBatch(n int, sbatchOptions ...string) *Batch {
	r.t.Helper()
	b := &Batch{r: r, gate: r.TempDir(lab.Root)}
	for range n {
		b.ids = append(b.ids, r.Submit("while [ -e "+b.gate+" ]; do sleep 0.5; done", append(sbatchOptions, "--exclusive")...))
	}
	return b
}

// Jobs returns the jobs as Slurm has them now.
func (b *Batch) Jobs() []lab.Job {
	b.r.t.Helper()
	jobs := slices.DeleteFunc(b.r.Jobs(), func(j lab.Job) bool { return !slices.Contains(b.ids, j.ID) })
	if len(jobs) != len(b.ids) {
		b.r.t.Fatalf("of the jobs %v, Slurm has only %+v", b.ids, jobs)
	}
	return jobs
}

// Harmed returns the jobs that have been ended or requeued.
func (b *Batch) Harmed() []lab.Job {
	b.r.t.Helper()
	return slices.DeleteFunc(b.Jobs(), func(j lab.Job) bool {
		return j.Restarts == 0 && slices.Contains([]string{"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED"}, j.State)
	})
}

// Count returns how many jobs are in one of the states.
func (b *Batch) Count(states ...string) int {
	b.r.t.Helper()
	return len(slices.DeleteFunc(b.Jobs(), func(j lab.Job) bool { return !slices.Contains(states, j.State) }))
}

// Await waits until exactly n jobs are in the states, and fails the test if any was harmed.
func (b *Batch) Await(n int, states ...string) {
	b.r.t.Helper()
	b.r.Await(fmt.Sprint(n, " jobs to be ", states), func() bool {
		reached := b.Count(states...) == n
		if harmed := b.Harmed(); len(harmed) > 0 {
			b.r.t.Fatalf("jobs were killed or requeued: %+v", harmed)
		}
		return reached
	})
}

// Finish lets the jobs end, and fails the test unless each completes at its first try.
func (b *Batch) Finish() {
	b.r.t.Helper()
	b.r.must(os.Remove(b.gate))
	b.Await(len(b.ids), "COMPLETED")
}
