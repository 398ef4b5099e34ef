package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func problems(t *testing.T, text string) []string {
	t.Helper()
	p, err := Parse("p.toml", []byte(text))
	if _, ok := errors.AsType[*Error](err); !ok || p != nil {
		t.Fatalf("%.200q gave %v, %v; want an *Error", text, p, err)
	}
	return strings.Split(err.Error(), "\n")
}

func TestEachFaultIsToldOnceWithItsLineAndFix(t *testing.T) {
	const window = minimal + "[[group.spot.schedule]]\n"
	for _, c := range []struct{ text, place, message string }{
		{"", "", "names no group"},
		{"# nothing\n[pcs]\ncluster = 'a'", "", "names no group"},
		{"[group.a]\nmax = 1", ":1: group.a", `add cluster = "NAME"`},
		{"[group.a]\nmax = 1\nprovider = 'slrum'", ":3: group.a.provider", `did you mean "slurm"?`},
		{"[pcs]\nclustr = 'a'\n[group.a]\nmax = 1", ":2: pcs.clustr", `did you mean "cluster"?`},
		{"[groups.a]\nmax = 1\nprovider = 'slurm'", ":1: groups", `did you mean "group"?`},
		{"[[group]]\nname = 'a'", ":1: group", "[group.NAME]"},
		{"[group]\nmax = 1", ":2: group.max", "[group.NAME]"},
		{"interval = '5s'\n" + minimal, ":1: interval", "belongs in [daemon]"},
		{minimal + "per_hour = 3", ":5: group.spot.per_hour", "belongs in [budget]"},
		{minimal + "idle_afer = '1m'", ":5: group.spot.idle_afer", `did you mean "idle_after"?`},
		{minimal + "[budgte]", ":5: budgte", `did you mean "budget"?`},
		{minimal + "[group.b]\nMax = 1", ":6: group.b.Max", `did you mean "max"?`},
		{minimal + "[group.b]", ":5: group.b", "max is missing"},
		{minimal + "[group.b]\nmax = 0", ":6: group.b.max", "can't be 0"},
		{minimal + "[group.b]\nmax = 100001", ":6: group.b.max", "from 0 to 100000"},
		{minimal + "[group.'a b']\nmax = 1", `:5: group."a b"`, "rename it"},
		{minimal + "[group.-x]\nmax = 1", ":5: group.-x", "rename it"},
		{minimal + "[group.Spot]\nmax = 1", ":5: group.Spot", "letter case"},
		{minimal + "[[group.b]]\nmax = 1", ":5: group.b", "single brackets"},
		{minimal + "min = 65", ":5: group.spot.min", "lower min"},
		{minimal + "min = 1.5", ":5: group.spot.min", "whole number"},
		{minimal + "warm = 65", ":5: group.spot.warm", "lower warm"},
		{minimal + "base_max = 0", ":5: group.spot.base_max", "can't be 0"},
		{minimal + "min = 4\nbase_max = 3", ":6: group.spot.base_max", "from 4 (its min) to 64"},
		{minimal + "[defaults]\nbase_max = 65", ":6: defaults.base_max", "group spot's boundaries"},
		{minimal + "idle_after = 600", ":5: group.spot.idle_after", `needs a unit; write "600s"`},
		{minimal + "idle_after = '10'", ":5: group.spot.idle_after", "needs a unit"},
		{minimal + "idle_after = '1h30'", ":5: group.spot.idle_after", "not a duration"},
		{minimal + "idle_after = '-1m'", ":5: group.spot.idle_after", "not a duration"},
		{minimal + "idle_after = '0s'", ":5: group.spot.idle_after", "out of range"},
		{minimal + "idle_after = '99999999999d'", ":5: group.spot.idle_after", "out of range"},
		{minimal + "idle_after = '3 minuts'", ":5: group.spot.idle_after", "did you mean"},
		{minimal + "idle_after = 10m\n", ":5", `idle_after = "10m"`},
		{minimal + "mode = on # now\n", ":5", `mode = "on"`},
		{minimal + "mode = “on”\n", ":5", "curly quotes"},
		{minimal + "mode = \"on\nwarm = 1\n", ":5", "quotes"},
		{minimal + "learn = True\n", ":5", "learn = true"},
		{minimal + "price = 0,5\n", ":5", "decimal point"},
		{minimal + "warm =\nmin = 1\n", ":5", "give warm a value"},
		{minimal + "max = 2\n", ":5", "only one"},
		{minimal + "price = nan", ":5: group.spot.price", "not a number"},
		{minimal + "share = inf", ":5: group.spot.share", "not a number"},
		{minimal + "price = -1", ":5: group.spot.price", "negative"},
		{minimal + "grow_step = 0", ":5: group.spot.grow_step", "no limit"},
		{minimal + "max_spot_price_percent = 0.7", ":5: group.spot.max_spot_price_percent", `"70%" or "0.7%"`},
		{minimal + "spot_strategies = ['capacity-optimised']", ":5: group.spot.spot_strategies", `did you mean "capacity-optimized"?`},
		{minimal + "nodes = 'n[1-'", ":5: group.spot.nodes", "hostlist"},
		{minimal + "nodes = 'n[1-4]'\n[group.b]\nmax = 1\nnodes = 'n[4-5]'", ":8: group.b.nodes", `"n4" is in both spot and b`},
		{minimal + "[group.b]\nmax = 1\nnodes = 'spot-[9-10]'", ":7: group.b.nodes", `"spot-9" is in both spot and b`},
		{minimal + "[daemon]\nlisten = 9742", ":6: daemon.listen", "host and port"},
		{minimal + "[budget]\nper_hour = 0", ":6: budget.per_hour", "more than 0"},
		{minimal + "[budget]\nper_month = -1", ":6: budget.per_month", "more than 0"},
		{minimal + "[budget]\nmax_vcpus = 0", ":6: budget.max_vcpus", "from 1"},
		{minimal + "[pool.p]", ":5: pool.p", "no groups"},
		{minimal + "[pool.p]\ngroups = ['spto']", ":6: pool.p.groups", `did you mean "spot"?`},
		{minimal + "[pool.p]\ngroups = ['spot']\nbackoff = 3", ":7: pool.p.backoff", "needs a unit"},
		{minimal + "[pool.p]\ngroups = ['spot']\n[pool.q]\ngroups = ['spot']", ":8: pool.q.groups", "already in pool.p"},
		{minimal + "[group.spot.schedule]\nwarm = 1", ":5: group.spot.schedule", "double brackets"},
		{minimal + "[[group.spot.schedules]]\nwarm = 1", ":5: group.spot.schedules", `did you mean "schedule"?`},
		{window + "days = 'mon'", ":5: group.spot.schedule", "changes nothing"},
		{window + "max = 65", ":6: group.spot.schedule.max", "boundaries"},
		{window + "max = 0", ":6: group.spot.schedule.max", "can't be 0"},
		{window + "max = 2\nmin = 3", ":7: group.spot.schedule.min", "window's max"},
		{window + "warm = 65\n[[group.spot.schedule]]\nwarm = 1", ":6: group.spot.schedule.warm", "lower warm"},
		{window + "warm = 1\n[[group.spot.schedule]]\n# warm = 2\n'warm' = 65", ":9: group.spot.schedule.warm", "lower warm"},
		{window + "days = 'mon-fry'", ":6: group.spot.schedule.days", `did you mean "fri"?`},
		{window + "from = '25:00'", ":6: group.spot.schedule.from", "time of day"},
		{window + "from = '8:00'\nto = '08:00'", ":7: group.spot.schedule.to", "whole day"},
		{window + "timezone = 'EST'", ":6: group.spot.schedule.timezone", "America/New_York"},
		{window + "dates = '01/02/2027'", ":6: group.spot.schedule.dates", "year-month-day"},
		{window + "dates = '2027-02-30'", ":6: group.spot.schedule.dates", "not a day"},
		{window + "dates = '2027-02-03..2027-02-01'", ":6: group.spot.schedule.dates", "earlier date first"},
		{window + "dates = 2027-12-25\ndays = 'mon-fri'", ":6: group.spot.schedule.dates", "none of the dates"},
		{minimal + "\"\\u001b[2J\" = 1", `:3: group.spot."\u001b[2J"`, "unknown key"},

		{minimal + strings.Repeat("#", maxFileSize), "", "limit of 1 MiB"},
		{strings.Repeat("a.", 10_000) + "a = 1", "", "nest deeper"},
		{"a = " + strings.Repeat("{a = ", 10_000), "", "nest deeper"},
		{repeat(maxKeys+1, "k# = 1\n"), "", "limit of 30000 keys"},
		{"['" + strings.Repeat("k", 200) + "'.a]", "", "limit of 128 bytes"},
		{strings.ReplaceAll(minimal, "\n", "\r"), ":1", "carriage return"},
		{"```toml\n" + minimal, ":1", "code fence"},
		{repeat(maxGroups+1, "[group.g#]\n"), ":1: group", "limit of 256"},
		{minimal + repeat(maxPools+1, "[pool.p#]\n"), ":5: pool", "limit of 128"},
		{minimal + repeat(maxGroupWindows+1, "[[group.spot.schedule]]\n"), ":5: group.spot.schedule", "limit of 64"},
		{minimal + repeat(9, "[[defaults.schedule]]\nwarm = 1\n") + repeat(255, "[group.g#]\nmax = 1\n"), "", "limit of 2048"},
	} {
		got := problems(t, c.text)
		if len(got) != 1 || !strings.HasPrefix(got[0], "p.toml"+c.place+": ") || !strings.Contains(got[0], c.message) {
			t.Errorf("%.200q\n got %q\nwant one problem at %q with %q", c.text, got, c.place, c.message)
		}
	}
}

