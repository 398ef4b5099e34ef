package trace

import (
	"strconv"
	"strings"
)

// Fields of the Standard Workload Format, counted from 0.
const (
	swfSubmit    = 1
	swfRun       = 3
	swfAllocated = 4
	swfRequested = 7
)

// swf reads the Standard Workload Format.
type swf struct {
	origin int64 // the Unix time from which submit times count
}

func (f *swf) read(t *Trace, line string) {
	if comment, ok := strings.CutPrefix(strings.TrimSpace(line), ";"); ok {
		if key, value, _ := strings.Cut(comment, ":"); strings.TrimSpace(key) == "UnixStartTime" {
			f.origin, _ = strconv.ParseInt(strings.TrimSpace(value), 10, 33)
		}
		return
	}
	fields := strings.Fields(line)
	if len(fields) == 0 {
		return
	}
	sound := len(fields) > swfRequested
	number := func(field int) int64 {
		if !sound {
			return 0
		}
		// Some logs give fractions of a second.
		n, err := strconv.ParseFloat(fields[field], 64)
		sound = err == nil && n > -1<<32 && n < 1<<32
		return int64(n)
	}
	submit, run, cpus := number(swfSubmit), number(swfRun), number(swfAllocated)
	if cpus <= 0 {
		cpus = number(swfRequested)
	}
	if !sound || submit < 0 {
		t.Skipped[Malformed]++
		return
	}
	t.add(Job{Submit: f.origin + submit, Run: run, CPUs: int(cpus)})
}
