package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a trace.
const (
	maxJobs      = 5_000_000
	maxLines     = 50_000_000
	maxLineBytes = 1 << 20
	maxBytes     = 8 << 30 // unzipped
	maxRatio     = 500     // of unzipped to zipped; real logs stay far below, and gzip can reach 1,000
	maxColumns   = 500
	maxPreamble  = 100     // lines before one that shows the format
	maxNumber    = 1 << 32 // of seconds or CPUs
)

// ExportCommand writes a file that Load can read.
const ExportCommand = "sacct -a -X -P -S now-60days -E now -o JobID,Submit,Eligible,Start,End,ElapsedRaw,AllocCPUS > jobs.txt"

var errUnknownFormat = errors.New("this is neither SWF nor sacct's output with its header, and a gzipped file's name must end in .gz; " +
	"export the history with: " + ExportCommand)

// A format turns each line into a job, or the cause of there being none. An error
// that comes with Malformed is about that line alone.
type format interface {
	read(line string) (Job, Cause, error)
}

// Load reads a trace from a file, which is unzipped if its name ends in .gz.
func Load(path string) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if text, err = unzip(file); err != nil {
			return nil, fmt.Errorf("%s is named .gz, but can't be unzipped: %w", path, err)
		}
	}
	t, err := Read(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Read reads a trace that has at least one job.
func Read(text io.Reader) (*Trace, error) {
	t := &Trace{Skipped: map[Cause]int{}}
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	var f format
	number, size := 0, int64(0)
	for lines.Scan() {
		line := lines.Text()
		if number, size = number+1, size+int64(len(line)); number > maxLines || size > maxBytes || len(t.Jobs) > maxJobs {
			return nil, fmt.Errorf("a trace may have %d jobs, %d lines and %d GiB; export a shorter period", maxJobs, maxLines, maxBytes>>30)
		}
		if number == 1 && strings.Contains(strings.TrimSpace(line), "\r") {
			return nil, errors.New(`lines end in a carriage return alone; convert them with: tr '\r' '\n'`)
		}
		if f == nil {
			if f = recognize(line); f == nil && number >= maxPreamble {
				break
			}
		}
		if f == nil || strings.TrimSpace(line) == "" {
			continue
		}
		job, cause, err := f.read(line)
		switch {
		case cause == kept:
			t.Jobs = append(t.Jobs, job)
		case cause != ignored:
			if t.Skipped[cause]++; cause == Malformed && t.FirstMalformed == "" {
				t.FirstMalformed = fmt.Sprintf("line %d: %v", number, err)
			}
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MiB: %w", number+1, maxLineBytes>>20, errUnknownFormat)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the file is cut short after line %d; copy or export it again", number)
	case err != nil:
		return nil, fmt.Errorf("after line %d: %w", number, err)
	case f == nil:
		return nil, errUnknownFormat
	case len(t.Jobs) == 0 && len(t.Skipped) == 0:
		return nil, errors.New("there are no rows; sacct needs -a for everyone's jobs, and -S to look back past midnight: " + ExportCommand)
	case len(t.Jobs) == 0 || t.Skipped[Malformed] > len(t.Jobs):
		return nil, fmt.Errorf("only %d rows are jobs that ran (skipped: %s); export the history with: %s", len(t.Jobs), t.DescribeSkipped(), ExportCommand)
	}
	t.sort()
	return t, nil
}

func recognize(line string) format {
	switch {
	case isSWF(line):
		return &swf{}
	case isSacctHeader(line):
		return &sacct{seen: map[uint64]struct{}{}}
	}
	return nil
}
