package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/slurm"
)

// places are the two settings without which no fence can be lifted safely.
type places struct {
	BinDir   string `toml:"bin_dir"`
	StateDir string `toml:"state_dir"`
}

// or fills in what p leaves empty.
func (p places) or(other places) places {
	return places{cmp.Or(p.BinDir, other.BinDir), cmp.Or(p.StateDir, other.StateDir)}
}

func newReleaseCommand(file *policyFile) *cobra.Command {
	var given places
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Lift scalerd's fences and return floors to min, before leaving",
		Long: `Hand the cluster back to plain power saving: wait for a lowering update, return
floors to min, and lift every fence. Stop the daemon first.
Without a valid policy it still lifts the fences, but leaves the floors alone.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return release(cmd.Context(), file, given, newLogger(cmd.ErrOrStderr()))
		},
	}
	cmd.Flags().StringVar(&given.BinDir, "slurm-bin-dir", "", "the `folder` of scontrol, in place of the policy's")
	cmd.Flags().StringVar(&given.StateDir, "state-dir", "", "the daemon's state `folder`, in place of the policy's")
	return cmd
}

func release(ctx context.Context, file *policyFile, given places, log *zap.Logger) error {
	p, invalid := file.load()
	if invalid != nil {
		at := given.or(salvage(file.path).places).or(places{StateDir: config.Defaults().Daemon.StateDir})
		// No daemon can hold the lock of a folder that doesn't exist.
		if _, err := os.Stat(at.StateDir); !errors.Is(err, fs.ErrNotExist) {
			lock, err := lockForRelease(at.StateDir)
			if err != nil {
				return err
			}
			defer lock.Close()
		}
		return liftFences(ctx, at, invalid, log)
	}

	at := given.or(places{p.Slurm.BinDir, p.Daemon.StateDir})
	p.Slurm.BinDir, p.Daemon.StateDir = at.BinDir, at.StateDir
	lock, err := lockForRelease(at.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	options := realOptions(p, log)
	options.Store = optionalStore{options.Store, log}
	controller, err := control.New(ctx, p, options)
	if err != nil {
		return liftFences(ctx, at, err, log)
	}
	log.Info("releasing; an update in flight is waited for, which can take minutes")
	if err := controller.Release(ctx); err != nil {
		return err
	}
	log.Info("released: no fence is left")
	return nil
}

func lockForRelease(dir string) (*flock.Flock, error) {
	lock, taken, err := tryLock(dir)
	if err == nil && !taken {
		err = fmt.Errorf("another scalerd holds the lock %s, and would put the fences back: stop it first (systemctl stop scalerd)", lock.Path())
	}
	return lock, err
}

// salvage reads an invalid policy line by line, so that a fault on one line
// doesn't hide the others.
func salvage(path string) (found struct {
	places
	Listen string `toml:"listen"`
}) {
	text, _ := os.ReadFile(path) // why it can't be read is already known
	for line := range strings.Lines(string(text)) {
		_, _ = toml.Decode(line, &found)
	}
	for _, dir := range []*string{&found.BinDir, &found.StateDir} {
		if *dir != "" && !filepath.IsAbs(*dir) {
			*dir = filepath.Join(filepath.Dir(path), *dir)
		}
	}
	return found
}

// liftFences is the release that needs only Slurm, for when cause rules out a
// whole one.
func liftFences(ctx context.Context, at places, cause error, log *zap.Logger) error {
	log.Warn("only lifting the fences: floors stay as they are, and the cloud can't be asked whether a lowering update is in flight", zap.Error(cause))
	lowering, err := control.LoweringGroups(control.NewFileStore(at.StateDir))
	if err != nil {
		log.Warn("the state can't tell either", zap.Error(err))
	}
	client := slurm.New(at.BinDir, config.Defaults().Slurm.Timeout)
	fences, err := client.Fences(ctx)
	if err != nil {
		return fmt.Errorf("listing the fences: %w; if Slurm's clients are elsewhere, give --slurm-bin-dir", err)
	}
	var problems []error
	for _, fence := range fences {
		if slices.ContainsFunc(lowering, func(group string) bool { return fence == policy.ShrinkFence(group) }) {
			problems = append(problems, fmt.Errorf("fence %s stays, because the state shows a lowering update in flight, which could kill new jobs: "+
				"run release again with a valid policy, or let the fence lapse, within two hours", fence))
		} else if group, _ := policy.FenceGroup(fence); fence == policy.RemovalFence(group) {
			problems = append(problems, fmt.Errorf("fence %s stays, because its nodes' instances may be ending or gone: "+
				"run release again with a valid policy, or delete the nodes and then the reservation", fence))
		} else if err := client.LiftFence(ctx, fence); err != nil {
			problems = append(problems, err)
		} else {
			log.Info("lifted", zap.String("fence", fence))
		}
	}
	if len(problems) == 0 {
		log.Info("released: no fence is left")
	}
	return errors.Join(problems...)
}
