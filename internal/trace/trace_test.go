package trace

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.Local).Unix()

// Every sample holds these jobs.
var sampleJobs = []Job{{noon, 90, 4}, {noon + 60, 2*86400 + 3661, 2048}}

const parsable = `JobID|JobName|Submit|Start|End|Elapsed|AllocCPUS|State
7_1|fit|2026-03-02T12:00:00|2026-03-02T12:04:00|2026-03-02T12:05:30|00:01:30|4|COMPLETED
7_1.batch|batch|2026-03-02T12:04:00|2026-03-02T12:04:00|2026-03-02T12:05:30|00:01:30|4|COMPLETED
7_[2-9%2]|fit|2026-03-02T12:00:00|Unknown|Unknown|00:00:00|0|PENDING
8+0|a|b|2026-03-02T12:01:00|2026-03-02T12:01:00|2026-03-04T13:02:01|2-01:01:01|2K|CANCELLED by 1000
9|gone|2026-03-02T12:02:00|None|2026-03-02T12:03:00|00:00:00|0|CANCELLED by 0
10|long|2026-03-02T12:02:00|2026-03-02T12:03:00|Unknown|05:00:00|1|RUNNING
`

const fixedWidth = `JobID           JobName  Partition              Submit    Elapsed  AllocCPUS      State 
------------ ---------- ---------- ------------------- ---------- ---------- ---------- 
123456789_1+  two words      batch 2026-03-02T12:00:00   00:01:30          4  COMPLETED 
123456789_1+       srun            2026-03-02T12:04:00   00:01:30          4  COMPLETED 
123456789_1+ a-very-lo+      batch 2026-03-02T12:01:00 2-01:01:01       2048 CANCELLED+ 
`

var parsableSkips = map[Cause]int{Step: 1, NeverRan: 2, Unfinished: 1}

var samples = map[string]struct {
	text    string
	skipped map[Cause]int
}{
	"-P":          {parsable, parsableSkips},
	"-p":          {strings.ReplaceAll(parsable, "\n", "|\n"), parsableSkips},
	"--delimiter": {strings.ReplaceAll(parsable, "|", ","), parsableSkips},
	"Windows":     {"\ufeff" + strings.ReplaceAll(parsable, "\n", "\r\n"), parsableSkips},
	"a prompt":    {"$ sacct -P -o JobID,Submit,Elapsed,NCPUS\n\n" + parsable, parsableSkips},
	"joined":      {parsable + parsable, map[Cause]int{Step: 2, NeverRan: 4, Unfinished: 2, Repeated: 2}},
	"fixed width": {fixedWidth, map[Cause]int{Step: 1}},
	"Start and End, out of order": {`NCPUS|End|Start|Submit
2048|2026-03-04T13:02:01|2026-03-02T12:01:00|2026-03-02T12:01:00
4|2026-03-02T12:05:30|2026-03-02T12:04:00|2026-03-02T12:00:00
`, map[Cause]int{}},
	"Eligible, TRES and Unix times": {fmt.Sprintf(`Submit|Eligible|ElapsedRaw|AllocTRES
%d|%[1]d|90|billing=9,cpu=4,node=1
%[1]d|%d|176461|cpu=2048
%[1]d|Unknown|0|
`, noon, noon+60), map[Cause]int{NoRunTime: 1}},
	"two free texts": {`JobName|NCPUS|Constraints|Submit|Elapsed
a|4|x|y|2026-03-02T12:00:00|01:30
a|b|2048||2026-03-02T12:01:00|2-01:01:01
a|1|2|x|2026-03-02T12:01:00|01:30
`, map[Cause]int{Malformed: 1}},
	"SWF": {fmt.Sprintf(`; Version: 2.2
; UnixStartTime: %d
1 0 5 90.5 4 -1 -1 8 -1
2 30 5 -1 4 -1 -1 4 -1
3 30 5 10 0 -1 -1 -1 -1
4 60 5 176461 -1 -1 -1 2048 -1
5 70 5
`, noon), map[Cause]int{NoRunTime: 1, NoCPUs: 1, Malformed: 1}},
}

