package learn_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/learn"
	"scalerd/internal/policy"
	"scalerd/internal/replay"
	"scalerd/internal/trace"
)

const (
	hour = 60 * 60
	day  = 24 * hour
)

func siteOf(jobs []trace.Job, cpusPerNode int) replay.Site {
	slices.SortStableFunc(jobs, func(a, b trace.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return replay.Site{Trace: &trace.Trace{Jobs: jobs}, CPUsPerNode: cpusPerNode, Nodes: 96, Boot: replay.DefaultBoot}
}

// sessions are people who submit a job, look at the result, and try again.
func sessions(seed uint64, days int64, cpusPerNode int) replay.Site {
	random := rand.New(rand.NewPCG(seed, 0))
	var jobs []trace.Job
	for range 25 * days {
		at := random.Int64N(days)*day + random.Int64N(12*hour)
		cpus, usual := 1<<random.IntN(4), float64(int(20)<<random.IntN(7))
		for range 1 + random.IntN(10) {
			run := 1 + int64(random.ExpFloat64()*usual)
			jobs = append(jobs, trace.Job{Submit: at, Run: run, CPUs: cpus})
			at += run/2 + int64(random.ExpFloat64()*200)
		}
	}
	return siteOf(jobs, cpusPerNode)
}

// ratios are to the plain timeout. The learner's own is its estimate of overhead.
type ratios struct{ wait, overhead, own float64 }

func compare(t *testing.T, site replay.Site, edit func(*config.Group)) ratios {
	t.Helper()
	group, err := replay.DefaultGroup(site.Nodes)
	if err != nil {
		t.Fatal(err)
	}
	if edit != nil {
		edit(&group)
	}
	var learner *learn.Learner
	if site.Watch == nil {
		site.Watch = func(m *policy.Memory) { learner = m.Groups[group.Name].Learner }
	}
	plain, err := site.PowerSaving(t.Context(), replay.Baseline)
	if err != nil {
		t.Fatal(err)
	}
	learned, err := site.Scalerd(t.Context(), group, replay.DefaultSuspendTime)
	if err != nil {
		t.Fatal(err)
	}
	r := ratios{wait: learned.BootWait / plain.BootWait, overhead: learned.Overhead / plain.Overhead}
	if learner != nil {
		r.own = learner.Spend()
	}
	t.Logf("%+v", r)
	return r
}

func TestItShortensWaitsAtTheSameSpend(t *testing.T) {
	for name, c := range map[string]struct {
		cpusPerNode int
		boot        time.Duration
		binding     config.Binding
	}{
		"whole nodes":  {1, 4 * time.Minute, config.BindEarly},
		"shared nodes": {8, 4 * time.Minute, config.BindEarly},
		"quick boots":  {2, time.Minute, config.BindEarly},
		"slow boots":   {2, 12 * time.Minute, config.BindEarly},
		"late binding": {2, 4 * time.Minute, config.BindLate},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := sessions(1, 10, c.cpusPerNode)
			site.Boot = c.boot
			r := compare(t, site, func(g *config.Group) { g.Binding = c.binding })
			if r.wait > 0.9 || r.overhead < 0.9 || r.overhead > 1.05 {
				t.Errorf("want a wait under 0.9 at an overhead of 0.9 to 1.05")
			}
			if miss := r.own / r.overhead; miss < 0.95 || miss > 1.07 {
				t.Errorf("the shadow account is off by a factor of %.2f", miss)
			}
		})
	}
}

func TestItSpendsWhatItIsTold(t *testing.T) {
	for _, overhead := range []float64{0.6, 2} {
		r := compare(t, sessions(2, 10, 2), func(g *config.Group) { g.Overhead = overhead })
		if r.overhead < 0.9*overhead || r.overhead > 1.05*overhead {
			t.Errorf("told %v, it spent %.2f", overhead, r.overhead)
		}
	}
}

func TestItsFirstDayIsNoWorseThanTheTimeout(t *testing.T) {
	const seeds = 6 // a day has few jobs, so one alone may be unlucky
	var mean float64
	for seed := range uint64(seeds) {
		r := compare(t, sessions(seed, 1, 1<<(seed%3)), nil)
		if mean += r.wait / seeds; r.wait > 1.1 || r.overhead > 1.05 {
			t.Errorf("seed %d", seed)
		}
	}
	if mean > 0.95 {
		t.Errorf("the mean wait is %.2f of the timeout's", mean)
	}
}

func TestItBootsAheadOfAPeriodicBurst(t *testing.T) {
	var jobs []trace.Job
	for at := int64(0); at < 4*day; at += hour / 2 {
		jobs = append(jobs, slices.Repeat([]trace.Job{{Submit: at, Run: 100, CPUs: 1}}, 4)...)
	}
	if r := compare(t, siteOf(jobs, 1), nil); r.wait > 0.2 || r.overhead > 1.05 {
		t.Error("want most jobs to start at once, within the allowance")
	}
}

func TestRestartsLoseLittleAndTheStateStaysSmall(t *testing.T) {
	site := sessions(3, 8, 2)
	steady := compare(t, site, nil)
	cycles := 0
	site.Watch = func(m *policy.Memory) {
		if cycles++; cycles%4000 != 0 {
			return
		}
		text, err := json.Marshal(m)
		if err != nil || len(text) > 48<<10 {
			t.Fatalf("the state has %d bytes: %v", len(text), err)
		}
		*m = policy.Memory{}
		if err := json.Unmarshal(text, m); err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(m); string(again) != string(text) {
			t.Fatal("the state changed in a save and a load")
		}
	}
	if r := compare(t, site, nil); r.wait > 1.1*steady.wait || r.overhead > 1.05 {
		t.Error("restarts cost too much")
	}
}
