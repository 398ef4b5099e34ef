package replay

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"scalerd/internal/config"
	"scalerd/internal/trace"
)

// site has nodes of 4 CPUs that boot in 100 s. A job is its submit time, run time and CPUs.
func site(nodes int, jobs ...[3]int64) Site {
	t := &trace.Trace{}
	for _, j := range jobs {
		t.Jobs = append(t.Jobs, trace.Job{Submit: j[0], Run: j[1], CPUs: int(j[2])})
	}
	return Site{Trace: t, CPUsPerNode: 4, Nodes: nodes, Boot: 100 * time.Second}
}

type failer interface{ Fatal(...any) }

func (s Site) mustSave(t failer, fixed Fixed) Result {
	r, err := s.PowerSaving(context.Background(), fixed)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (s Site) mustScale(t failer, edit func(*config.Group)) Result {
	group, err := DefaultGroup(s.Nodes)
	if err != nil {
		t.Fatal(err)
	}
	group.Learn = false
	edit(&group)
	r, err := s.Scalerd(context.Background(), group, DefaultSuspendTime)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func late(g *config.Group) { g.Binding = config.BindLate }

func TestReplaysWorkedByHand(t *testing.T) {
	overtaken := site(2, [3]int64{0, 50, 4}, [3]int64{120, 500, 4})
	for name, c := range map[string]struct {
		got                      Result
		bootWait, wait           float64 // of all jobs together
		billedSecs, overheadSecs float64
	}{
		"small jobs share a booting node": {site(2, [3]int64{0, 500, 2}, [3]int64{40, 500, 2}).mustSave(t, Baseline), 160, 160, 140, 100},
		"a wide job waits for its last node": {
			site(2, [3]int64{0, 10, 4}, [3]int64{200, 500, 5}).mustSave(t, Baseline), 200, 200, 400, 390},
		"a node goes at the first tick past its timeout": {
			site(1, [3]int64{0, 10, 4}, [3]int64{1000, 500, 4}).mustSave(t, Baseline), 200, 200, 720 + 100, 810},
		"a job in the tick's second comes before it": {
			site(1, [3]int64{0, 10, 4}, [3]int64{720, 500, 4}).mustSave(t, Baseline), 100, 100, 820, 710},
		"at the cap no job passes the first": {
			site(2, [3]int64{0, 200, 4}, [3]int64{1, 50, 8}, [3]int64{2, 50, 1}).mustSave(t, Baseline), 200, 100 + 399 + 448, 102, 100},
		"a buffer is booted ahead":                  {overtaken.mustSave(t, Fixed{Timeout: time.Hour, Buffer: 1}), 100, 100, 440, 290},
		"a bound job stays put":                     {overtaken.mustSave(t, Baseline), 200, 200, 320, 270},
		"a late one takes the node that comes free": {overtaken.mustScale(t, late), 130, 130, 320, 200},
		"a fence at base_max counts as boot wait": {
			site(2, [3]int64{0, 500, 4}, [3]int64{1, 500, 4}).mustScale(t, func(g *config.Group) { g.BaseMax = 1 }), 214, 214, 101 + 86, 186},
	} {
		jobs := float64(c.got.Jobs)
		got := []float64{c.got.BootWait * jobs, c.got.Wait * jobs, c.got.Billed * 3600, c.got.Overhead * 3600}
		if want := []float64{c.bootWait, c.wait, c.billedSecs, c.overheadSecs}; !cmp.Equal(got, want, cmpopts.EquateApprox(1e-9, 0)) {
			t.Errorf("%s: boot wait, wait, billed and overhead are %v, want %v", name, got, want)
		}
	}
}

func anySite(t *rapid.T, nodes int) Site {
	var jobs [][3]int64
	var at int64
	for range rapid.IntRange(1, 25).Draw(t, "jobs") {
		at += rapid.Int64Range(0, 900).Draw(t, "gap")
		jobs = append(jobs, [3]int64{at, rapid.Int64Range(1, 1500).Draw(t, "run"), rapid.Int64Range(1, 16).Draw(t, "CPUs")})
	}
	return site(nodes, jobs...)
}

// Two separate pieces of code power the nodes down here: the model's and the daemon's.
func TestAPlainTimeoutIsTheSameUnderScalerd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySite(t, 128)
		want, got := s.mustSave(t, Baseline), s.mustScale(t, func(*config.Group) {})
		// An idle fence stays for a cycle, in which a job takes another off node.
		if got.BootWait != want.BootWait || math.Abs(got.Billed-want.Billed) > 0.1*want.Billed {
			t.Fatalf("got %+v\nwant %+v", got, want)
		}
	})
}

