package main

import (
	"context"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
)

func newPlanCommand(file *policyFile) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what one cycle would do and why, and change nothing",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := file.load()
			if err != nil {
				return err
			}
			options := readOnly(realOptions(p, newLogger(cmd.ErrOrStderr())))
			options.Log = zap.NewNop() // the plan says all that the cycle would log
			plan, err := planOnce(cmd.Context(), p, options)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), plan)
			}
			return printPlan(cmd.OutOrStdout(), plan)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the plan as JSON")
	return cmd
}

func planOnce(ctx context.Context, p *config.Policy, options control.Options) (*policy.Plan, error) {
	controller, err := control.New(ctx, p, options)
	if err != nil {
		return nil, err
	}
	if err := controller.Once(ctx); err != nil {
		return nil, err
	}
	return &controller.Report().Plan, ctx.Err()
}
