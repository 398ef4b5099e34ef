package metrics

import (
	"scalerd/internal/control"
	"scalerd/internal/policy"
)

// budgetGauge has no series before the first plan, when a 0 would pass for a fact.
func budgetGauge(name, help string, read func(*policy.BudgetPlan, emit)) family {
	return gauge(name, help, nil, func(r *control.Report, emit emit) {
		if !r.Cycle.LastSuccess.IsZero() {
			read(&r.Budget, emit)
		}
	})
}

func spendFamilies() []family {
	return []family{
		budgetGauge("spend_per_hour", "Estimated cost of an hour of the nodes that are powered now.",
			func(b *policy.BudgetPlan, emit emit) { emit(b.Rate) }),
		budgetGauge("spend_this_month", "Estimated spend since the month began, in UTC.",
			func(b *policy.BudgetPlan, emit emit) { emit(b.Month) }),
		budgetGauge("vcpus", "vCPUs of the nodes that are powered now; absent without max_vcpus.",
			func(b *policy.BudgetPlan, emit emit) { emit.when(b.MaxVCPUs > 0, float64(b.VCPUs)) }),
		budgetGauge("budget_per_hour", "The budget's per_hour; absent without one.",
			func(b *policy.BudgetPlan, emit emit) { emit.ifSet(b.PerHour) }),
		budgetGauge("budget_per_month", "The budget's per_month; absent without one.",
			func(b *policy.BudgetPlan, emit emit) { emit.ifSet(b.PerMonth) }),
		budgetGauge("budget_max_vcpus", "The budget's max_vcpus; absent without one.",
			func(b *policy.BudgetPlan, emit emit) { emit.ifSet(float64(b.MaxVCPUs)) }),
		budgetGauge("budget_exhausted", "1 while the month's spend has reached per_month.",
			func(b *policy.BudgetPlan, emit emit) { emit(oneIf(b.Exhausted)) }),
		groupGauge("node_price_per_hour", "What a node costs for an hour; absent if unknown.", nil,
			func(g *policy.GroupPlan, emit emit) {
				if g.Price != nil {
					emit(*g.Price)
				}
			}),
		groupGauge("spend_per_hour", "Estimated cost of an hour of the group's powered nodes; absent without a price.", nil,
			func(g *policy.GroupPlan, emit emit) { emit.when(g.Priced(), g.Rate) }),
	}
}
