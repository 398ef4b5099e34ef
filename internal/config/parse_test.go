package config

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// minimal is a valid policy that ends inside its one group, on line 4.
const minimal = "[pcs]\ncluster = \"research\"\n[group.spot]\nmax = 64\n"

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse("/etc/scalerd/p.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDefaults(t *testing.T) {
	want := &Policy{
		Daemon: Daemon{Listen: "127.0.0.1:9742", StateDir: "/var/lib/scalerd", Interval: 5 * time.Second},
		Slurm:  Slurm{Timeout: 30 * time.Second},
		PCS:    PCS{Cluster: "research"},
		Groups: []Group{{
			Name: "spot", Provider: ProviderPCS, Max: 64, BaseMax: 64, Mode: ModeOn, Share: 1,
			ShrinkAfter: 30 * time.Minute, RespectManual: time.Hour, Overhead: 1, Binding: BindEarly,
			Backoff: 3 * time.Minute, Repair: true, StuckAfter: 30 * time.Minute, JoinTimeout: 15 * time.Minute,
		}},
		Pools: []Pool{{Name: "p", Groups: []string{"spot"}, FallbackAfter: 3 * time.Minute, SpotShare: 100}},
	}
	if diff := cmp.Diff(want, mustParse(t, minimal+"[pool.p]\ngroups = ['spot']")); diff != "" {
		t.Error(diff)
	}
}

// everyKey gives each key a value other than its default.
const everyKey = `
[daemon]
listen = "[::1]:1"
state_dir = "state"
interval = "1s"
[slurm]
bin_dir = "/opt/slurm"
timeout = "2s"
[pcs]
cluster = "Research"
region = "eu-west-1"
[group.z]
provider = "slurm"
nodes = "n[1-9]"
min = 1
max = 9
base_max = 3
mode = "grow-only"
share = 2.5
grow_after = "3s"
grow_step = 4
shrink_step = "25%"
idle_after = "90s"
shrink_after = "2d"
respect_manual = "1.5h"
warm = 2
learn = true
overhead = 0.55
binding = "late"
price = 0
backoff = "4s"
max_spot_price_percent = 70
spot_strategies = ["lowest-price", "capacity-optimized"]
repair = false
stuck_after = "5s"
[[group.z.schedule]]
days = "fri-mon"
dates = [2027-12-25, "2027-01-01..2027-01-06"]
from = 22:00:00
to = "06:30"
timezone = "America/New_York"
min = 2
max = 8
warm = 0
idle_after = "6s"
mode = "off"
[pool.p]
groups = ["z"]
fallback_after = "7s"
spot_share = "60%"
on_demand_base = 5
[budget]
per_hour = 10
per_month = 2000.5
max_vcpus = 96
`

