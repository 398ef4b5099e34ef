package config

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// presets returns each key's default as the reference writes it, or "".
func (s schema[T]) presets() map[string]string {
	presets := map[string]string{}
	for _, k := range s {
		if k.preset != nil {
			text, _ := json.Marshal(k.preset)
			presets[k.name] = string(text)
		}
	}
	return presets
}

func TestReferenceListsEveryKeyAndDefault(t *testing.T) {
	presets := map[string]map[string]string{
		daemonSection.header: daemonKeys.presets(), slurmSection.header: slurmKeys.presets(), pcsSection.header: pcsKeys.presets(),
		groupSection.header: groupKeys.presets(), scheduleSection.header: scheduleKeys.presets(),
		asgSection.header: asgKeys.presets(), eksSection.header: eksKeys.presets(), batchSection.header: batchKeys.presets(),
		gceSection.header: gceKeys.presets(), gkeAWSSection.header: gkeAWSKeys.presets(),
		poolSection.header: poolKeys.presets(), budgetSection.header: budgetKeys.presets(),
	}
	row := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (?:`([^`]+)` \\|)?")
	reference := readText(t, "../../docs/policy.md")
	for _, s := range sections {
		_, text, _ := strings.Cut(reference, "\n## `"+s.header+"`\n")
		text, _, _ = strings.Cut(text, "\n## ")
		got, want := map[string]string{}, map[string]string{}
		for _, m := range row.FindAllStringSubmatch(text, -1) {
			got[m[1]] = m[2]
		}
		for _, name := range s.keys {
			want[name] = presets[s.header][name]
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-schema +reference):\n%s", s.header, diff)
		}
	}
}

func TestReferenceExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(readText(t, "../../docs/policy.md"), -1)
	if len(examples) == 0 {
		t.Fatal("no example found")
	}
	for _, example := range examples {
		mustParse(t, example[1])
	}
}

func TestSamplePolicyOnlyObserves(t *testing.T) {
	sample := readText(t, "../../configs/scalerd.toml")
	uncommented := regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(sample, "$1")
	for text, groups := range map[string]int{sample: 1, uncommented: 2} {
		p := mustParse(t, text)
		if len(p.Groups) != groups {
			t.Errorf("%d groups, want %d", len(p.Groups), groups)
		}
		for _, g := range p.Groups {
			if g.Mode != ModeObserve {
				t.Errorf("group %s has mode %s", g.Name, g.Mode)
			}
		}
	}
}
