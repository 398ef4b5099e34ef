package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"scalerd/internal/hostlist"
)

// pools reads the pools, and returns with them each pooled group's pool.
func (r *reader) pools(tables, groups []*entry) ([]Pool, map[string]*entry) {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.name
	}
	var pools []Pool
	poolOf := map[string]*entry{}
	for _, table := range tables {
		pool := read(r, table, poolSection, poolKeys)
		pool.Name = table.name
		fill(r, new(Group), table, pooledKeys)
		list := table.get("groups")
		if len(pool.Groups) == 0 && r.sound(list) {
			r.report(cmp.Or(list, table), `the pool has no groups; list them in order of preference, like groups = ["spot", "od"]`)
		}
		for i, name := range pool.Groups {
			switch group := findFold(groups, name); {
			case len(groups) == 0 || r.unlisted:
			case group == nil:
				r.report(list, "no group is named %s; %s", show(name), suggest(name, names))
			case poolOf[group.name] != nil:
				r.report(list, "%s is already in %s; list a group once, in one pool", show(name), poolOf[group.name].path)
			default:
				pool.Groups[i], poolOf[group.name] = group.name, table
			}
		}
		pools = append(pools, pool)
	}
	return pools, poolOf
}

// groups reads each group over its pool's values, and those over [defaults].
func (r *reader) groups(tables []*entry, poolOf map[string]*entry, defaults *entry) []Group {
	base := read(r, defaults, groupSection, groupKeys)
	base.Schedules = r.schedules(defaults.get("schedule"))
	groups := make([]Group, len(tables))
	for i, table := range tables {
		g := base
		g.Name = table.name
		r.table(table, groupSection)
		fill(r, &g, poolOf[g.Name], pooledKeys)
		fill(r, &g, table, groupKeys)
		from := origin{table, defaults}
		r.fitProvider(&g, from)
		if table.get("schedule") != nil {
			g.Schedules = r.schedules(table.get("schedule"))
		}
		if from.get("base_max") == nil {
			g.BaseMax = g.Max
		}
		if r.checkBoundaries(&g, from) {
			for w := range g.Schedules {
				r.checkWindow(&g, &g.Schedules[w], from.get("schedule").items[w])
			}
		}
		groups[i] = g
	}
	return groups
}

// origin finds the line that gave a group one of its values.
type origin struct{ own, defaults *entry }

func originOf(g *Group, root *entry) origin {
	return origin{root.get("group").get(g.Name), root.get("defaults")}
}

func (o origin) get(name string) *entry { return cmp.Or(o.own.get(name), o.defaults.get(name)) }

// checkBoundaries reports whether the group has boundaries to hold windows to.
func (r *reader) checkBoundaries(g *Group, from origin) bool {
	if from.get("max") == nil {
		r.report(from.own, "max is missing; add the most nodes that the group may have, like max = 16")
		return false
	}
	if !r.sound(from.get("max"), from.get("min")) {
		return false
	}
	if g.Min > g.Max {
		r.report(from.get("min"), "%d is above group %s's max of %d; lower min, or raise max", g.Min, g.Name, g.Max)
		return false
	}
	r.checkServiceLimit(g, from.get("max"))
	if g.Warm > g.Max {
		r.report(from.get("warm"), "%d is above group %s's max of %d; lower warm, or raise max", g.Warm, g.Name, g.Max)
	}
	if ceiling := cmp.Or(from.get("base_max"), from.get("max")); r.sound(ceiling, from.get("provider")) {
		r.checkCeiling(g, g.BaseMax, ceiling)
	}
	return true
}

func (r *reader) checkCeiling(g *Group, ceiling int, at *entry) {
	if r.checkInside(g, ceiling, at) && ceiling == 0 && g.Provider != ProviderSlurm {
		r.report(at, `group %s's %s ceiling can't be 0; write at least 1, or mode = "off" to leave the group alone`, g.Name, strings.ToUpper(string(g.Provider)))
	}
}

func (r *reader) checkInside(g *Group, nodes int, at *entry) bool {
	inside := g.Min <= nodes && nodes <= g.Max
	if !inside {
		r.report(at, "%d is outside group %s's boundaries; write from %d (its min) to %d (its max), or move those", nodes, g.Name, g.Min, g.Max)
	}
	return inside
}

