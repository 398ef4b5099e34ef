//go:build e2e

// Package prometheus tests the metrics, rules and dashboard on a real Prometheus.
package prometheus

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
)

const configs = "../../configs/prometheus/"

func promtool(t *testing.T, bin, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(filepath.Join(bin, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

// dashboardQueries returns every query of the dashboard, with all daemons and groups chosen.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Query string } }
	}
	filled := strings.NewReplacer("$instance", ".+", "$group", ".+", "$__rate_interval", "1m").Replace(read(t, "../../configs/grafana/scalerd.json"))
	must(t, json.Unmarshal([]byte(filled), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); parts != nil {
			queries = append(queries, parts[1]+" unless on ("+parts[2]+") vector(1)")
		}
	}
	if len(dashboard.Panels) == 0 || len(queries) < len(dashboard.Panels) {
		t.Fatalf("%d queries in %d panels", len(queries), len(dashboard.Panels))
	}
	return queries
}

// crowded fills every panel: it has Spot, prices, a budget and a limit.
func crowded(t *testing.T, groups string) *rig.Rig {
	return rig.New(t, rig.Options{
		Lab:    lab.Options{Groups: []lab.Group{{Name: "spot", Count: 1, Boot: lab.Boot{Delay: 3 * rig.Interval}}, {Name: "od", Count: 2, Partitions: []string{"od"}}}, QuickStart: true},
		Spot:   []string{"spot"},
		Policy: groups,
	})
}

func TestPrometheus(t *testing.T) {
	bin := rig.Prometheus(t)
	const spot = "[budget]\nper_hour = 50\nper_month = 9000\nmax_vcpus = 64\n[group.spot]\nmax = 1\n"

	t.Run("promtool passes the configuration, the rules and the metrics", func(t *testing.T) {
		t.Parallel()
		promtool(t, bin, "", "check", "config", configs+"prometheus.yml")
		promtool(t, bin, "", "test", "rules", configs+"alerts_test.yml")
		r := crowded(t, spot)
		d := r.Start()
		d.AwaitCycles(2)
		promtool(t, bin, d.Get("/metrics"), "check", "metrics")
	})

	t.Run("a server scrapes over TLS, fills the dashboard and alerts", func(t *testing.T) {
		t.Parallel()
		r := crowded(t, spot+"[group.od]\nprovider = 'slurm'\nprice = 1\nmax = 1\n")
		dir := r.TempDir(lab.SlurmUser)
		webConfig, httpConfig := secure(t, dir)
		d := r.Start("--web-config-file", webConfig)
		target := strings.TrimPrefix(d.URL, "http://")
		s := startServer(t, r, bin, dir, target)
		await := func(query string) { r.Await(query, func() bool { return s.has(query) }) }

		await(`scalerd_group_spot_price_ratio`)
		// The rules have run over the daemon's metrics once they have run twice more.
		await(`count_over_time(scalerd_group_spot_price_ratio[1m]) > 3`)
		if s.has(`ALERTS{alertstate="firing"}`) {
			t.Error("an alert fires on a healthy daemon")
		}
		r.SubmitBatch(2)
		r.Submit("true", "--hold")
		await(`scalerd_group_limited{group="spot", limit="max"}`)
		await(`scalerd_group_boot_duration_seconds`) // before the change of floor can disturb the boot
		r.PCS.ChangeFromOutside("spot", fleet.Limits{Floor: 1, Ceiling: 1})
		await(`ALERTS{alertname="ScalerdOutsideChange", alertstate="firing", group="spot"}`)
		for _, query := range dashboardQueries(t) {
			await(query)
		}

		if out, err := r.TryScalerd(lab.Ordinary, "status", "--url", "https://"+target, "--http-config-file", httpConfig); !strings.Contains(out, "outside_change") {
			t.Errorf("status with the password: %s%v", out, err)
		}
		if _, err := r.TryScalerd(lab.Ordinary, "status", "--url", target); err == nil || !strings.Contains(err.Error(), "uses TLS") {
			t.Errorf("status without TLS: %v", err)
		}

		r.SetPolicy(spot)
		await(`absent({group="od", __name__=~"scalerd_.+"}) and on () up == 1`)
		d.Kill()
		await(`ALERTS{alertname="ScalerdDown"}`)
	})
}
