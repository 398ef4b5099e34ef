// Package trace reads job history: the Standard Workload Format, and exports of sacct.
package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"
)

// Job is one job that ran.
type Job struct {
	Submit int64 // Unix seconds
	Run    int64 // seconds
	CPUs   int
}

// Trace is a job history, in the order of submission.
type Trace struct {
	Start   int64 // Unix seconds; no job is submitted before it
	Jobs    []Job
	Skipped map[Cause]int
	// FirstMalformed says where the first Malformed row is, and what is wrong with it.
	FirstMalformed string
}

// Cause says why a row of the file gave no job.
type Cause string

// The causes.
const (
	Step       Cause = "job step"
	NeverRan   Cause = "never started"
	Unfinished Cause = "still running"
	Repeated   Cause = "listed twice"
	NoRunTime  Cause = "no run time"
	NoCPUs     Cause = "no CPUs"
	Malformed  Cause = "unreadable"
	TooWide    Cause = "wider than the cluster"
)

// kept is the Cause of a row that gave a job, and ignored that of one that isn't data.
const (
	kept    Cause = ""
	ignored Cause = "not data"
)

func (j Job) cause() Cause {
	switch {
	case j.Run <= 0:
		return NoRunTime
	case j.CPUs <= 0:
		return NoCPUs
	}
	return kept
}

// DescribeSkipped words the skipped rows, most first: "job step 12, never started 1".
func (t *Trace) DescribeSkipped() string {
	var parts []string
	for _, cause := range slices.SortedFunc(maps.Keys(t.Skipped), func(a, b Cause) int {
		return cmp.Or(cmp.Compare(t.Skipped[b], t.Skipped[a]), cmp.Compare(a, b))
	}) {
		part := fmt.Sprintf("%s %d", cause, t.Skipped[cause])
		if cause == Malformed {
			part += " (the first on " + t.FirstMalformed + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func (t *Trace) sort() {
	slices.SortStableFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	t.Start = t.Jobs[0].Submit
}

// Window keeps the jobs submitted in a stretch that begins skip after the start.
// A length of 0 keeps all from there on.
func (t *Trace) Window(skip, length time.Duration) {
	t.Start += int64(skip.Seconds())
	from := func(at int64) int {
		return sort.Search(len(t.Jobs), func(i int) bool { return t.Jobs[i].Submit >= at })
	}
	if length > 0 {
		t.Jobs = t.Jobs[:from(t.Start+int64(length.Seconds()))]
	}
	t.Jobs = slices.Clone(t.Jobs[from(t.Start):])
}

// Fit skips the jobs that need more CPUs than the cluster has.
func (t *Trace) Fit(cpus int) {
	before := len(t.Jobs)
	if t.Jobs = slices.DeleteFunc(t.Jobs, func(job Job) bool { return job.CPUs > cpus }); len(t.Jobs) < before {
		t.Skipped[TooWide] += before - len(t.Jobs)
	}
}

// Span is the time from the start to the last submission.
func (t *Trace) Span() time.Duration {
	if len(t.Jobs) == 0 {
		return 0
	}
	return time.Duration(t.Jobs[len(t.Jobs)-1].Submit-t.Start) * time.Second
}
