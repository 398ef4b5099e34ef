package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"scalerd/internal/config"
	"scalerd/internal/replay"
	"scalerd/internal/replay/report"
	"scalerd/internal/trace"
)

// Limits on a replay.
const (
	mostReplayDays  = 1830
	mostReplayNodes = 100_000
	mostReplayCPUs  = 100_000
)

// simulation is the flags of simulate.
type simulation struct {
	study                       replay.Study
	trace, group, binding, html string
	skipDays, days, overhead    float64
	sweep, asJSON               bool

	file  *policyFile
	given func(flag string) bool
}

func newSimulateCommand(file *policyFile) *cobra.Command {
	s := &simulation{file: file}
	cmd := &cobra.Command{
		Use:   "simulate --trace FILE --cpus-per-node N --max-nodes N",
		Short: "Replay job history under a policy, beside plain power saving",
		Long: "Replay job history under a policy, beside plain power saving.\n\n" +
			"Without --config or --group the policy is learn = true. To export a cluster's history:\n  " + trace.ExportCommand,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	flags := cmd.Flags()
	s.given = flags.Changed
	flags.StringVar(&s.trace, "trace", "", "the job history: a `file` from sacct or in SWF, which may be .gz")
	flags.IntVar(&s.study.CPUsPerNode, "cpus-per-node", 0, "CPUs of one node")
	flags.IntVar(&s.study.Nodes, "max-nodes", 0, "the most nodes that may be up (default: the group's max)")
	flags.Float64Var(&s.skipDays, "skip-days", 0, "`days` to leave out after the first submission")
	flags.Float64Var(&s.days, "days", 0, "`days` to replay (default: all)")
	flags.DurationVar(&s.study.Boot, "boot", replay.DefaultBoot, "how long a job waits for a node that is off")
	flags.DurationVar(&s.study.Baseline.Timeout, "baseline", replay.Baseline.Timeout, "Slurm's SuspendTime without scalerd")
	flags.DurationVar(&s.study.SuspendTime, "suspend-time", replay.DefaultSuspendTime, "Slurm's SuspendTime under scalerd")
	flags.StringVar(&s.group, "group", "", "the `name` of the policy file's group to replay")
	flags.StringVar(&s.binding, "binding", "", "early or late, in place of the policy's `binding`")
	flags.Float64Var(&s.overhead, "overhead", 0, "a `multiple` in place of the policy's overhead")
	flags.BoolVar(&s.sweep, "sweep", false, "also trace wait against cost, for scalerd and for fixed settings")
	flags.StringVar(&s.html, "html", "", "write a report with charts to this `file`; implies --sweep")
	flags.BoolVar(&s.asJSON, "json", false, "print JSON")
	return cmd
}

func (s *simulation) run(cmd *cobra.Command) error {
	for _, step := range []func() error{s.checkFlags, s.choosePolicy, s.overridePolicy, s.loadTrace} {
		if err := step(); err != nil {
			return usageError{err}
		}
	}
	if s.sweep || s.html != "" {
		s.study.Overheads, s.study.Peers = replay.SweptOverheads(), replay.Tunings(s.study.Nodes)
	}
	// A replay keeps little and allocates fast, so by default it would collect all the time.
	debug.SetGCPercent(300)
	found, err := runWithProgress(cmd.Context(), s.study)
	if err != nil {
		return err
	}
	r := report.Report{File: filepath.Base(s.trace), Study: s.study, Comparison: found, Skipped: s.study.Trace.Skipped}
	if s.asJSON {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		err = r.WriteText(cmd.OutOrStdout())
	}
	if err != nil || s.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(s.html, page.Bytes(), 0o666)
}

func runWithProgress(ctx context.Context, study replay.Study) (replay.Comparison, error) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progressbar.NewOptions(study.Days(), progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription("Replaying"), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		defer func() { _ = bar.Finish() }()
		study.Progress = func() { _ = bar.Add(1) }
	}
	return study.Run(ctx)
}

func (s *simulation) usesFile() bool { return s.given("config") || s.given("group") }

