// Package metrics shows the last published report to Prometheus. A scrape
// never calls Slurm or a cloud, and a group's series vanish with the group.
package metrics

import (
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"scalerd/internal/control"
)

// Register adds scalerd's metrics to a registry. Each scrape calls report once.
func Register(registry prometheus.Registerer, version string, report func() *control.Report) error {
	return registry.Register(&collector{
		report:   report,
		families: slices.Concat(daemonFamilies(version), groupFamilies(), launchFamilies(), spendFamilies()),
	})
}

// emit adds one series to a family.
type emit func(value float64, labelValues ...string)

func (e emit) when(known bool, value float64, labelValues ...string) {
	if known {
		e(value, labelValues...)
	}
}

// ifSet is for a value whose zero means none.
func (e emit) ifSet(value float64) { e.when(value != 0, value) }

// family is a metric, and the way to read its series from a report.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(*control.Report, emit)
}

func gauge(name, help string, labels []string, read func(*control.Report, emit)) family {
	return family{prometheus.NewDesc("scalerd_"+name, help, labels, nil), prometheus.GaugeValue, read}
}

func counter(name, help string, labels []string, read func(*control.Report, emit)) family {
	return gauge(name, help, labels, read).counting()
}

func (f family) counting() family {
	f.kind = prometheus.CounterValue
	return f
}

type collector struct {
	report   func() *control.Report
	families []family
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range c.families {
		descs <- f.desc
	}
}

func (c *collector) Collect(series chan<- prometheus.Metric) {
	report := c.report()
	for _, f := range c.families {
		f.read(report, func(value float64, labelValues ...string) {
			series <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labelValues...)
		})
	}
}

func daemonFamilies(version string) []family {
	return []family{
		gauge("build_info", "Always 1; the labels describe the binary.", []string{"version", "goversion"},
			func(_ *control.Report, emit emit) { emit(1, version, runtime.Version()) }),
		gauge("dry_run", "1 if actions are decided but not carried out.", nil,
			func(r *control.Report, emit emit) { emit(oneIf(r.DryRun)) }),
		counter("cycles_total", "Cycles run, failed ones too.", nil,
			func(r *control.Report, emit emit) { emit(float64(r.Cycle.Count)) }),
		gauge("cycle_duration_seconds", "How long the last cycle took.", nil,
			func(r *control.Report, emit emit) { emit(r.Cycle.Duration.Seconds()) }),
		gauge("last_successful_cycle_timestamp_seconds", "When a cycle last succeeded; 0 if none has.", nil,
			func(r *control.Report, emit emit) { emit(timestamp(r.Cycle.LastSuccess)) }),
		gauge("config_last_reload_successful", "1 if the policy file was accepted when it was last read.", nil,
			func(r *control.Report, emit emit) { emit(oneIf(r.Reload.Error == "")) }),
		gauge("config_last_reload_success_timestamp_seconds", "When the running policy was loaded.", nil,
			func(r *control.Report, emit emit) { emit(timestamp(r.Reload.LastSuccess)) }),
		counter("actions_total", "Actions taken.", []string{"group", "kind"}, readActions),
		counter("errors_total", "Failures, by where they happened.", []string{"source"}, readErrors),
		gauge("unhelped_jobs", "Pending jobs that no new node would start.", []string{"cause"}, readUnhelped),
		gauge("unreadable_jobs", "Jobs skipped because their row made no sense.", nil,
			func(r *control.Report, emit emit) { emit(float64(r.Unreadable)) }),
		gauge("notices", "Things that an administrator should know; the group is empty for the whole cluster.",
			[]string{"group", "topic"}, readNotices),
	}
}

func readActions(r *control.Report, emit emit) {
	for _, taken := range r.Taken {
		emit(float64(taken.Count), taken.Group, string(taken.Kind))
	}
}

func readErrors(r *control.Report, emit emit) {
	emit(float64(r.Errors.SlurmRead), "slurm_read")
	emit(float64(r.Errors.SlurmWrite), "slurm_write")
	emit(float64(r.Errors.CloudRead), "cloud_read")
	emit(float64(r.Errors.CloudUpdate), "cloud_update")
	emit(float64(r.Errors.State), "state")
}

func readUnhelped(r *control.Report, emit emit) {
	for _, u := range r.Unhelped {
		emit(float64(u.Jobs), string(u.Cause))
	}
}

func readNotices(r *control.Report, emit emit) {
	type subject struct{ group, topic string }
	counts := map[subject]int{}
	for _, n := range r.Notices {
		counts[subject{n.Group, string(n.Topic)}]++
	}
	for s, count := range counts {
		emit(float64(count), s.group, s.topic)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