func TestAllProblemsComeInTheFilesOrder(t *testing.T) {
	got := problems(t, minimal+"mode = 'of'\nmin = 99\n[budget]\nper_hour = 0\n[daemon]\ninterval = 5\n")
	lines := []int{5, 6, 8, 10}
	if len(got) != len(lines) {
		t.Fatalf("got %q", got)
	}
	for i, line := range lines {
		if !strings.HasPrefix(got[i], fmt.Sprintf("p.toml:%d: ", line)) {
			t.Errorf("got %q, want line %d", got[i], line)
		}
	}
	if got := problems(t, minimal+repeat(5000, "key# = 1\n")); len(got) != 51 || !strings.Contains(got[50], "more problems") {
		t.Errorf("got %d lines, ending %q", len(got), got[len(got)-1])
	}
}

func TestMissingFile(t *testing.T) {
	_, err := Load(filepath.Join(t.TempDir(), "none.toml"))
	if _, ok := errors.AsType[*Error](err); !ok || !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "none.toml") {
		t.Errorf("got %v", err)
	}
}

func TestFloorsAgainstTheBudget(t *testing.T) {
	const head = "[defaults]\nprovider = 'slurm'\nmax = 20\nprice = 0.1\n"
	shift := func(group, when string) string {
		return "[[group." + group + ".schedule]]\ntimezone = 'UTC'\nmin = 10\n" + when + "\n"
	}
	day, night := shift("a", "from = '8:00'\nto = '18:00'"), shift("b", "from = '18:00'\nto = '8:00'")
	for _, c := range []struct{ groups, budget, refusal string }{
		{"[group.a]\nmin = 3\n", "per_hour = 0.3", ""},
		{"[group.a]\nmin = 3\n[group.b]\nmin = 1\n", "per_hour = 0.3", "0.40 an hour (a: 3 × 0.1, b: 1 × 0.1)"},
		{"[group.a]\nmin = 10\n", "per_month = 744", ""},
		{"[group.a]\nmin = 10\n", "per_month = 743", "744.00"},
		{day, "per_hour = 0.9", "on mon-sun 08:00-18:00"},
		{day, "per_month = 310", ""},
		{day, "per_month = 309", "310.00"},
		{day + night, "per_hour = 1", ""},
		{day + shift("b", "from = '17:59'"), "per_hour = 1", "2.00 an hour"},
		{day + shift("b", "dates = 2040-02-29"), "per_hour = 1", "on 2040-02-29"},
		{shift("a", "dates = '2030-01-31..2030-04-01'"), "per_month = 743", "744.00"},
	} {
		_, err := Parse("p.toml", []byte(head+c.groups+"[budget]\n"+c.budget))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s%s\n got %v\nwant %q", c.groups, c.budget, err, c.refusal)
		}
	}
}
