package trace

import (
	"errors"
	"fmt"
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

func isSWF(line string) bool {
	_, cause, _ := new(swf).read(line)
	return cause != Malformed
}

func (f *swf) read(line string) (Job, Cause, error) {
	if comment, ok := strings.CutPrefix(strings.TrimSpace(line), ";"); ok {
		if key, value, _ := strings.Cut(comment, ":"); strings.TrimSpace(key) == "UnixStartTime" {
			origin, _ := parseNumber(strings.TrimSpace(value))
			f.origin = max(origin, 0)
		}
		return Job{}, ignored, nil
	}
	fields := strings.Fields(line)
	if len(fields) <= swfRequested {
		return Job{}, Malformed, fmt.Errorf("it has %d fields, and SWF has 18", len(fields))
	}
	var numbers [swfRequested + 1]int64
	for i := range numbers {
		var ok bool
		if numbers[i], ok = parseNumber(fields[i]); !ok {
			return Job{}, Malformed, fmt.Errorf("field %d, %.40q, is not a number below 2^32", i+1, fields[i])
		}
	}
	if numbers[swfSubmit] < 0 {
		return Job{}, Malformed, errors.New("it has no submit time")
	}
	job := Job{Submit: f.origin + numbers[swfSubmit], Run: numbers[swfRun], CPUs: int(numbers[swfAllocated])}
	if job.CPUs <= 0 {
		job.CPUs = int(numbers[swfRequested])
	}
	return job, job.cause(), nil
}

// parseNumber drops a fraction, which some logs give.
func parseNumber(text string) (n int64, ok bool) {
	if x, err := strconv.ParseFloat(text, 64); err == nil && x > -maxNumber && x < maxNumber {
		return int64(x), true
	}
	return 0, false
}
