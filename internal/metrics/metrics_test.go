package metrics_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"scalerd/internal/control"
	"scalerd/internal/demand"
	"scalerd/internal/metrics"
	"scalerd/internal/policy"
)

// fullReport gives every metric at least one series, and no two counts alike.
func fullReport() *control.Report {
	return &control.Report{
		Plan: policy.Plan{
			Groups: []policy.GroupPlan{{
				Name: "spot", Provider: "pcs", Mode: "on", Min: 1, Max: 64,
				Busy: 2, Idle: 3, Booting: 4, Stopping: 5, Off: 6, Unavailable: 7, Fenced: 8, Needed: 9,
				Known: true, Floor: 10, Ceiling: 27, WantFloor: 11, WantCeiling: 36,
				LimitedBy: policy.LimitUpdate, Update: &policy.Flight{Began: time.Unix(900, 0)},
				Pool: "batch", Window: "days", Spares: 21, WantSpares: 22, KeepSpares: 28, Overhead: 0.75, PowerUp: policy.Ignored, Stuck: 23, Orphans: 24,
				Health: policy.BackingOff, BackoffUntil: time.Unix(1200, 0), LaunchFailures: 25, BootSeconds: 180,
				Spot: true, SpotPercent: 40, Strategy: "lowest-price", Interruptions: 26, Price: new(0.5), Rate: 7,
			}, {
				Name: "gpu", Provider: "pcs", Mode: "observe", Max: 4, Ceiling: 4,
			}},
			Unhelped:   []policy.Unhelped{{Cause: demand.Held, Jobs: 12}},
			Unreadable: 13,
			Budget:     policy.BudgetPlan{PerHour: 30, PerMonth: 9000, MaxVCPUs: 512, Rate: 7.5, Month: 123.25, VCPUs: 56},
			Notices: []policy.Notice{
				{Topic: policy.TopicRights},
				{Group: "gpu", Topic: policy.TopicCloud, Text: "denied"},
				{Group: "gpu", Topic: policy.TopicCloud, Text: "throttled"},
			},
		},
		Cycle:  control.CycleReport{Count: 14, Duration: 250 * time.Millisecond, LastSuccess: time.UnixMilli(1000500)},
		Reload: control.ReloadReport{LastSuccess: time.Unix(800, 0), Error: "line 3: unknown key"},
		Taken:  []control.ActionCount{{Group: "spot", Kind: policy.RaiseCeiling, Count: 15}},
		Errors: control.ErrorCounts{SlurmRead: 16, SlurmWrite: 17, CloudRead: 18, CloudUpdate: 19, State: 20},
	}
}

func registry(t testing.TB, report func() *control.Report) *prometheus.Registry {
	t.Helper()
	r := prometheus.NewPedanticRegistry()
	if err := metrics.Register(r, "1.2.3", report); err != nil {
		t.Fatal(err)
	}
	return r
}

func scrape(t *testing.T, r *prometheus.Registry) []string {
	t.Helper()
	families, err := r.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	lines := strings.Split(strings.TrimSpace(text.String()), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line[0] == '#' })
}