func TestEveryJobStartsAndTheBooksBalance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySite(t, rapid.IntRange(4, 12).Draw(t, "nodes"))
		r := s.mustScale(t, func(g *config.Group) {
			g.Binding = rapid.SampledFrom([]config.Binding{config.BindEarly, config.BindLate}).Draw(t, "binding")
			g.Learn, g.Warm, g.BaseMax = rapid.Bool().Draw(t, "learn"), rapid.IntRange(0, 2).Draw(t, "warm"), rapid.IntRange(2, s.Nodes).Draw(t, "base_max")
		})
		most := float64(s.Nodes) * (s.Trace.Span() + s.Boot).Hours()
		if r.Unstarted > 0 || r.BootWait > r.Wait || r.Overhead <= 0 || r.Overhead > r.Billed || r.Billed > most+1e-9 {
			t.Fatalf("%+v", r)
		}
	})
}

// busySite has bursts of jobs of mixed widths.
func busySite(nodes int, days int64) Site {
	random := rand.New(rand.NewPCG(1, 2))
	var jobs [][3]int64
	for at := int64(0); at < days*day; at += int64(random.ExpFloat64() * 900) {
		for range 1 + random.IntN(8) {
			at += random.Int64N(60)
			jobs = append(jobs, [3]int64{at, 1 + int64(random.ExpFloat64()*1800), 1 << random.IntN(7)})
		}
	}
	return site(nodes, jobs...)
}

func TestThePolicySeesNeitherTheFutureNorARunTime(t *testing.T) {
	const cut = day
	known, other := busySite(128, 2), busySite(128, 2)
	for i := range other.Trace.Jobs {
		if job := &other.Trace.Jobs[i]; job.Submit >= cut {
			job.CPUs = 1
		} else if job.Submit+job.Run >= cut {
			job.Run *= 2
		}
	}
	learn := func(g *config.Group) { g.Learn = true }
	a, b := known.mustScale(t, learn).Timeline, other.mustScale(t, learn).Timeline
	if before := len(a)/2 - 2; !slices.Equal(a[:before], b[:before]) || slices.Equal(a, b) {
		t.Errorf("two histories that part at day 1 should differ only from then on:\n%v\n%v", a, b)
	}
}

func TestJobsThatAPolicyShutsOutAreCounted(t *testing.T) {
	r := site(2, [3]int64{0, 10, 4}, [3]int64{0, 10, 8}).mustScale(t, func(g *config.Group) { g.Max, g.BaseMax = 1, 1 })
	if r.Unstarted != 1 || r.Wait < overtime/2 {
		t.Errorf("%+v", r)
	}
}

func TestAStudyReportsItsProgressAndCanBeCancelled(t *testing.T) {
	group, _ := DefaultGroup(64)
	study := Study{Site: busySite(64, 1), Baseline: Baseline, Group: group, SuspendTime: time.Hour, Peers: []Fixed{Baseline}}
	days := make(chan struct{}, 100)
	study.Progress = func() { days <- struct{}{} }
	found, err := study.Run(t.Context())
	if err != nil || len(days) != study.Days() || !cmp.Equal(found.Sweep.Fixed[0].Result, found.Baseline) {
		t.Errorf("%d days of %d, %v: %+v", len(days), study.Days(), err, found)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := study.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCurve(t *testing.T) {
	point := func(overhead, wait float64) Point { return Point{Result: Result{Overhead: overhead, BootWait: wait}} }
	c := Curve{point(30, 20), point(10, 100), point(20, 90), point(25, 95)}
	if got, want := c.Frontier(), (Curve{c[1], c[2], c[0]}); !cmp.Equal(got, want) {
		t.Errorf("the frontier is %v", got)
	}
	for overhead, want := range map[float64]float64{5: 0, 10: 100, 20: 60, 99: 20} {
		if got, ok := c.BootWaitAt(overhead); got != want || ok != (want > 0) {
			t.Errorf("at %v: got %v, %t", overhead, got, ok)
		}
	}
}

func BenchmarkAWeekOn2000Nodes(b *testing.B) {
	s := busySite(2000, 7)
	for _, binding := range []config.Binding{config.BindEarly, config.BindLate} {
		b.Run(string(binding), func(b *testing.B) {
			for b.Loop() {
				s.mustScale(b, func(g *config.Group) { g.Learn, g.Binding = true, binding })
			}
		})
	}
}
