// Command train makes the network that every learner starts with, from a folder
// of job logs. It uses no day of the windows that docs/benchmark.md reports.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/learn"
	"scalerd/internal/policy"
	"scalerd/internal/replay"
	"scalerd/internal/trace"
)

const (
	day = 24 * time.Hour
)

// window is a stretch of a log, on a cluster. Nodes and boots vary so that the
// network doesn't come to rely on them.
type window struct {
	skip, days         int
	cpusPerNode, nodes int
	bootSeconds        int
	binding            config.Binding
}

const early, late = config.BindEarly, config.BindLate

var sites = []struct {
	file    string
	windows []window
}{
	{"KTH-SP2-1996-2.1-cln.swf.gz", []window{{0, 60, 1, 200, 240, early}, {120, 65, 1, 200, 240, late}, {185, 65, 4, 50, 120, early}}},
	{"HPC2N-2002-2.2-cln.swf.gz", []window{{0, 120, 2, 240, 240, early}, {480, 120, 2, 240, 240, late}, {600, 120, 8, 80, 400, early}, {900, 100, 1, 480, 150, early}}},
	{"Philly-2017.swf.gz", []window{{0, 30, 8, 624, 240, early}, {90, 19, 4, 1248, 240, late}, {0, 30, 2, 2000, 120, early}}},
	{"NASA-iPSC-1993-3.1-cln.swf.gz", []window{{60, 32, 1, 256, 240, early}, {60, 32, 8, 32, 120, early}, {60, 32, 2, 128, 400, late}}},
	{"LLNL-Thunder-2007-1.1-cln.swf.gz", []window{{0, 30, 4, 2004, 240, early}, {90, 20, 16, 500, 240, late}, {90, 20, 4, 2004, 120, early}}},
	{"timers", []window{{0, 30, 1, 128, 240, early}, {30, 30, 4, 64, 240, early}}},
	{"people", []window{{0, 20, 1, 128, 240, early}, {20, 20, 4, 64, 240, early}, {40, 20, 16, 32, 160, early}}},
}

func main() {
	log.SetFlags(0)
	without := flag.String("without", "", "leave out this file, to see how the network does on a site that it has never met")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: train [-without FILE] DIR > prior.json")
	}
	var courses []*learn.Course
	for _, site := range sites {
		if site.file == *without {
			continue
		}
		course := &learn.Course{}
		for _, w := range site.windows {
			if err := w.replay(flag.Arg(0), site.file, course); err != nil {
				log.Fatal(err)
			}
		}
		courses = append(courses, course)
	}
	text, err := learn.Train(courses)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", text)
}

func (w window) replay(dir, file string, course *learn.Course) error {
	t, err := load(dir, file)
	if err != nil {
		return err
	}
	t.Window(time.Duration(w.skip)*day, time.Duration(w.days)*day)
	if t.Fit(w.nodes * w.cpusPerNode); len(t.Jobs) == 0 {
		return fmt.Errorf("%s has no job after day %d", file, w.skip)
	}
	group, err := replay.DefaultGroup(w.nodes)
	if err != nil {
		return err
	}
	group.Binding = w.binding
	site := replay.Site{Trace: t, CPUsPerNode: w.cpusPerNode, Nodes: w.nodes, Boot: time.Duration(w.bootSeconds) * time.Second}
	site.Watch = func(memory *policy.Memory) { course.Take(memory.Groups[group.Name].Learner) }
	_, err = site.Scalerd(context.Background(), group, replay.DefaultSuspendTime)
	return err
}

// load reads a log, or makes up 60 days of a kind of work that the logs lack.
func load(dir, file string) (*trace.Trace, error) {
	var spellOf func(*rand.Rand, int64) []trace.Job
	switch file {
	case "timers":
		spellOf = timers
	case "people":
		spellOf = people
	default:
		return trace.Load(filepath.Join(dir, file))
	}
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the same on every run
	t := &trace.Trace{Skipped: map[trace.Cause]int{}}
	for from := int64(0); from < 120*spell; from += spell {
		t.Jobs = append(t.Jobs, spellOf(random, from)...)
	}
	slices.SortStableFunc(t.Jobs, func(a, b trace.Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return t, nil
}

// spell is the seconds for which made-up work keeps its habits.
const spell = 12 * 60 * 60

// timers submit bursts at even gaps, among jobs that come at random.
func timers(random *rand.Rand, from int64) (jobs []trace.Job) {
	period := int64(300+random.IntN(300)) << random.IntN(4)
	burst, cpus, run := 1+random.IntN(1<<random.IntN(4)), 1<<random.IntN(4), 10+random.Int64N(period/2)
	for at := from; at < from+spell; at += period {
		for range burst {
			jobs = append(jobs, trace.Job{Submit: at + random.Int64N(20), Run: run + random.Int64N(run/2), CPUs: cpus})
		}
	}
	for range random.IntN(30) {
		jobs = append(jobs, trace.Job{Submit: from + random.Int64N(spell), Run: 20 << random.IntN(10), CPUs: 1 << random.IntN(5)})
	}
	return jobs
}

// people submit a job, wait for some or all of it, think, and submit it again.
func people(random *rand.Rand, from int64) (jobs []trace.Job) {
	for range random.IntN(40) {
		at, cpus := float64(from+random.Int64N(spell)), 1<<random.IntN(5)
		usual, thought, patience := float64(int(10)<<random.IntN(9)), 30+500*random.Float64(), min(1.5*random.Float64(), 1)
		for more := true; more; more = random.IntN(6) > 0 {
			run := 1 + usual*random.ExpFloat64()
			jobs = append(jobs, trace.Job{Submit: int64(at), Run: int64(run), CPUs: cpus})
			at += run*patience + thought*random.ExpFloat64()
		}
	}
	return jobs
}
