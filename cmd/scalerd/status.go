package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"scalerd/internal/config"
	"scalerd/internal/control"
)

const shownDecisions = 10

func newStatusCommand(file *policyFile) *cobra.Command {
	var asJSON bool
	var daemon daemonClient
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what the running daemon is doing with each group, and why",
		Long: `Show what the running daemon is doing with each group, and why. It only asks the
daemon's HTTP side, so it needs no rights in Slurm or a cloud, and no valid policy file.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := daemon.report(cmd.Context(), listenAddress(file))
			switch {
			case errors.Is(err, errNoDaemon):
				return fmt.Errorf("%w; see systemctl status scalerd, or give --url if it listens elsewhere. scalerd plan needs no daemon", err)
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd.OutOrStdout(), report)
			}
			return printStatus(cmd.OutOrStdout(), report, time.Now())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the daemon's report as JSON")
	daemon.addFlags(cmd)
	return cmd
}

// listenAddress does without a valid policy: a refused file is a reason to ask for the status.
func listenAddress(file *policyFile) string {
	if p, err := file.load(); err == nil {
		return p.Daemon.Listen
	}
	return cmp.Or(salvage(file.path).Listen, config.Defaults().Daemon.Listen)
}

func printStatus(w io.Writer, r *control.Report, now time.Time) error {
	table := newTable(w)
	if r.DryRun {
		fmt.Fprintln(table, "This is a dry run: the daemon changes nothing.")
	}
	if r.Reload.Error != "" {
		fmt.Fprintf(table, "The policy file is refused, and the one from %s runs: %s\n", dayAndTime(r.Reload.LastSuccess), oneLine(r.Reload.Error))
	}
	if r.Cycle.Error != "" {
		fmt.Fprintf(table, "Cycles are failing, and nothing changes until they succeed: %s\n", oneLine(r.Cycle.Error))
	}
	if r.Cycle.LastSuccess.IsZero() {
		fmt.Fprintln(table, "No cycle has succeeded yet.")
		return table.Flush()
	}
	fmt.Fprintf(table, "As of %s, %s ago:\n\n", dayAndTime(r.Cycle.LastSuccess), max(0, now.Sub(r.Cycle.LastSuccess)).Round(time.Second))
	printGroups(table, &r.Plan)
	printConditions(table, &r.Plan)

	var decisions []row
	for _, d := range r.Decisions[:min(len(r.Decisions), shownDecisions)] {
		if d.Error != "" {
			d.Reason = fmt.Sprintf("FAILED: %s (%s)", d.Error, d.Reason)
		}
		decisions = append(decisions, row{dayAndTime(d.At), d.Group + " " + string(d.Kind), d.Reason})
	}
	printSection(table, "Last decisions", decisions)
	return table.Flush()
}

func dayAndTime(t time.Time) string { return t.UTC().Format("Jan 2 ") + timeOfDay(t) }
