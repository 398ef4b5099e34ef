package metrics

import (
	"scalerd/internal/control"
	"scalerd/internal/policy"
)

// groupGauge is a gauge whose first label is the group.
func groupGauge(name, help string, labels []string, read func(*policy.GroupPlan, emit)) family {
	return gauge("group_"+name, help, append([]string{"group"}, labels...), func(r *control.Report, emit emit) {
		for i := range r.Groups {
			g := &r.Groups[i]
			read(g, func(value float64, labelValues ...string) {
				emit(value, append([]string{g.Name}, labelValues...)...)
			})
		}
	})
}

func nodeCount(name, help string, count func(*policy.GroupPlan) int) family {
	return groupGauge(name+"_nodes", help, nil, func(g *policy.GroupPlan, emit emit) { emit(float64(count(g))) })
}

// cloudCount has no series while the cloud can't be read, since a 0 or an old
// value would pass for a fact.
func cloudCount(name, help string, count func(*policy.GroupPlan) int) family {
	return groupGauge(name+"_nodes", help, nil, func(g *policy.GroupPlan, emit emit) { emit.when(g.Known, float64(count(g))) })
}

func groupFamilies() []family {
	return []family{
		groupGauge("info", "Always 1; the labels describe the group.", []string{"provider", "mode", "pool"},
			func(g *policy.GroupPlan, emit emit) { emit(1, string(g.Provider), string(g.Mode), g.Pool) }),
		groupGauge("schedule_window_info", "Always 1; the label is the schedule's window in force.", []string{"window"},
			func(g *policy.GroupPlan, emit emit) { emit.when(g.Window != "", 1, g.Window) }),
		groupGauge("nodes", "Nodes in Slurm, each in one state.", []string{"state"}, readStates),
		nodeCount("needed", "Nodes that runnable pending jobs would take beyond those up or booting, before any limit.",
			func(g *policy.GroupPlan) int { return g.Needed }),
		nodeCount("fenced", "Nodes in one of scalerd's reservations.",
			func(g *policy.GroupPlan) int { return g.Fenced }),
		nodeCount("spare", "Nodes that are up or booting with no job.", func(g *policy.GroupPlan) int { return g.Spares }),
		nodeCount("wanted_spare", "Spares that scalerd boots nodes to have.", func(g *policy.GroupPlan) int { return g.WantSpares }),
		nodeCount("kept_spare", "Spares that are not powered down, however long they idle.", func(g *policy.GroupPlan) int { return g.KeepSpares }),
		groupGauge("overhead_ratio", "With learn, the recent spend on idle and booting nodes as a multiple of a plain timeout's; absent until known.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.ifSet(g.Overhead) }),
		nodeCount("min", "The policy's min.", func(g *policy.GroupPlan) int { return g.Min }),
		nodeCount("max", "The policy's max.", func(g *policy.GroupPlan) int { return g.Max }),
		cloudCount("floor", "The minimum that the cloud holds now.",
			func(g *policy.GroupPlan) int { return g.Floor }),
		cloudCount("ceiling", "The maximum that the cloud holds now.",
			func(g *policy.GroupPlan) int { return g.Ceiling }),
		cloudCount("wanted_floor", "The floor that scalerd is moving to.",
			func(g *policy.GroupPlan) int { return g.WantFloor }),
		cloudCount("wanted_ceiling", "The ceiling that scalerd is moving to.",
			func(g *policy.GroupPlan) int { return g.WantCeiling }),
		groupGauge("cloud_readable", "1 if the group's floor and ceiling are known.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(oneIf(g.Known)) }),
		groupGauge("limited", "1 for the limit that keeps the group from the nodes it needs; absent if none does.", []string{"limit"},
			func(g *policy.GroupPlan, emit emit) { emit.when(g.LimitedBy != "", 1, string(g.LimitedBy)) }),
		groupGauge("update_in_flight", "1 while an update that scalerd began has not ended.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(oneIf(g.Update != nil)) }),
		groupGauge("update_start_timestamp_seconds", "When the update in flight began; absent without one.", nil,
			func(g *policy.GroupPlan, emit emit) {
				if g.Update != nil {
					emit(timestamp(g.Update.Began))
				}
			}),
	}
}

func readStates(g *policy.GroupPlan, emit emit) {
	emit(float64(g.Busy), "busy")
	emit(float64(g.Idle), "idle")
	emit(float64(g.Booting), "booting")
	emit(float64(g.Stopping), "stopping")
	emit(float64(g.Off), "off")
	emit(float64(g.Unavailable), "unavailable")
}
