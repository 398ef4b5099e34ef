package main

import (
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/sim/demo"
)

func newDemoCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the daemon on a simulated cluster, in fast time",
		Long: "Run the daemon on a built-in simulated cluster, where a minute passes each second.\n" +
			"It needs no Slurm, cloud, root or file, and runs until it is stopped.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			show, err := demo.New(time.Now(), newLogger(cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			d := daemon{policy: show.Policy, options: show.Options(), listen: listen}
			parts, ctx := errgroup.WithContext(cmd.Context())
			parts.Go(func() error { return d.serve(ctx) })
			parts.Go(func() error { return show.Play(ctx) })
			return parts.Wait()
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `address` of the status page and metrics (default 127.0.0.1:9742)")
	return cmd
}
