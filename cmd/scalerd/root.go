package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"scalerd/internal/config"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// servicePolicy is the policy file that the systemd unit runs on.
const servicePolicy = "/etc/scalerd/scalerd.toml"

// usageError is a fault in what the user gave: a flag, or the policy file.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// policyFile is the path that --config names.
type policyFile struct{ path string }

func (f *policyFile) load() (*config.Policy, error) {
	p, err := config.Load(f.path)
	if err != nil {
		return nil, usageError{err}
	}
	return p, nil
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "scalerd",
		Short: "A Slurm-aware autoscaler",
		Long: `scalerd scales the node groups of a Slurm cluster from the jobs that wait, and
never ends a job to do so. Start with init, doctor and plan, as the SlurmUser.

The exit status is 0 for success, 1 for failure, and 2 for bad usage or a bad
policy file. The packages put the manual in /usr/share/scalerd/docs.`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	file := &policyFile{}
	root.PersistentFlags().StringVar(&file.path, "config", servicePolicy, "the policy `file`")
	root.AddCommand(
		newRunCommand(file),
		newDemoCommand(),
		newInitCommand(file),
		newDoctorCommand(file),
		newManCommand(),
		newCheckCommand(file),
		newPlanCommand(file),
		newStatusCommand(file),
		newExplainCommand(file),
		newReleaseCommand(file),
		newSimulateCommand(file),
		newVersionCommand(),
	)
	return root
}

// execute runs the command that the arguments name, and returns the exit status.
func execute(ctx context.Context) int {
	root := newRootCommand()
	// Cobra's own errors have no type. They are those that come before this hook.
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.SplitSeq("scalerd: "+err.Error(), "\n") {
		root.PrintErrln(safeLine(strings.ReplaceAll(line, "\t", "    ")))
	}
	switch {
	case !parsed:
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	case errors.As(err, new(usageError)):
		return exitUsage
	}
	return exitFailure
}

// steering matches what JSON leaves as it is, and a terminal may act on.
var steering = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func printJSON[T any](w io.Writer, value T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, steering.ReplaceAllStringFunc(text.String(), func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) }))
	return err
}

// counted returns "1 job" or "2 jobs".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// noArgs is cobra.NoArgs for a command to which people try to pass the policy.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, but got %q; give the policy as --config FILE", cmd.Name(), args[0])
	}
	return nil
}
