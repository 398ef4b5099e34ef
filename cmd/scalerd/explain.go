package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
	"scalerd/internal/slurm"
)

// explained is what explain prints.
type explained struct {
	Job         string `json:"job"`
	SlurmState  string `json:"slurm_state"`
	SlurmReason string `json:"slurm_reason,omitempty"` // of a job that waits
	policy.Explanation
	Notes []string `json:"notes"` // what makes the answer less sure
}

func newExplainCommand(file *policyFile) *cobra.Command {
	var asJSON bool
	var daemon daemonClient
	cmd := &cobra.Command{
		Use:   "explain JOBID",
		Short: "Say why a job has no node yet, and what would change that",
		Long: `Say why a job has no node yet, and what would change that. JOBID is such as 123,
123_4 for an array's task, or 123+1 for a component of a heterogeneous job.
Any user can ask: it reads Slurm with the caller's own rights, needs no cloud
credentials, writes nothing, and doesn't tell the daemon which job is meant.`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := slurm.ParseJobName(args[0])
			if err != nil {
				return usageError{err}
			}
			p, err := file.load()
			if err != nil {
				return fmt.Errorf("%w\nexplain needs the policy file; scalerd status shows what holds each group back without it", err)
			}
			answer, err := explain(cmd.Context(), p, &daemon, name)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), answer.printable())
			}
			return answer.printable().print(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the explanation as JSON")
	daemon.addFlags(cmd)
	return cmd
}

func oneJob(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give one job's id, as squeue shows it, such as: scalerd explain 123")
	}
	return nil
}

func explain(ctx context.Context, p *config.Policy, daemon *daemonClient, name slurm.JobName) (explained, error) {
	client := slurm.New(p.Slurm.BinDir, p.Slurm.Timeout)
	found, err := client.Find(ctx, name)
	if errors.Is(err, slurm.ErrNoJob) {
		return explained{}, fmt.Errorf("no job %s is in Slurm's queue: it ended a while ago (try sacct -j %[1]s), or is another user's and hidden, or never was", name)
	} else if err != nil {
		return explained{}, errors.New(oneLine(err.Error()))
	}
	answer := explained{Job: name.String(), SlurmState: found.State, Notes: []string{}}
	if found.Waiting() {
		answer.SlurmReason = found.Reason
	} else if answer.Explanation = fromState(found); answer.Standing != policy.StandingBooting {
		return answer, nil
	}

	report, silence := daemon.report(ctx, p.Daemon.Listen)
	if errors.As(silence, new(usageError)) {
		return explained{}, silence
	}
	question := policy.Question{Job: found.ID, Ahead: found.Ahead}
	if report != nil && !report.Cycle.LastSuccess.IsZero() {
		question.Daemon = &report.Plan
	}
	snapshot, partial, err := client.ReadVisible(ctx)
	switch {
	case errors.Is(err, slurm.ErrHidden):
		if found.Waiting() {
			answer.Explanation = policy.Explanation{Standing: policy.StandingUnknown,
				Why: "is pending, and Slurm hides the nodes or partitions from you that would tell why", Remedy: "scalerd status shows what holds each group back."}
		}
		return answer, nil
	case err != nil:
		return explained{}, errors.New(oneLine(err.Error()))
	}
	question.Partial = partial
	if explanation, ok := control.Explain(p, snapshot, control.NewFileStore(p.Daemon.StateDir), time.Now(), question); ok {
		answer.Explanation = explanation
	} else {
		answer.Explanation = policy.Explanation{Standing: policy.StandingUnknown,
			Why: "has just ended, or asks for something that scalerd can't read", Remedy: "In the second case it gets no new node; tell an administrator."}
	}
	if answer.NeedsScalerd() {
		answer.Notes = append(answer.Notes, doubts(report, silence)...)
	}
	if partial && (answer.NeedsScalerd() || answer.Standing == policy.StandingStarting) {
		answer.Notes = append(answer.Notes, "Slurm hides other users' jobs or reservations from you, and they may come first")
	}
	return answer, nil
}

// fromState explains a job that is not queued, from its state alone.
func fromState(found slurm.Found) policy.Explanation {
	switch found.State {
	case "CONFIGURING":
		return policy.Explanation{Standing: policy.StandingBooting, Why: "has been given " + found.Nodes + ", and waits for the boot"}
	case "RUNNING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING":
		return policy.Explanation{Standing: policy.StandingRunning, Why: fmt.Sprintf("is %s on %s", strings.ToLower(found.State), found.Nodes)}
	}
	return policy.Explanation{Standing: policy.StandingEnded, Why: "waits for no node: it is " + found.State}
}

// doubts are the reasons why the daemon might not do what the answer expects of it.
func doubts(report *control.Report, silence error) (notes []string) {
	switch {
	case errors.Is(silence, errNoDaemon):
		return []string{silence.Error() + ". Unless it runs elsewhere, no fence opens and no ceiling rises until an administrator starts it"}
	case silence != nil:
		return []string{"this is without the daemon's report, because " + silence.Error()}
	case report.DryRun:
		notes = append(notes, "the daemon is on a dry run, and changes nothing")
	case report.Cycle.Error != "":
		notes = append(notes, "the daemon's cycles are failing, and nothing changes until they succeed: "+report.Cycle.Error)
	}
	if slices.ContainsFunc(report.Notices, func(n policy.Notice) bool { return n.Topic == policy.TopicActionFailed }) {
		notes = append(notes, "Slurm refuses some of the daemon's commands; see scalerd status")
	}
	return notes
}

// printable makes text of whatever came from Slurm, the state or the daemon.
func (e explained) printable() explained {
	for _, text := range []*string{&e.SlurmState, &e.SlurmReason, &e.Cause, &e.Why, &e.Remedy} {
		*text = oneLine(*text)
	}
	for i, note := range e.Notes {
		e.Notes[i] = oneLine(note)
	}
	return e
}

func (e explained) print(w io.Writer) error {
	lines := []string{strings.TrimSpace(fmt.Sprintf("Job %s %s. %s", e.Job, strings.TrimSuffix(e.Why, "."), e.Remedy))}
	if e.SlurmReason != "" && e.SlurmReason != "None" {
		lines = append(lines, "Slurm says: "+e.SlurmReason)
	}
	for _, note := range e.Notes {
		lines = append(lines, "Note: "+note+".")
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
