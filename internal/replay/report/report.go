// Package report presents the result of a replay, as text or as a web page.
package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"scalerd/internal/config"
	"scalerd/internal/replay"
	"scalerd/internal/trace"
)

// Report is a study and what it found.
type Report struct {
	File  string       `json:"-"`
	Study replay.Study `json:"-"`
	replay.Comparison
	Skipped map[trace.Cause]int `json:"skipped_rows"`
}

// number has no decimals from 1,000 on.
func number(x float64) string {
	format := "%.1f"
	if x >= 1000 {
		format = "%.0f"
	}
	return message.NewPrinter(language.English).Sprintf(format, x)
}

func ratio(x, baseline float64) string {
	if baseline == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", x/baseline)
}

// about says what was replayed, a sentence to a line.
func (r Report) about() []string {
	s, span := r.Study, config.FormatDuration
	lines := []string{message.NewPrinter(language.English).Sprintf("Jobs: %d, over %s. Cluster: at most %d × %d CPUs, %s to boot.",
		r.Baseline.Jobs, span(s.Trace.Span().Round(time.Minute)), s.Nodes, s.CPUsPerNode, span(s.Boot))}
	if len(r.Skipped) > 0 {
		lines = append(lines, "Rows skipped: "+s.Trace.DescribeSkipped()+".")
	}
	keys := fmt.Sprintf("learn = %t", s.Group.Learn)
	if s.Group.Learn {
		keys += fmt.Sprint(", overhead = ", s.Group.Overhead)
	}
	lines = append(lines, fmt.Sprintf("Power saving: SuspendTime %s. scalerd: %s, binding = %s, with SuspendTime %s.",
		span(s.Baseline.Timeout), keys, s.Group.Binding, span(s.SuspendTime)))
	if n := max(r.Baseline.Unstarted, r.Scalerd.Unstarted); n > 0 {
		lines = append(lines, fmt.Sprintf("Jobs that never started: %d. The cluster or the policy's max is too small, and the true waits are longer.", n))
	}
	return lines
}

// tables returns the figures. Each table's first row is its heading.
func (r Report) tables() [][][]string {
	b, s := r.Baseline, r.Scalerd
	row := func(name string, baseline, scalerd float64) []string {
		return []string{name, number(baseline), number(scalerd), ratio(scalerd, baseline)}
	}
	totals := [][]string{
		{"", "power saving", "scalerd", "ratio"},
		row("Mean boot wait, s", b.BootWait, s.BootWait),
		row("Boot wait weighted by CPUs, s", b.CPUBootWait, s.CPUBootWait),
		row("Mean wait, submit to start, s", b.Wait, s.Wait),
		row("Overhead, node-hours", b.Overhead, s.Overhead),
		row("Billed, node-hours", b.Billed, s.Billed),
	}
	if r.Study.Price > 0 {
		totals = append(totals, row("Cost", b.Cost, s.Cost))
	}
	tables := [][][]string{totals}
	add := func(title string, points replay.Curve) {
		rows := [][]string{{title, "overhead, node-hours", "ratio", "boot wait, s", "ratio"}}
		for _, p := range points {
			rows = append(rows, []string{p.Setting, number(p.Overhead), ratio(p.Overhead, b.Overhead), number(p.BootWait), ratio(p.BootWait, b.BootWait)})
		}
		if len(points) > 0 {
			tables = append(tables, rows)
		}
	}
	add("scalerd, learning", r.Sweep.Scalerd)
	add("Best fixed settings, in hindsight", r.affordable(r.Sweep.Fixed).Frontier())
	return tables
}

// affordable leaves out the points that cost far more than any of scalerd's.
func (r Report) affordable(points replay.Curve) (kept replay.Curve) {
	most := max(r.Baseline.Overhead, r.Scalerd.Overhead)
	for _, p := range r.Sweep.Scalerd {
		most = max(most, p.Overhead)
	}
	for _, p := range points {
		if p.Overhead <= 1.25*most {
			kept = append(kept, p)
		}
	}
	return kept
}

// WriteText prints the report for a terminal.
func (r Report) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, strings.Join(r.about(), "\n"))
	for _, table := range r.tables() {
		fmt.Fprintln(out)
		for _, row := range table {
			fmt.Fprint(out, row[0])
			for i, cell := range row[1:] {
				fmt.Fprintf(out, "\t%*s", len(table[0][i+1]), cell)
			}
			fmt.Fprintln(out)
		}
	}
	return out.Flush()
}
