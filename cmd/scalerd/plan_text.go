package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

// printPlan writes the table of groups, then each section that has something to say.
func printPlan(w io.Writer, plan *policy.Plan) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tMODE\tMIN-MAX\tBUSY\tIDLE\tBOOTING\tFENCED\tNEEDED\tFLOOR\tCEILING\tLIMITED BY")
	for _, g := range plan.Groups {
		fmt.Fprintf(table, "%s\t%s\t%d-%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\n",
			g.Name, g.Mode, g.Min, g.Max, g.Busy, g.Idle, g.Booting, g.Fenced, g.Needed,
			movement(g.Known, g.Floor, g.WantFloor), movement(g.Known, g.Ceiling, g.WantCeiling), cmp.Or(g.LimitedBy, "-"))
	}

	var actions, updates, holds, unhelped, notices []row
	for _, a := range plan.Actions {
		actions = append(actions, row{a.Group, describeAction(a), a.Reason})
	}
	for _, g := range plan.Groups {
		if u := g.Update; u != nil {
			updates = append(updates, row{g.Name, describeUpdate(u.Update), u.Reason})
		}
		for _, h := range g.Holds {
			holds = append(holds, row{g.Name, string(h.Limit), h.Reason})
		}
	}
	for _, u := range plan.Unhelped {
		unhelped = append(unhelped, row{counted(u.Jobs, "job"), string(u.Cause), u.Reason})
	}
	if plan.Unreadable > 0 {
		unhelped = append(unhelped, row{counted(plan.Unreadable, "job"), "unreadable", "skipped: Slurm's row made no sense"})
	}
	for _, n := range plan.Notices {
		notices = append(notices, row{cmp.Or(n.Group, "cluster"), string(n.Topic), n.Text})
	}

	if len(actions) == 0 {
		fmt.Fprintln(table, "\nNo action to take.")
	}
	printSection(table, "Actions (not carried out)", actions)
	printSection(table, "Updates in flight", updates)
	printSection(table, "Held back", holds)
	printSection(table, "Pending jobs that buy no node", unhelped)
	printSection(table, "Notices", notices)
	return table.Flush()
}

type row struct{ subject, what, why string }

func printSection(table io.Writer, title string, rows []row) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(table, "\n%s:\n", title)
	for _, r := range rows {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", r.subject, r.what, oneLine(r.why))
	}
}

// oneLine keeps another program's message from breaking a line-based format.
func oneLine(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

func movement(known bool, from, to int) string {
	switch {
	case !known:
		return "?"
	case from == to:
		return strconv.Itoa(from)
	}
	return fmt.Sprintf("%d -> %d", from, to)
}

func describeUpdate(u fleet.Update) string {
	return fmt.Sprintf("floor %s, ceiling %s", movement(true, u.From.Floor, u.To.Floor), movement(true, u.From.Ceiling, u.To.Ceiling))
}

func describeAction(a policy.Action) string {
	switch {
	case a.Update != nil:
		return fmt.Sprintf("%s (%s)", a.Kind, describeUpdate(*a.Update))
	case a.Lease != nil && len(a.Nodes) == 0:
		return fmt.Sprintf("%s (%s is lifted)", a.Kind, a.Lease.Name)
	case a.Lease != nil:
		return fmt.Sprintf("%s (%s holds %s)", a.Kind, a.Lease.Name, counted(len(a.Nodes), "node"))
	}
	return fmt.Sprintf("%s (%s)", a.Kind, counted(len(a.Nodes), "node"))
}