func (r *reader) schedules(list *entry) []Schedule {
	if list == nil || !r.sound(list) {
		return nil
	}
	if none, ok := list.value.([]any); ok && len(none) == 0 {
		return nil
	}
	if len(list.items) == 0 || slices.ContainsFunc(list.items, func(e *entry) bool { return e.byName == nil }) {
		r.report(list, "a schedule is a list of windows; start each with the header [[%s]], in double brackets", list.path)
		return nil
	}
	if len(list.items) > maxGroupWindows {
		r.report(list, "%d windows are more than the limit of %d; list several days or dates in one window", len(list.items), maxGroupWindows)
		return nil
	}
	windows := make([]Schedule, len(list.items))
	for i, table := range list.items {
		before := len(r.problems)
		w := read(r, table, scheduleSection, scheduleKeys)
		w.Label = w.describe()
		switch {
		case len(r.problems) > before:
		case w.From == endOfDay:
			r.report(table.get("from"), `a window can't start at 24:00; write "00:00" and the next day`)
		case w.From == w.To:
			r.report(cmp.Or(table.get("to"), table), "the window starts and ends at %s; change one, or remove both from and to for the whole day", w.From)
		case !w.everOpens():
			r.report(table.get("dates"), "none of the dates falls on %s; change the dates, or remove days", w.Days)
		case w.Min == nil && w.Max == nil && w.Warm == nil && w.IdleAfter == 0 && w.Mode == "":
			r.report(table, "the window changes nothing; give it min, max, warm, idle_after or mode")
		}
		windows[i] = w
	}
	return windows
}

func (r *reader) checkWindow(g *Group, w *Schedule, table *entry) {
	most := g.Max
	if w.Max != nil {
		r.checkCeiling(g, *w.Max, table.get("max"))
		most = min(most, *w.Max)
	}
	if w.Min != nil && r.checkInside(g, *w.Min, table.get("min")) && *w.Min > most {
		r.report(table.get("min"), "%d is above the window's max of %d; lower min, or raise max", *w.Min, most)
	}
	if w.Warm != nil && *w.Warm > most {
		r.report(table.get("warm"), "%d is above group %s's max of %d in this window; lower warm, or raise max", *w.Warm, g.Name, most)
	}
}

func (r *reader) checkWindowCount(groups []Group, root *entry) bool {
	windows := 0
	for i := range groups {
		windows += len(groups[i].Schedules)
	}
	if windows > maxWindows {
		r.report(root, "the groups have %d windows in all, more than the limit of %d; list several days or dates in one window", windows, maxWindows)
	}
	return windows <= maxWindows
}

var numberedNode = regexp.MustCompile(`^(.+)-[1-9]\d*$`)

// checkNodes refuses a node that two groups claim, whether by a hostlist or by
// the default of <name>-<n>.
func (r *reader) checkNodes(groups []Group, root *entry) {
	byDefault := map[string]bool{}
	for i := range groups {
		byDefault[groups[i].Name] = originOf(&groups[i], root).get("nodes") == nil
	}
	owners, listed := map[string]string{}, 0
	for i := range groups {
		g, at := &groups[i], originOf(&groups[i], root).get("nodes")
		if at == nil || !r.sound(at) {
			continue
		}
		nodes, err := hostlist.Expand(g.Nodes)
		if listed += len(nodes); listed > hostlist.Limit {
			r.report(at, "the groups list more than the limit of %d nodes; shorten the lists", hostlist.Limit)
			return
		}
		if err != nil {
			r.report(at, `%s; write a Slurm hostlist like "cpu-[1-64]"`, clip(err.Error()))
		} else if len(nodes) == 0 {
			r.report(at, `no node is named; write a Slurm hostlist like "cpu-[1-64]", or remove the key`)
		}
		for _, node := range nodes {
			owner := owners[node]
			if m := numberedNode.FindStringSubmatch(node); m != nil && byDefault[m[1]] {
				owner = m[1]
			}
			if owner != "" && owner != g.Name {
				r.report(at, "node %s is in both %s and %s; give each group its own nodes", show(node), owner, g.Name)
				break
			}
			owners[node] = g.Name
		}
	}
}