func TestEveryFormGivesTheSameJobs(t *testing.T) {
	for name, sample := range samples {
		got, err := Read(strings.NewReader(sample.text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(sampleJobs, got.Jobs) + cmp.Diff(sample.skipped, got.Skipped); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestALongDurationPushesFixedColumnsAlong(t *testing.T) {
	got, err := Read(strings.NewReader(`   CPUTime    Elapsed  AllocCPUS              Submit
---------- ---------- ---------- -------------------
80-00:03:04 10-00:00:23          8 2026-03-02T12:00:00
128-00:00:00 1-00:00:00        128 2026-03-02T12:00:00
`))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Job{{noon, 10*86400 + 23, 8}, {noon, 86400, 128}}, got.Jobs); diff != "" {
		t.Error(diff)
	}
}

func TestAGzipThatIsCutShortSaysSo(t *testing.T) {
	text := io.MultiReader(strings.NewReader(parsable), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := Read(text); err == nil || !strings.Contains(err.Error(), "cut short after line 7") {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "neither SWF nor sacct",
		parsable[strings.Index(parsable, "\n"):]: "with its header",
		strings.Repeat("x", maxLineBytes+1):      "longer than 1 MiB",
		"JobID|Elapsed|NCPUS\n":                  "no column Submit; make it again with: sacct -a",
		"JobID|Submit|Start\n":                   "no column Elapsed (or Start and End), and none AllocCPUS",
		"Submit|Elapsed|NCPUS\n":                 "there are no rows",
		"Submit|Elapsed|NCPUS\n03/02/2026 12:00|01:30|4\n": `unreadable 1 (the first on line 2: submit is "03/02/2026 12:00", where`,
		strings.Replace(fixedWidth, "Partition", "  Cluster", 1) + "5.0\x20" + strings.Repeat(" ", 31) + "2026-03-02T12:04:00   00:01:30          4": "ids are cut short",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestGzip(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, parsable)
	w.Close()
	load := func(content []byte) (*Trace, error) {
		path := filepath.Join(t.TempDir(), "jobs.gz")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	if got, err := load(zipped.Bytes()); err != nil || !slices.Equal(got.Jobs, sampleJobs) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := load(zipped.Bytes()[:zipped.Len()-20]); err == nil {
		t.Error("half a file passed for a whole one")
	}
}

func TestWindowAndFit(t *testing.T) {
	tr := &Trace{Start: 100, Jobs: []Job{{100, 1, 1}, {110, 1, 1}, {115, 1, 9}, {119, 1, 8}, {120, 1, 1}}, Skipped: map[Cause]int{}}
	tr.Window(10*time.Second, 10*time.Second)
	tr.Fit(8)
	want := &Trace{Start: 110, Jobs: []Job{{110, 1, 1}, {119, 1, 8}}, Skipped: map[Cause]int{TooWide: 1}}
	if diff := cmp.Diff(want, tr); diff != "" || tr.Span() != 9*time.Second {
		t.Errorf("span %s\n%s", tr.Span(), diff)
	}
}

func TestLinesThatEndInACarriageReturnAreNamedAsTheCause(t *testing.T) {
	for _, sample := range samples {
		if _, err := Read(strings.NewReader(strings.ReplaceAll(sample.text, "\n", "\r"))); err == nil || !strings.Contains(err.Error(), "carriage return") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		last := got.Start
		for _, job := range got.Jobs {
			if job.Submit < last || job.Run <= 0 || job.Run >= maxNumber || job.CPUs <= 0 {
				t.Fatalf("%+v after a job at %d", job, last)
			}
			last = job.Submit
		}
		if got.Span() < 0 {
			t.Fatalf("the span is %s", got.Span())
		}
	})
}
