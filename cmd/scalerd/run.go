package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/config"
	"scalerd/internal/web"
)

const lockRetry = 250 * time.Millisecond

func newRunCommand(file *policyFile) *cobra.Command {
	var d daemon
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: `Run the daemon. It reloads the policy when the file is saved, and on SIGHUP.
A second daemon on the same state folder waits on standby until the first ends.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return run(cmd.Context(), d, file, dryRun, newLogger(cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "decide, log and serve metrics, but change nothing")
	cmd.Flags().StringVar(&d.listen, "listen", "", "serve HTTP on this `address`, in place of the policy's")
	cmd.Flags().StringVar(&d.webConfig, "web-config-file", "", "an exporter-toolkit `file` that turns on TLS or basic auth")
	return cmd
}

func run(ctx context.Context, d daemon, file *policyFile, dryRun bool, log *zap.Logger) (err error) {
	// The daemon shares a head node, and would rather collect more often than hold twice what it needs.
	debug.SetGCPercent(50)
	// Caught from the start, since an early SIGHUP would end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	d.watch = func(ctx context.Context, running *config.Policy, changed func(*config.Policy, error)) error {
		return config.Watch(ctx, file.path, running, hangups, changed)
	}
	if d.policy, err = file.load(); err != nil {
		return err
	}
	if err := web.CheckConfig(d.webConfig); err != nil {
		return usageError{err}
	}
	d.options = realOptions(d.policy, log)
	if dryRun {
		d.options = readOnly(d.options)
		return d.serve(ctx)
	}

	lock, taken, err := tryLock(d.policy.Daemon.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if !taken {
		if err := d.standBy(ctx, lock); err != nil || ctx.Err() != nil {
			return err
		}
		log.Info("taking over: the lock is free")
	}
	return d.serve(ctx)
}

// standBy waits until it has the lock or ctx ends. It keeps up with the policy
// file meanwhile, so as not to take over with an old policy.
func (d *daemon) standBy(ctx context.Context, lock *flock.Flock) error {
	log := d.options.Log.With(zap.String("lock", lock.Path()))
	log.Info("on standby: another scalerd holds the lock")
	notify(systemd.SdNotifyReady, statusLine("on standby: another scalerd holds "+lock.Path()))

	ctx, done := context.WithCancel(ctx)
	defer done()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		feedWatchdog(ctx, func() error { return nil })
		return nil
	})
	parts.Go(func() error {
		return d.watch(ctx, d.policy, func(p *config.Policy, err error) {
			if err != nil {
				log.Error("the policy was not reloaded; the last good one stays", zap.Error(err))
				return
			}
			d.policy = p
		})
	})
	parts.Go(func() error {
		defer done()
		if _, err := lock.TryLockContext(ctx, lockRetry); err != nil && ctx.Err() == nil {
			return fmt.Errorf("waiting for the lock %s: %w", lock.Path(), err)
		}
		return nil
	})
	return parts.Wait()
}
