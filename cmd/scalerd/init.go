package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"scalerd/internal/config"
	"scalerd/internal/setup"
)

// firstRun is one run of init.
type firstRun struct {
	query  setup.Query
	binDir string
	print  bool
	policy string
	dropIn string // empty to write none

	out, notes io.Writer
}

func newInitCommand(file *policyFile) *cobra.Command {
	r := firstRun{query: setup.Query{Connect: connect}}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first policy from what the cluster has",
		Long: `Write a commented policy whose boundaries are the cluster's limits of today, so
that it causes no action until you edit it, and a drop-in that runs the service as
the cluster's SlurmUser. A file that exists is never overwritten.`,
		Example: `  sudo -u slurm scalerd init --region us-east-1
  scalerd init --provider slurm --print
  sudo -u slurm scalerd init --provider asg --region us-east-1 --group cpu,gpu`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r.policy, r.out, r.notes = file.path, cmd.OutOrStdout(), cmd.ErrOrStderr()
			if r.dropIn == "" && file.path == servicePolicy {
				r.dropIn = setup.DropInFile
			}
			err := r.run(cmd.Context())
			if errors.As(err, new(setup.QueryError)) {
				return usageError{err}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&r.query.Provider), "provider", string(config.ProviderPCS), "the `service` that holds the nodes, one of "+providerNames())
	flags.StringVar(&r.query.Cluster, "cluster", "", "the cluster's `name`: for eks and gke-aws, and for pcs if the region has several")
	flags.StringVar(&r.query.Region, "region", "", "the cluster's `region`, if not the AWS SDK's")
	flags.StringSliceVar(&r.query.Groups, "group", nil, "the groups' `names` in the cloud, for any provider but pcs and slurm")
	flags.StringVar(&r.query.JobQueue, "job-queue", "", "for batch, the job `queue`")
	flags.StringVar(&r.query.JobDefinition, "job-definition", "", "for batch, the job `definition` that runs slurmd")
	flags.StringVar(&r.query.Project, "project", "", "for gce and gke-aws, the project's `id`")
	flags.StringVar(&r.query.Zone, "zone", "", "for gce, the groups' `zone`")
	flags.IntVar(&r.query.NodesPerHost, "nodes-per-host", 0, "for gce, the Slurm `nodes` that a host carries")
	flags.StringVar(&r.query.Location, "location", "", "for gke-aws, the cluster's Google `region`")
	flags.StringVar(&r.binDir, "slurm-bin-dir", "", "the `folder` of scontrol, if it isn't on the PATH or where PCS puts it")
	flags.StringVar(&r.dropIn, "drop-in", "", "the `file` for the unit's drop-in (default "+setup.DropInFile+", and none with --config)")
	flags.BoolVar(&r.print, "print", false, "print the policy, and write nothing")
	return cmd
}

func providerNames() string {
	var names []string
	for _, p := range setup.Providers() {
		names = append(names, string(p))
	}
	return strings.Join(names, ", ")
}

func (r firstRun) run(ctx context.Context) error {
	r.query.Provider = config.Provider(strings.ToLower(string(r.query.Provider)))
	if !slices.Contains(setup.Providers(), r.query.Provider) {
		return setup.QueryError(fmt.Sprintf("no provider is named %q; use one of %s", r.query.Provider, providerNames()))
	}
	errExists := fmt.Errorf("%s exists, and init overwrites nothing; to compare it with the cluster of today, use --print", r.policy)
	keepPolicy := !r.print && exists(r.policy)
	if keepPolicy && (r.dropIn == "" || exists(r.dropIn)) {
		return errExists
	}
	slurm, err := setup.FindSlurm(ctx, r.clientFolders(keepPolicy))
	if err != nil {
		return err
	}
	user := slurm.Settings.SlurmUser
	if keepPolicy {
		if r.create(r.dropIn, setup.DropIn(user)) != nil {
			return errExists
		}
		fmt.Fprintf(r.out, "Kept %s, which exists.\n", r.policy)
		return nil
	}

	draft, err := setup.Survey(ctx, r.query, slurm)
	if err != nil {
		return err
	}
	if r.print {
		_, err := io.WriteString(r.out, draft.Text())
		return err
	}
	if err := r.create(r.policy, draft.Text()); err != nil {
		return fmt.Errorf("%w; run init with sudo, or name another file with --config, or use --print", err)
	}
	fmt.Fprintf(r.out, "It has %s: %s.\n", counted(len(draft.Groups()), "group"), strings.Join(draft.Groups(), ", "))
	for _, sentence := range draft.LeftOut() {
		fmt.Fprintln(r.out, sentence)
	}
	r.writeDropIn(user)
	if lines := draft.SlurmConf(); len(lines) > 0 {
		fmt.Fprintf(r.out, "%s\n  %s\n", setup.SlurmConfAdvice, strings.Join(lines, "\n  "))
	}
	fmt.Fprintf(r.out, "Next, as %s: scalerd doctor, then scalerd plan.\n", user)
	return nil
}

// clientFolders goes by a policy that is kept, since sudo hides the PATH that it was written with.
func (r firstRun) clientFolders(keepPolicy bool) []string {
	if r.binDir == "" && keepPolicy {
		r.binDir = salvage(r.policy).BinDir
	}
	if r.binDir != "" {
		return []string{r.binDir}
	}
	return setup.ClientFolders("/")
}

// writeDropIn takes a failure lightly: the policy is written, and only root can do the rest.
func (r firstRun) writeDropIn(user string) {
	if r.dropIn == "" {
		return
	}
	err := r.create(r.dropIn, setup.DropIn(user))
	if unit, _ := setup.ReadUnit("/"); err == nil || unit != nil && unit.User == user {
		return
	}
	if errors.Is(err, fs.ErrExist) {
		fmt.Fprintf(r.notes, "Kept %s, which exists. It should say User=%s.\n", r.dropIn, user)
	} else {
		fmt.Fprintf(r.notes, "The service must run as %s, and its drop-in is not written (%v). Run: sudo scalerd init\n", user, err)
	}
}

// create writes a file that all can read, wholly or not at all, and never over another.
func (r firstRun) create(path, text string) error {
	defer syscall.Umask(syscall.Umask(0o022)) // root's may be too tight for the service's user
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Fprintf(r.out, "Wrote %s.\n", path)
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