func TestSeriesFollowTheReport(t *testing.T) {
	got := scrape(t, registry(t, fullReport))
	for want := range strings.Lines(`scalerd_actions_total{group="spot",kind="raise_ceiling"} 15
scalerd_config_last_reload_success_timestamp_seconds 800
scalerd_config_last_reload_successful 0
scalerd_cycle_duration_seconds 0.25
scalerd_cycles_total 14
scalerd_dry_run 0
scalerd_errors_total{source="slurm_read"} 16
scalerd_errors_total{source="slurm_write"} 17
scalerd_errors_total{source="cloud_read"} 18
scalerd_errors_total{source="cloud_update"} 19
scalerd_errors_total{source="state"} 20
scalerd_group_ceiling_nodes{group="spot"} 27
scalerd_group_cloud_readable{group="gpu"} 0
scalerd_group_cloud_readable{group="spot"} 1
scalerd_group_fenced_nodes{group="spot"} 8
scalerd_group_floor_nodes{group="spot"} 10
scalerd_group_info{group="gpu",mode="observe",pool="",provider="pcs"} 1
scalerd_group_limited{group="spot",limit="update_in_flight"} 1
scalerd_group_max_nodes{group="spot"} 64
scalerd_group_min_nodes{group="spot"} 1
scalerd_group_needed_nodes{group="spot"} 9
scalerd_group_nodes{group="spot",state="busy"} 2
scalerd_group_nodes{group="spot",state="idle"} 3
scalerd_group_nodes{group="spot",state="booting"} 4
scalerd_group_nodes{group="spot",state="stopping"} 5
scalerd_group_nodes{group="spot",state="off"} 6
scalerd_group_nodes{group="spot",state="unavailable"} 7
scalerd_group_update_in_flight{group="gpu"} 0
scalerd_group_update_in_flight{group="spot"} 1
scalerd_group_update_start_timestamp_seconds{group="spot"} 900
scalerd_group_wanted_ceiling_nodes{group="spot"} 36
scalerd_group_wanted_floor_nodes{group="spot"} 11
scalerd_last_successful_cycle_timestamp_seconds 1000.5
scalerd_notices{group="",topic="no_rights"} 1
scalerd_notices{group="gpu",topic="cloud_unavailable"} 2
scalerd_unhelped_jobs{cause="held"} 12
scalerd_budget_exhausted 0
scalerd_budget_max_vcpus 512
scalerd_budget_per_hour 30
scalerd_budget_per_month 9000
scalerd_spend_per_hour 7.5
scalerd_spend_this_month 123.25
scalerd_vcpus 56
scalerd_group_backoff_end_timestamp_seconds{group="spot"} 1200
scalerd_group_boot_duration_seconds{group="spot"} 180
scalerd_group_health{group="spot",state="backoff"} 1
scalerd_group_health{group="spot",state="ok"} 0
scalerd_group_launch_failures_total{group="spot"} 25
scalerd_group_node_price_per_hour{group="spot"} 0.5
scalerd_group_orphan_instances{group="spot"} 24
scalerd_group_power_up_launches{group="spot"} 0
scalerd_group_schedule_window_info{group="spot",window="days"} 1
scalerd_group_kept_spare_nodes{group="spot"} 28
scalerd_group_overhead_ratio{group="spot"} 0.75
scalerd_group_spare_nodes{group="spot"} 21
scalerd_group_spend_per_hour{group="spot"} 7
scalerd_group_spot{group="spot"} 1
scalerd_group_spot_interruptions{group="spot"} 26
scalerd_group_spot_price_ratio{group="spot"} 0.4
scalerd_group_spot_strategy_info{group="spot",strategy="lowest-price"} 1
scalerd_group_stuck_jobs{group="spot"} 23
scalerd_group_wanted_spare_nodes{group="spot"} 22
scalerd_unreadable_jobs 13`) {
		if want = strings.TrimSpace(want); !slices.Contains(got, want) {
			t.Errorf("no series %s", want)
		}
	}
}

func TestUnknownValuesHaveNoSeries(t *testing.T) {
	unknown := regexp.MustCompile(`((floor|ceiling)_nodes|per_hour|_seconds|_ratio|_launches|_interruptions|(window|strategy)_info)\{group="gpu"`)
	for _, series := range scrape(t, registry(t, fullReport)) {
		if unknown.MatchString(series) {
			t.Errorf("%s is shown though nothing is known of it", series)
		}
	}
}

func TestRemovedGroupVanishes(t *testing.T) {
	report := fullReport()
	r := registry(t, func() *control.Report { return report })
	ofSpot := func(series string) bool { return strings.Contains(series, `group="spot"`) }
	if !slices.ContainsFunc(scrape(t, r), ofSpot) {
		t.Fatal("the group has no series to begin with")
	}
	report.Groups, report.Taken = report.Groups[1:], nil
	after := scrape(t, r)
	if i := slices.IndexFunc(after, ofSpot); i >= 0 {
		t.Errorf("%s outlived its group", after[i])
	}
}

func TestNoCycleYetIsTimestampZero(t *testing.T) {
	got := scrape(t, registry(t, func() *control.Report { return &control.Report{} }))
	if want := "scalerd_last_successful_cycle_timestamp_seconds 0"; !slices.Contains(got, want) {
		t.Errorf("no series %s in %q", want, got)
	}
}

func TestMetricsPassTheLinter(t *testing.T) {
	problems, err := testutil.GatherAndLint(registry(t, fullReport))
	if err != nil || len(problems) > 0 {
		t.Errorf("problems %v, error %v", problems, err)
	}
}

func TestManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented, served []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(scalerd_\\w+)`").FindAllSubmatch(manual, -1) {
		documented = append(documented, string(row[1]))
	}
	slices.Sort(documented)
	families, err := registry(t, fullReport).Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		served = append(served, family.GetName())
	}
	if diff := cmp.Diff(served, documented); diff != "" {
		t.Errorf("docs/metrics.md differs (-served +documented):\n%s", diff)
	}
}

func BenchmarkScrapeOfFiftyGroups(b *testing.B) {
	report := fullReport()
	report.Groups = slices.Repeat(report.Groups[:1], 50)
	for i := range report.Groups {
		report.Groups[i].Name = fmt.Sprint("group", i)
	}
	r := registry(b, func() *control.Report { return report })
	for b.Loop() {
		if _, err := r.Gather(); err != nil {
			b.Fatal(err)
		}
	}
}
