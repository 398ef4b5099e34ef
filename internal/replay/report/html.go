package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"scalerd/internal/replay"
)

//go:embed report.html
var pageText string

var page = template.Must(template.New("report").Parse(pageText))

// The plot's edges in the template's viewBox.
const (
	plotLeft, plotRight = 64.0, 730.0
	plotTop, plotBottom = 14.0, 250.0
)

type chart struct {
	Title, XLabel, YLabel string
	XTicks, YTicks        []tick
	Series                []series

	xMost, yMost float64
}

type tick struct {
	At    float64
	Label string
}

type series struct {
	Name, Class string
	Line        string // SVG points
	Dots        []dot
}

type dot struct {
	X, Y float64
	Tip  string
}

// WriteHTML writes the report as one page that loads nothing and has no script.
func (r Report) WriteHTML(w io.Writer) error {
	return page.Execute(w, struct {
		File   string
		About  []string
		Tables [][][]string
		Charts []*chart
	}{r.File, r.about(), r.tables(), []*chart{
		r.frontier(),
		r.timeline("Nodes without a job: the overhead", func(p replay.Period) float64 { return p.Overhead }),
		r.timeline("Nodes billed", func(p replay.Period) float64 { return p.Working + p.Overhead }),
	}})
}

func (r Report) frontier() *chart {
	c := &chart{Title: "Wait against cost", XLabel: "overhead, node-hours", YLabel: "mean boot wait, s"}
	fixed := r.affordable(r.Sweep.Fixed)
	curves := []struct {
		name, class string
		line, dots  replay.Curve
	}{
		{"fixed timeouts and buffers", "fixed", fixed.Frontier(), fixed},
		{"scalerd, learning", "scalerd", r.Sweep.Scalerd, r.Sweep.Scalerd},
		{"power saving", "baseline big", nil, replay.Curve{{Setting: "power saving", Result: r.Baseline}}},
		{"this policy", "policy big", nil, replay.Curve{{Setting: "this policy", Result: r.Scalerd}}},
	}
	for _, curve := range curves {
		for _, p := range curve.dots {
			c.xMost, c.yMost = max(c.xMost, p.Overhead), max(c.yMost, p.BootWait)
		}
	}
	c.XTicks, c.YTicks = axis(&c.xMost, c.x), axis(&c.yMost, c.y)
	for _, curve := range curves {
		s := series{Name: curve.name, Class: curve.class}
		for _, p := range curve.line {
			s.Line += c.point(p.Overhead, p.BootWait)
		}
		for _, p := range curve.dots {
			tip := fmt.Sprintf("%s: %s node-hours, %s s", p.Setting, number(p.Overhead), number(p.BootWait))
			s.Dots = append(s.Dots, dot{c.x(p.Overhead), c.y(p.BootWait), tip})
		}
		c.Series = append(c.Series, s)
	}
	return c
}

func (r Report) timeline(title string, nodes func(replay.Period) float64) *chart {
	unit, name, length := time.Hour, "hours", r.Study.Trace.Span()+r.Study.Boot
	if length > 72*time.Hour {
		unit, name = 24*time.Hour, "days"
	}
	span := float64(length) / float64(unit)
	c := &chart{Title: title, XLabel: name, YLabel: "nodes", xMost: span}
	for i, p := range r.Baseline.Timeline {
		c.yMost = max(c.yMost, nodes(p), nodes(r.Scalerd.Timeline[i]))
	}
	c.XTicks, c.YTicks = axis(&c.xMost, c.x), axis(&c.yMost, c.y)
	line := func(periods []replay.Period) string {
		var points strings.Builder
		for i, p := range periods {
			points.WriteString(c.point(span*(float64(i)+0.5)/float64(len(periods)), nodes(p)))
		}
		return points.String()
	}
	c.Series = []series{
		{Name: "power saving", Class: "baseline", Line: line(r.Baseline.Timeline)},
		{Name: "this policy", Class: "policy", Line: line(r.Scalerd.Timeline)},
	}
	return c
}

func (c *chart) x(v float64) float64 { return math.Round(plotLeft + v/c.xMost*(plotRight-plotLeft)) }
func (c *chart) y(v float64) float64 { return math.Round(plotBottom - v/c.yMost*(plotBottom-plotTop)) }

func (c *chart) point(x, y float64) string { return fmt.Sprint(c.x(x), ",", c.y(y), " ") }

// axis rounds the end of an axis up, and returns ticks at round numbers.
func axis(most *float64, place func(float64) float64) (ticks []tick) {
	const mostSteps = 6
	end := max(*most, 0.01)
	step := math.Pow(10, math.Floor(math.Log10(end/mostSteps)))
	for _, factor := range []float64{2, 2.5, 2} {
		if end/step > mostSteps {
			step *= factor
		}
	}
	steps := math.Ceil(end / step)
	*most = steps * step
	for i := 0.0; i <= steps; i++ {
		ticks = append(ticks, tick{place(i * step), strconv.FormatFloat(i*step, 'f', -1, 32)})
	}
	return ticks
}
