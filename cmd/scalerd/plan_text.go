package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/policy"
	"scalerd/internal/redact"
)

// printPlan writes the table of groups, then each section that has something to say.
func printPlan(w io.Writer, plan *policy.Plan) error {
	table := newTable(w)
	printGroups(table, plan)
	var actions []row
	for _, a := range plan.Actions {
		actions = append(actions, row{a.Group, describeAction(a), a.Reason})
	}
	if len(actions) == 0 {
		fmt.Fprintln(table, "\nNo action to take.")
	}
	printSection(table, "Actions (not carried out)", actions)
	printConditions(table, plan)
	return table.Flush()
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func printGroups(table io.Writer, plan *policy.Plan) {
	fmt.Fprintln(table, "GROUP\tMODE\tMIN-MAX\tBUSY\tIDLE\tBOOTING\tFENCED\tNEEDED\tFLOOR\tCEILING\tSPEND/H\tLIMITED BY")
	for _, g := range plan.Groups {
		spend := "?"
		if g.Priced() {
			spend = fmt.Sprintf("%.2f", g.Rate)
		}
		fmt.Fprintf(table, "%s\t%s\t%d-%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\t%s\n",
			oneLine(g.Name), oneLine(g.Mode), g.Min, g.Max, g.Busy, g.Idle, g.Booting, g.Fenced, g.Needed,
			movement(g.Known, g.Floor, g.WantFloor), movement(g.Known, g.Ceiling, g.WantCeiling), spend, oneLine(cmp.Or(g.LimitedBy, "-")))
	}
	if plan.Budget != (policy.BudgetPlan{}) {
		fmt.Fprintf(table, "\nSpend: %s.\n", describeSpend(plan.Budget))
	}
}

// printConditions writes what holds now, whatever is being done about it.
func printConditions(table io.Writer, plan *policy.Plan) {
	var updates, holds, details, unhelped, notices []row
	for _, g := range plan.Groups {
		if u := g.Update; u != nil {
			updates = append(updates, row{g.Name, describeUpdate(u.Update), u.Reason})
		}
		for _, h := range g.Holds {
			holds = append(holds, row{g.Name, string(h.Limit), h.Reason})
		}
		details = append(details, describeGroup(&g)...)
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
	printSection(table, "Updates in flight", updates)
	printSection(table, "Held back", holds)
	printSection(table, "Details", details)
	printSection(table, "Pending jobs that buy no node", unhelped)
	printSection(table, "Notices", notices)
}

type row struct{ subject, what, why string }

func printSection(table io.Writer, title string, rows []row) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(table, "\n%s:\n", title)
	for _, r := range rows {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", oneLine(r.subject), oneLine(r.what), oneLine(r.why))
	}
}

// oneLine keeps others' text from breaking a line-based format, or steering a terminal.
func oneLine[T ~string](text T) string {
	return redact.Printable(strings.Join(strings.Fields(string(text)), " "))
}

func describeSpend(b policy.BudgetPlan) string {
	against := func(used, limit float64) string {
		if limit == 0 {
			return fmt.Sprintf("%.2f", used)
		}
		return fmt.Sprintf("%.2f of %.2f", used, limit)
	}
	text := against(b.Rate, b.PerHour) + " an hour, " + against(b.Month, b.PerMonth) + " this month"
	if b.MaxVCPUs > 0 {
		text += fmt.Sprintf(", %d of %d vCPUs", b.VCPUs, b.MaxVCPUs)
	}
	return text
}

// describeGroup returns a row for each subject on which a group has something to say.
func describeGroup(g *policy.GroupPlan) []row {
	var rows []row
	add := func(applies bool, subject, format string, args ...any) {
		if !applies {
			return
		}
		text := fmt.Sprintf(format, args...)
		if last := len(rows) - 1; last >= 0 && rows[last].what == subject {
			rows[last].why += ", " + text
		} else {
			rows = append(rows, row{g.Name, subject, text})
		}
	}
	add(g.Pool != "", "policy", "pool %s", g.Pool)
	add(g.Window != "", "policy", "window %s", g.Window)
	add(g.WantSpares > 0, "nodes", "%d of %s", g.Spares, counted(g.WantSpares, "spare"))
	add(g.Stopping > 0, "nodes", "%d stopping", g.Stopping)
	add(g.Unavailable > 0, "nodes", "%d down or drained", g.Unavailable)
	add(g.Stuck > 0, "nodes", "%s", counted(g.Stuck, "stuck job"))
	add(g.Orphans > 0, "nodes", "%s", counted(g.Orphans, "orphan instance"))
	add(g.Health != "" && g.Health != policy.Healthy, "launches", "%s", g.Health)
	add(!g.BackoffUntil.IsZero(), "launches", "next try at %s", timeOfDay(g.BackoffUntil))
	add(g.LaunchFailures > 0, "launches", "%d failed", g.LaunchFailures)
	add(g.BootSeconds > 0, "launches", "a boot takes %.0fs", g.BootSeconds)
	add(g.PowerUp == policy.Ignored, "launches", "the cloud ignores power_up")
	if g.Price != nil {
		add(true, "price", "%.4g per node-hour", *g.Price)
	}
	add(g.Overhead > 0, "price", "idle and booting nodes cost %.2f times what a plain timeout's would", g.Overhead)
	add(g.SpotPercent > 0, "spot", "%.0f%% of On-Demand", g.SpotPercent)
	add(g.Strategy != "", "spot", "%s", g.Strategy)
	add(g.Interruptions > 0, "spot", "%s", counted(g.Interruptions, "recent interruption"))
	return rows
}

func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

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
	text := fmt.Sprintf("floor %s, ceiling %s", movement(true, u.From.Floor, u.To.Floor), movement(true, u.From.Ceiling, u.To.Ceiling))
	if u.Strategy != "" {
		text += ", strategy " + u.Strategy
	}
	return text
}

func describeAction(a policy.Action) string {
	switch {
	case a.Update != nil:
		return fmt.Sprintf("%s (%s)", a.Kind, describeUpdate(*a.Update))
	case len(a.Nodes) == 0 && a.Lease == nil:
		return string(a.Kind)
	case a.Lease != nil && len(a.Nodes) == 0:
		return fmt.Sprintf("%s (%s is lifted)", a.Kind, a.Lease.Name)
	case a.Lease != nil:
		return fmt.Sprintf("%s (%s holds %s)", a.Kind, a.Lease.Name, counted(len(a.Nodes), "node"))
	}
	return fmt.Sprintf("%s (%s)", a.Kind, counted(len(a.Nodes), "node"))
}
