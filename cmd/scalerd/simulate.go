package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"scalerd/internal/config"
	"scalerd/internal/replay"
	"scalerd/internal/trace"
)

func newSimulateCommand() *cobra.Command {
	var (
		path, binding            string
		site                     replay.Site
		skipDays, days, overhead float64
		suspendTime              time.Duration
	)
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Replay job history under a policy, beside plain power saving",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := config.Parse("flags", fmt.Appendf(nil,
				"[group.node]\nprovider = 'slurm'\nmax = %d\nlearn = true\nidle_after = '10m'\noverhead = %v\nbinding = %q\n", site.Nodes, overhead, binding))
			if err != nil {
				return usageError{err}
			}
			if site.Trace, err = trace.Load(path); err != nil {
				return err
			}
			const day = float64(24 * time.Hour)
			site.Trace.Window(time.Duration(skipDays*day), time.Duration(days*day))
			site.Trace.Fit(site.Nodes * site.CPUsPerNode)
			var results struct {
				Baseline replay.Result `json:"baseline"`
				Scalerd  replay.Result `json:"scalerd"`
			}
			if results.Baseline, err = site.PowerSaving(cmd.Context(), replay.Baseline); err != nil {
				return err
			}
			if results.Scalerd, err = site.Scalerd(cmd.Context(), p.Groups[0], suspendTime); err != nil {
				return err
			}
			return printJSON(cmd.OutOrStdout(), results)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "trace", "", "the job history")
	flags.IntVar(&site.CPUsPerNode, "cpus-per-node", 1, "CPUs of one node")
	flags.IntVar(&site.Nodes, "max-nodes", 0, "the most nodes that may be up")
	flags.Float64Var(&skipDays, "skip-days", 0, "days to leave out after the first submission")
	flags.Float64Var(&days, "days", 0, "days to replay")
	flags.DurationVar(&site.Boot, "boot", 240*time.Second, "how long a node takes to boot")
	flags.StringVar(&binding, "binding", "early", "early or late")
	flags.Float64Var(&overhead, "overhead", 1, "the policy's overhead")
	flags.DurationVar(&suspendTime, "suspend-time", 2*time.Hour, "Slurm's SuspendTime under scalerd")
	flags.Bool("json", true, "print JSON")
	return cmd
}