func TestEveryKeyReachesItsField(t *testing.T) {
	want := &Policy{
		Daemon: Daemon{Listen: "[::1]:1", StateDir: "/etc/scalerd/state", Interval: time.Second},
		Slurm:  Slurm{BinDir: "/opt/slurm", Timeout: 2 * time.Second},
		PCS:    PCS{Cluster: "Research", Region: "eu-west-1"},
		Groups: []Group{{
			Name: "z", Provider: ProviderSlurm, Nodes: "n[1-9]", Min: 1, Max: 9, BaseMax: 3, Mode: ModeGrowOnly, Share: 2.5,
			GrowAfter: 3 * time.Second, GrowStep: Step{Count: 4}, ShrinkStep: Step{Percent: 25},
			IdleAfter: 90 * time.Second, ShrinkAfter: 48 * time.Hour, RespectManual: 90 * time.Minute,
			Warm: 2, Learn: true, Overhead: 0.55, Binding: BindLate, Price: new(0.0), Backoff: 4 * time.Second,
			MaxSpotPricePercent: 70, SpotStrategies: []string{"lowest-price", "capacity-optimized"}, StuckAfter: 5 * time.Second, JoinTimeout: 15 * time.Minute,
		}},
		Pools:  []Pool{{Name: "p", Groups: []string{"z"}, FallbackAfter: 7 * time.Second, SpotShare: 60, OnDemandBase: 5}},
		Budget: Budget{PerHour: 10, PerMonth: 2000.5, MaxVCPUs: 96},
	}
	got := mustParse(t, everyKey)
	got.Groups[0].Schedules = nil
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func asJSON(t *testing.T, text string) string {
	t.Helper()
	out, err := json.Marshal(mustParse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestJSON(t *testing.T) {
	got := asJSON(t, everyKey+"[group.a]\nmax = 0\nprovider = 'slurm'")
	for _, want := range []string{
		`{"daemon":{"listen":"[::1]:1","state_dir":"/etc/scalerd/state","interval":"1s"},`,
		`"group":{"z":{"provider":"slurm",`,
		`"grow_step":4,"shrink_step":"25%","idle_after":"1m30s","shrink_after":"2d","respect_manual":"1h30m"`,
		`"price":0,`,
		`"schedule":[{"days":"mon,fri-sun","dates":["2027-12-25","2027-01-01..2027-01-06"],"from":"22:00","to":"06:30",` +
			`"timezone":"America/New_York","min":2,"max":8,"warm":0,"idle_after":"6s","mode":"off"}]`,
		`"a":{"provider":"slurm","nodes":null,"min":0,"max":0,"base_max":0,"mode":"on","share":1,"grow_after":"0s","grow_step":null,`,
		`"budget":{"per_hour":10,"per_month":2000.5,"max_vcpus":96}}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
}

func TestFilesAsPeopleSaveAndTypeThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	if err != nil {
		t.Fatal(err)
	}
	want := asJSON(t, everyKey)
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + everyKey,
		"CRLF":            strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":          utf16,
		"Latin-1 comment": "# M\xfcller\n" + everyKey,
		"stray spaces":    strings.NewReplacer(`= "`, `=  " `, "\"\n", " \" \t\n  ").Replace(everyKey),
		"letter case": strings.NewReplacer(`"slurm"`, `"Slurm"`, "grow-only", "GROW_ONLY", "eu-west", "EU-West", "2d", "2D",
			"fri-mon", "Friday - Monday", "America/New_York", "america/new_york", `["z"]`, `["Z"]`, "true", `"True"`).Replace(everyKey),
		"other forms": strings.NewReplacer("max = 9", `max = "9"`, "= 70", `= "70 %"`, `"60%"`, "60", "90s", "1 min, 30 sec",
			"22:00:00", `"10 PM"`, "06:30", "6:30", "fri-mon", `weekends, mon, fri`, "..", " to ", `price", "`, "price,").Replace(everyKey),
	} {
		if got := asJSON(t, text); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestOwnValueWinsThenPoolThenDefaults(t *testing.T) {
	p := mustParse(t, `
[group.own]
backoff = "1m"
schedule = []
[group.pooled]
max = 3
[group.alone]
schedule = [{warm = 2}]
[pool.p]
groups = "own, pooled"
backoff = "2m"
[defaults]
provider = "slurm"
max = 8
backoff = "4m"
[[defaults.schedule]]
warm = 1
`)
	for i, want := range []struct {
		name          string
		backoff       time.Duration
		baseMax, warm int
	}{{"own", time.Minute, 8, 0}, {"pooled", 2 * time.Minute, 3, 1}, {"alone", 4 * time.Minute, 8, 2}} {
		g, _ := p.Groups[i].At(time.Unix(0, 0), 0)
		if g.Name != want.name || g.Backoff != want.backoff || g.BaseMax != want.baseMax || g.Warm != want.warm {
			t.Errorf("got %+v, want %+v", g, want)
		}
	}
}

func TestStepOf(t *testing.T) {
	for step, want := range map[Step]int{{}: math.MaxInt, {Count: 3}: 3, {Percent: 25}: 2, {Percent: 1}: 1, {Percent: 70}: 7} {
		if got := step.Of(10); got != want {
			t.Errorf("%+v of 10 = %d, want %d", step, got, want)
		}
	}
}

func TestFormattedDurationsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, 100*secondsPerDay*1000).Draw(t, "ms")) * time.Millisecond
		if got, err := parseDelay(FormatDuration(want)); got != want {
			t.Fatalf("%s read back as %v, %v", FormatDuration(want), got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{everyKey, minimal, minimal + "schedule = [{min = 1}]\nprice = 1\n[budget]\nper_month = 9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse("p.toml", []byte(text))
		if err != nil {
			if err.Error() == "" {
				t.Fatal("an error with no message")
			}
			return
		}
		if _, err := json.Marshal(p); err != nil {
			t.Fatal(err)
		}
		for _, g := range p.Groups {
			if g.Min > g.BaseMax || g.BaseMax > g.Max || g.Warm > g.Max {
				t.Fatalf("accepted %+v", g)
			}
		}
	})
}
