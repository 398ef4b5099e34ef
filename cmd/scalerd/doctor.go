package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/redact"
	"scalerd/internal/setup"
)

// diagnosis is what doctor prints.
type diagnosis struct {
	Failures int             `json:"failures"`
	Warnings int             `json:"warnings"`
	Findings []setup.Finding `json:"findings"`
}

func newDoctorCommand(file *policyFile) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check rights and settings, and say how to fix what is wrong",
		Long: `Check Slurm's clients, this user's rights and credentials, each read of the cloud,
the groups' nodes, the limits and the state folder. Nothing is changed.
Run it as the service's user. The exit status is 1 if a check fails.`,
		Example: "  sudo -u slurm scalerd doctor",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := diagnose(cmd.Context(), file)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), d)
			} else {
				err = d.print(cmd.OutOrStdout())
			}
			if err == nil && d.Failures > 0 {
				err = fmt.Errorf("%s failed", counted(d.Failures, "check"))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func diagnose(ctx context.Context, file *policyFile) (d diagnosis, err error) {
	host := setup.Host{UID: os.Geteuid(), Connect: connect}
	if host.Policy, err = file.load(); err != nil {
		return d, err
	}
	if file.path == servicePolicy {
		if host.Unit, err = setup.ReadUnit("/"); err != nil {
			return d, fmt.Errorf("reading the systemd unit: %w", err)
		}
	}
	host.Plan = func(ctx context.Context, world control.World) (*policy.Plan, error) {
		options := readOnly(realOptions(host.Policy, zap.NewNop()))
		options.Connect = func(context.Context, *config.Policy) (control.World, error) { return world, nil }
		return planOnce(ctx, host.Policy, options)
	}
	d.Findings = setup.Examine(ctx, host)
	for _, f := range d.Findings {
		switch f.Status {
		case setup.Fail:
			d.Failures++
		case setup.Warn:
			d.Warnings++
		}
	}
	return d, ctx.Err()
}

func (d diagnosis) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range d.Findings {
		status := string(f.Status)
		if f.Status == setup.Fail || f.Status == setup.Warn {
			status = strings.ToUpper(status)
		}
		if f.Group != "" {
			f.Text = f.Group + ": " + f.Text
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", status, f.Check, redact.Printable(f.Text))
	}
	fmt.Fprintf(table, "\n%s, %s.\n", counted(d.Failures, "failure"), counted(d.Warnings, "warning"))
	return table.Flush()
}
