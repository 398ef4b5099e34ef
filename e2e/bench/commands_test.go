//go:build e2e

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"scalerd/e2e/lab"
)

// BenchmarkSite has the smallest PCS cluster, and the largest.
func BenchmarkSite(b *testing.B) {
	for _, of := range []size{{nodes: 32, groups: 4}, {nodes: 2048, groups: 10}} {
		b.Run(of.String(), func(b *testing.B) {
			s := newSite(b, of)
			b.Run("plan", s.benchmarkPlan)
			b.Run("check", func(b *testing.B) { s.benchmarkCommand(b, "check") })
			b.Run("simulate", func(b *testing.B) {
				s.benchmarkCommand(b, "simulate", "--group=g0", "--cpus-per-node=32", "--overhead=1",
					fmt.Sprint("--max-nodes=", s.nodes), "--trace", s.write(b, "week.swf", s.week()))
			})
			d := s.startDaemon(b)
			b.Run("status", func(b *testing.B) { s.benchmarkCommand(b, "status", "--url", d.url) })
			b.Run("explain", func(b *testing.B) { s.benchmarkCommand(b, "explain", "--url", d.url, s.waiting) })
			for _, path := range []string{"/metrics", "/healthz", "/readyz", "/api/v1/status", "/api/v1/history", "/"} {
				b.Run("GET"+strings.ReplaceAll(path, "/", "_"), func(b *testing.B) { d.benchmarkEndpoint(b, path) })
			}
			b.Run("daemon", d.benchmarkScrapes)

			array := s.Submit("sleep infinity", "--partition=p1", "--nice=1000", "--exclusive", "--array=1-1000000")
			b.Run("array/plan", func(b *testing.B) { s.benchmarkCommand(b, "plan") })
			b.Run("array/explain", func(b *testing.B) { s.benchmarkCommand(b, "explain", "--url", d.url, fmt.Sprint(array, "_1000000")) })
		})
	}
}

func (s *site) benchmarkCommand(b *testing.B, args ...string) {
	var costs []cost
	for b.Loop() {
		costs = append(costs, timed(b, s.command(args...)))
	}
	b.ReportMetric(0, "ns/op")
	medianCost(costs).report(b, "")
}

// benchmarkPlan sets plan beside the Slurm commands that it runs, and beside squeue --json.
func (s *site) benchmarkPlan(b *testing.B) {
	bareCommands := s.recordCalls(b, s.command("plan"))
	var plans, bares []cost
	for b.Loop() {
		plans, bares = append(plans, timed(b, s.command("plan"))), append(bares, timed(b, bareCommands()...))
	}
	plan, bare, json := medianCost(plans), medianCost(bares), timed(b, s.Command(lab.Root, "squeue", "--json"))
	planMemory, jsonMemory := peakMemory(b, s.command("plan")), peakMemory(b, s.Command(lab.Root, "squeue", "--json"))
	b.ReportMetric(0, "ns/op")
	plan.report(b, "")
	bare.report(b, "bare-")
	json.report(b, "json-")
	b.ReportMetric(planMemory, "MB")
	b.ReportMetric(jsonMemory, "json-MB")
	b.ReportMetric(plan.wall.Seconds()/bare.wall.Seconds(), "time/bare")
	b.ReportMetric(json.wall.Seconds()/plan.wall.Seconds(), "json/time")
	b.ReportMetric(jsonMemory/planMemory, "json/memory")
}

// recordCalls runs scalerd, and returns a maker of the Slurm commands that it ran.
func (s *site) recordCalls(b *testing.B, scalerd *exec.Cmd) func() []*exec.Cmd {
	dir := b.TempDir()
	for _, client := range []string{"scontrol", "squeue"} {
		const script = "#!/bin/sh\nenv -0 >%[1]s/$$.env\nprintf '%%s\\0' %[2]s \"$@\" >%[1]s/$$.args\nexec %[3]s/%[2]s \"$@\"\n"
		must(b, os.WriteFile(filepath.Join(dir, client), fmt.Appendf(nil, script, dir, client, s.BinDir), 0o755))
	}
	scalerd.Env = append(scalerd.Env, "PATH="+dir+":/usr/bin:/bin")
	timed(b, scalerd)
	calls, err := filepath.Glob(dir + "/*.args")
	must(b, err)
	words := func(path string) []string {
		text, err := os.ReadFile(path)
		must(b, err)
		return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
	}
	return func() (commands []*exec.Cmd) {
		for _, call := range calls {
			args := words(call)
			cmd := s.Command(lab.Root, args[0], args[1:]...)
			cmd.Env = words(strings.TrimSuffix(call, ".args") + ".env")
			commands = append(commands, cmd)
		}
		return commands
	}
}

// week returns a week of jobs, as many as the queue holds, in the Standard Workload Format.
func (s *site) week() string {
	const seconds = 7 * 24 * 60 * 60
	random := rand.New(rand.NewPCG(3, 4))
	var trace strings.Builder
	for i := range s.jobs() {
		cpus := strconv.Itoa(1 << random.IntN(9))
		fmt.Fprintln(&trace, i+1, (i*seconds+random.IntN(seconds))/s.jobs(), 0, 60+int(random.ExpFloat64()*4*60*60), cpus, -1, -1, cpus,
			"-1 -1 1 1 1 1 1 1 -1 -1")
	}
	return trace.String()
}
