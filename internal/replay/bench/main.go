// Command bench prints the tables of docs/benchmark.md, from a folder of job logs.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scalerd/internal/config"
	"scalerd/internal/replay"
	"scalerd/internal/trace"
)

const (
	day    = 24 * time.Hour
	window = 60 * day
)

type site struct {
	name, file         string
	cpusPerNode, nodes int
	skip               time.Duration
}

var sites = []site{
	{"KTH-SP2", "KTH-SP2-1996-2.1-cln.swf.gz", 1, 200, 60 * day},
	{"HPC2N", "HPC2N-2002-2.2-cln.swf.gz", 2, 240, 360 * day},
	{"Philly", "Philly-2017.swf.gz", 8, 624, 30 * day},
	{"NASA-iPSC", "NASA-iPSC-1993-3.1-cln.swf.gz", 1, 256, 0},
	{"LLNL-Thunder", "LLNL-Thunder-2007-1.1-cln.swf.gz", 4, 2004, 30 * day},
}

var variants = []struct {
	name        string
	binding     config.Binding
	overhead    float64
	suspendTime time.Duration
}{
	{"`learn = true`", config.BindEarly, 1, replay.DefaultSuspendTime},
	{"with `binding = \"late\"`", config.BindLate, 1, replay.DefaultSuspendTime},
	{"with `overhead = 0.55`", config.BindEarly, 0.55, replay.DefaultSuspendTime},
	{"with SuspendTime left at 10m", config.BindEarly, 1, replay.Baseline.Timeout},
}

// outcome is all the replays of one site.
type outcome struct {
	baseline replay.Result
	variants []replay.Result
	tuned    float64 // the best fixed setting's boot wait, at the baseline's overhead
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: make bench TRACES=DIR")
	}
	outcomes := make([]outcome, len(sites))
	all, ctx := errgroup.WithContext(context.Background())
	for i, s := range sites {
		all.Go(func() (err error) {
			outcomes[i], err = s.measure(ctx, os.Args[1])
			return err
		})
	}
	if err := all.Wait(); err != nil {
		log.Fatalf("%v\ndocs/benchmark.md lists the files that the folder must hold", err)
	}
	printRatios(outcomes)
	printBaselines(outcomes)
}

func (s site) measure(ctx context.Context, dir string) (o outcome, err error) {
	t, err := trace.Load(filepath.Join(dir, s.file))
	if err != nil {
		return o, err
	}
	t.Window(s.skip, window)
	if t.Fit(s.nodes * s.cpusPerNode); len(t.Jobs) == 0 {
		return o, fmt.Errorf("%s has no job in the window", s.file)
	}
	study := replay.Study{
		Site:     replay.Site{Trace: t, CPUsPerNode: s.cpusPerNode, Nodes: s.nodes, Boot: replay.DefaultBoot},
		Baseline: replay.Baseline, Peers: replay.Tunings(s.nodes),
	}
	if study.Group, err = replay.DefaultGroup(s.nodes); err != nil {
		return o, err
	}
	for _, v := range variants {
		study.Group.Binding, study.Group.Overhead, study.SuspendTime = v.binding, v.overhead, v.suspendTime
		found, err := study.Run(ctx)
		if err != nil {
			return o, err
		}
		if tuned, ok := found.Sweep.Fixed.BootWaitAt(found.Baseline.Overhead); ok {
			o.tuned, study.Peers = tuned, nil
		}
		o.baseline, o.variants = found.Baseline, append(o.variants, found.Scalerd)
	}
	return o, nil
}

func printRow(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func printHeading(cells ...string) {
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRatios(outcomes []outcome) {
	heading := []string{"Policy", "Ratio to the baseline"}
	for _, s := range sites {
		heading = append(heading, s.name)
	}
	printHeading(slices.Concat(heading, []string{"Geometric mean"})...)
	row := func(policy, measure string, ratio func(outcome) float64) {
		cells, product := []string{policy, measure}, 1.0
		for _, o := range outcomes {
			cells, product = append(cells, fmt.Sprintf("%.2f", ratio(o))), product*ratio(o)
		}
		printRow(append(cells, fmt.Sprintf("**%.2f**", math.Pow(product, 1/float64(len(outcomes)))))...)
	}
	for i, v := range variants {
		row(v.name, "boot wait", func(o outcome) float64 { return o.variants[i].BootWait / o.baseline.BootWait })
		row("", "overhead", func(o outcome) float64 { return o.variants[i].Overhead / o.baseline.Overhead })
		row("", "boot wait by CPUs", func(o outcome) float64 { return o.variants[i].CPUBootWait / o.baseline.CPUBootWait })
		row("", "whole wait", func(o outcome) float64 { return o.variants[i].Wait / o.baseline.Wait })
	}
	row("Best timeout and buffer, in hindsight", "boot wait at equal overhead", func(o outcome) float64 { return o.tuned / o.baseline.BootWait })
}

func printBaselines(outcomes []outcome) {
	fmt.Println()
	printHeading("Baseline", "CPUs per node", "Max nodes", "Days skipped", "Jobs", "Boot wait, s", "Overhead, node-h", "Billed, node-h", "Overhead's share")
	for i, s := range sites {
		b := outcomes[i].baseline
		fmt.Printf("| %s | %d | %d | %d | %d | %.1f | %.0f | %.0f | %.1f%% |\n",
			s.name, s.cpusPerNode, s.nodes, s.skip/day, b.Jobs, b.BootWait, b.Overhead, b.Billed, 100*b.Overhead/b.Billed)
	}
}
