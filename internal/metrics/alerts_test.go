package metrics_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// named returns what a pattern's first group matches in a file, sorted.
func named(t *testing.T, file, pattern string) (names []string) {
	t.Helper()
	text, err := os.ReadFile("../../" + file)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	if len(names) == 0 {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

const alertsFile = "configs/prometheus/alerts.yml"

func TestEveryAlertHasATestAndARunbookEntry(t *testing.T) {
	alerts := named(t, alertsFile, `- alert: (\w+)`)
	for file, pattern := range map[string]string{
		"configs/prometheus/alerts_test.yml": `- alertname: (\w+)`,
		"docs/alerts.md":                     "(?m)^\\| `(Scalerd\\w+)`",
	} {
		if diff := cmp.Diff(alerts, named(t, file, pattern)); diff != "" {
			t.Errorf("%s differs from the rules:\n%s", file, diff)
		}
	}
}

// A rule's test makes up its own series, so it can't tell that a name is wrong.
func TestAlertsUseOnlyMetricsAndTopicsThatExist(t *testing.T) {
	metrics := named(t, "docs/metrics.md", "(?m)^\\| `(scalerd_\\w+)`")
	for _, metric := range named(t, alertsFile, `(scalerd_\w+)`) {
		if !slices.Contains(metrics, metric) {
			t.Errorf("no metric %s", metric)
		}
	}
	topics := named(t, "internal/policy/plan.go", `Topic = "(\w+)"`)
	for _, choice := range named(t, alertsFile, `topic=~?"([^"]+)"`) {
		for topic := range strings.SplitSeq(choice, "|") {
			if !slices.Contains(topics, topic) {
				t.Errorf("no topic %s", topic)
			}
		}
	}
}
