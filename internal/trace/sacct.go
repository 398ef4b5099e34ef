package trace

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// sacct reads the output of sacct: with -P, with -p, or in fixed width.
type sacct struct {
	table
	// Where each column is, or -1.
	id, name, state, submit, eligible, start, end, elapsed, cpus int
	// jobOnly is a column that steps leave blank.
	jobOnly int

	seen               map[uint64]struct{} // jobs, by a hash of id and submit time
	sawStep, sawCutIDs bool
}

var errColumns = errors.New("it doesn't have the header's columns")

func isSacctHeader(line string) bool {
	t := newTable(line)
	// A command line that was saved above the output lists columns too.
	return !strings.Contains(line, "sacct ") && len(t.names) > 1 && len(t.names) <= maxColumns &&
		t.find("jobid", "jobidraw", "submit", "elapsed", "elapsedraw", "alloccpus", "ncpus") >= 0
}

func (f *sacct) readHeader(line string) error {
	f.table = newTable(line)
	f.id, f.name, f.state = f.find("jobidraw", "jobid"), f.find("jobname"), f.find("state")
	f.submit, f.eligible, f.start, f.end = f.find("submit"), f.find("eligible"), f.find("start"), f.find("end")
	f.elapsed = f.find("elapsedraw", "elapsed")
	f.cpus = f.find("alloccpus", "ncpus", "alloctres", "reqcpus", "reqtres")
	f.jobOnly = f.find("partition", "user", "timelimit")

	var missing []string
	if f.submit < 0 {
		missing = append(missing, "Submit")
	}
	if f.elapsed < 0 && (f.start < 0 || f.end < 0) {
		missing = append(missing, "Elapsed (or Start and End)")
	}
	if f.cpus < 0 {
		missing = append(missing, "AllocCPUS (or NCPUS)")
	}
	if missing != nil {
		return fmt.Errorf("the export has no column %s; make it again with: %s", strings.Join(missing, ", and none "), ExportCommand)
	}
	return nil
}

func (f *sacct) read(line string) (Job, Cause, error) {
	if f.names == nil {
		return Job{}, ignored, f.readHeader(line)
	}
	if line == f.header || f.readRule(line) {
		return Job{}, ignored, nil
	}
	row := sacctRow{cause: Malformed, fault: errColumns}
	for _, cells := range f.readings(line) {
		switch other := f.parse(cells); {
		case row.cause == Malformed:
			row = other
		case other.cause != Malformed && other != row:
			return Job{}, Malformed, fmt.Errorf("a %q too many makes it ambiguous", f.separator)
		}
	}
	// Exports that were joined end to end may differ in their columns.
	if row.cause == Malformed && isSacctHeader(line) && strings.Contains(strings.ToLower(line), "submit") {
		return Job{}, ignored, f.readHeader(line)
	}
	f.sawStep = f.sawStep || row.cause == Step
	f.sawCutIDs = f.sawCutIDs || row.cause == kept && row.maybeStep
	if f.sawStep && f.sawCutIDs {
		return Job{}, ignored, errors.New("job ids are cut short (+), so steps can't be told from jobs; make the export again with: " + ExportCommand)
	}
	if row.cause == kept && f.repeats(row) {
		row.cause = Repeated
	}
	return row.Job, row.cause, row.fault
}

// repeats finds the jobs that two joined exports both list.
func (f *sacct) repeats(row sacctRow) bool {
	if row.id == "" || isCut(row.id) {
		return false
	}
	hash := fnv.New64a()
	fmt.Fprint(hash, row.id, " ", row.Submit)
	_, seen := f.seen[hash.Sum64()]
	f.seen[hash.Sum64()] = struct{}{}
	return seen
}

type sacctRow struct {
	Job
	id        string
	cause     Cause
	fault     error // why it is Malformed
	maybeStep bool
}

// isCut reports whether a value was too long for its fixed column.
func isCut(value string) bool { return strings.HasSuffix(value, "+") }

func (f *sacct) parse(cells []string) sacctRow {
	cell := func(column int) string {
		if column < 0 {
			return ""
		}
		return cells[column]
	}
	row := sacctRow{id: cell(f.id)}
	value := func(column int, parse func(string) (int64, bool), example string) int64 {
		n, ok := parse(cell(column))
		if !ok && row.fault == nil {
			row.fault = fmt.Errorf("%s is %.40q, where sacct writes the like of %s", f.names[column], cell(column), example)
		}
		return n
	}
	moment := func(column int) int64 { return value(column, parseTime, "2026-12-31T23:59:00") }
	submit, eligible, start, end := moment(f.submit), moment(f.eligible), moment(f.start), moment(f.end)
	// A job that waits for another, or for its begin time, wakes no node until then.
	row.Job = Job{Submit: max(submit, eligible), Run: end - start, CPUs: int(value(f.cpus, parseCPUs, "16"))}
	if f.elapsed >= 0 {
		row.Run = value(f.elapsed, parseElapsed, "1-02:03:04")
	}

	step := strings.Contains(row.id, ".") && !strings.Contains(row.id, "[")
	if row.id == "" || isCut(row.id) {
		step = step || f.jobOnly >= 0 && cell(f.jobOnly) == "" || slices.Contains([]string{"batch", "extern"}, cell(f.name))
		row.maybeStep = f.jobOnly < 0 && row.id != ""
	}
	switch state := cell(f.state); {
	case row.fault != nil:
		row.cause = Malformed
	case step:
		row.cause = Step
	case f.start >= 0 && start == 0 || state == "PENDING":
		row.cause = NeverRan
	case f.end >= 0 && end == 0 || state == "RUNNING" || state == "SUSPENDED":
		row.cause = Unfinished
	case submit == 0:
		row.cause, row.fault = Malformed, errors.New("it has no submit time")
	default:
		row.cause = row.Job.cause()
	}
	return row
}