func (s *simulation) checkFlags() error {
	within := func(x, least, most float64) bool { return x >= least && x <= most }
	wholeSeconds := func(d time.Duration) bool { return d >= time.Second && d <= 30*24*time.Hour && d%time.Second == 0 }
	switch study := &s.study; {
	case s.trace == "":
		return errors.New("give the job history as --trace FILE; to export it, run: " + trace.ExportCommand)
	case study.CPUsPerNode < 1 || study.CPUsPerNode > mostReplayCPUs:
		return fmt.Errorf("give --cpus-per-node, from 1 to %d; sinfo -o '%%P %%c' shows it", mostReplayCPUs)
	case (s.given("max-nodes") || !s.usesFile()) && (study.Nodes < 1 || study.Nodes > mostReplayNodes):
		return fmt.Errorf("give --max-nodes, from 1 to %d, or take a group's max with --config FILE --group NAME", mostReplayNodes)
	case !within(s.skipDays, 0, 50_000):
		return errors.New("--skip-days must be from 0 to 50000")
	case s.given("days") && !within(s.days, 0.001, mostReplayDays):
		return fmt.Errorf("--days must be from 0.001 to %d", mostReplayDays)
	case !wholeSeconds(study.Boot) || !wholeSeconds(study.SuspendTime) || !wholeSeconds(study.Baseline.Timeout):
		return errors.New("--boot, --baseline and --suspend-time must be whole seconds, from 1s to 720h")
	case s.given("binding") && s.binding != string(config.BindEarly) && s.binding != string(config.BindLate):
		return fmt.Errorf("--binding must be early or late, not %q", s.binding)
	case s.given("overhead") && !within(s.overhead, 0.01, 100):
		return errors.New("--overhead must be from 0.01 to 100")
	case s.html != "" && (sameFile(s.html, s.trace) || sameFile(s.html, s.file.path)):
		return fmt.Errorf("--html %s would overwrite an input; name another file", s.html)
	}
	if info, err := os.Stat(s.html); err == nil && info.IsDir() {
		return fmt.Errorf("--html %s is a folder; name a file, such as %s", s.html, filepath.Join(s.html, "report.html"))
	}
	if _, err := os.Stat(filepath.Dir(s.html)); err != nil {
		return fmt.Errorf("--html needs a folder that exists: %w", err)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func (s *simulation) choosePolicy() (err error) {
	if !s.usesFile() {
		s.study.Group, err = replay.DefaultGroup(s.study.Nodes)
		s.study.Group.IdleAfter = s.study.Baseline.Timeout
		return err
	}
	p, err := s.file.load()
	if err != nil {
		return err
	}
	var names []string
	for _, g := range p.Groups {
		names = append(names, g.Name)
	}
	at := slices.Index(names, s.group)
	if s.group == "" && len(names) == 1 {
		at = 0
	}
	if at < 0 {
		return fmt.Errorf("give --group, as one of those in %s: %s", s.file.path, strings.Join(names, ", "))
	}
	s.study.Group = p.Groups[at]
	return nil
}

func (s *simulation) overridePolicy() error {
	g := &s.study.Group
	if s.given("max-nodes") {
		if g.BaseMax == g.Max {
			g.BaseMax = s.study.Nodes
		}
		g.Max = s.study.Nodes
		g.Min, g.BaseMax, g.Warm = min(g.Min, g.Max), min(g.BaseMax, g.Max), min(g.Warm, g.Max)
	}
	if s.study.Nodes = g.Max; g.Max == 0 {
		return fmt.Errorf("group %s has max = 0; give --max-nodes", g.Name)
	}
	if s.given("binding") {
		g.Binding = config.Binding(s.binding)
	}
	if s.given("overhead") {
		g.Learn, g.Overhead = true, s.overhead
	}
	// A group without idle_after follows SuspendTime, which its site hasn't raised.
	if g.IdleAfter == 0 && !s.given("suspend-time") {
		g.IdleAfter = s.study.Baseline.Timeout
	}
	if g.Price != nil {
		s.study.Price = *g.Price
	}
	return nil
}

func (s *simulation) loadTrace() error {
	const day = float64(24 * time.Hour)
	t, err := trace.Load(s.trace)
	if err != nil {
		return err
	}
	whole := float64(t.Span()) / day
	if t.Window(time.Duration(s.skipDays*day), time.Duration(s.days*day)); len(t.Jobs) == 0 {
		return fmt.Errorf("--skip-days and --days leave no job of %s, which spans %.1f days", s.trace, whole)
	}
	if t.Fit(s.study.Nodes * s.study.CPUsPerNode); len(t.Jobs) == 0 {
		return fmt.Errorf("every job of %s is wider than the cluster; raise --max-nodes or --cpus-per-node", s.trace)
	}
	if float64(t.Span())/day > mostReplayDays {
		return fmt.Errorf("%s spans %.0f days, and a replay may have %d; choose some with --skip-days and --days", s.trace, whole, mostReplayDays)
	}
	s.study.Trace = t
	return nil
}
