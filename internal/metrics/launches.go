package metrics

import "scalerd/internal/policy"

func launchFamilies() []family {
	return []family{
		groupGauge("health", "1 for the state that says whether the group takes new launches, and 0 for the others.", []string{"state"},
			func(g *policy.GroupPlan, emit emit) {
				for _, state := range []policy.Health{policy.Healthy, policy.BackingOff, policy.Probing, policy.Tripped, policy.Pricey} {
					emit(oneIf(g.Health == state), string(state))
				}
			}),
		groupGauge("backoff_end_timestamp_seconds", "When a launch will next be tried; absent without a back-off.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.ifSet(timestamp(g.BackoffUntil)) }),
		groupGauge("launch_failures_total", "Launches that failed or were overdue, since the state began.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(float64(g.LaunchFailures)) }).counting(),
		groupGauge("boot_duration_seconds", "How long a node takes to boot; absent until one is timed.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.ifSet(g.BootSeconds) }),
		groupGauge("power_up_launches", "1 if the cloud launches a node that is powered up with no job, 0 if not; absent until tried.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.when(g.PowerUp != "", oneIf(g.PowerUp == policy.Launched)) }),
		groupGauge("stuck_jobs", "Runnable jobs that have waited for a new node for longer than stuck_after.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(float64(g.Stuck)) }),
		groupGauge("orphan_instances", "Instances that run with no Slurm node up or booting on them.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(float64(g.Orphans)) }),
		groupGauge("spot", "1 if the group runs on Spot.", nil,
			func(g *policy.GroupPlan, emit emit) { emit(oneIf(g.Spot)) }),
		groupGauge("spot_price_ratio", "The Spot price as a share of On-Demand; absent if unknown.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.ifSet(g.SpotPercent / 100) }),
		groupGauge("spot_strategy_info", "Always 1; the label is the Spot allocation strategy in force.", []string{"strategy"},
			func(g *policy.GroupPlan, emit emit) { emit.when(g.Strategy != "", 1, g.Strategy) }),
		groupGauge("spot_interruptions", "Spot interruptions that the cloud still lists, which is for about an hour.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.when(g.Spot, float64(g.Interruptions)) }),
	}
}
