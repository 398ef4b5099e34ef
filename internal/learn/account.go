package learn

import "math"

const day = 86400.0

// account holds the spend on idle and booting nodes to its allowance, by moving
// the price that the learner will pay to shorten a wait. Sums are in node-seconds.
type account struct {
	// Balance is the allowance that is yet to be spent.
	Balance float64 `json:"balance"`
	// Drift is the logarithm of the price at which the balance would stand still.
	Drift float64 `json:"drift"`
	// These fade over the account's memory. Watched is the time that they cover.
	Spent   float64 `json:"spent"`
	Shadow  float64 `json:"shadow"`
	Watched float64 `json:"watched"`
}

// settle enters what was spent, and what a plain timeout would have. While held,
// the learner can't have the spares that it wants, and saves nothing up.
func (a *account) settle(elapsed, spent, shadow, overhead float64, held bool) {
	kept := 1 / (1 + elapsed/(memoryDays*day))
	a.Spent = a.Spent*kept + spent
	a.Shadow = a.Shadow*kept + shadow
	a.Watched = a.Watched*kept + elapsed
	gain := overhead*shadow - spent
	if held && a.Balance >= 0 {
		gain = min(gain, 0)
	}
	daily := a.daily(overhead)
	a.Balance = min(a.Balance+gain, mostCredit*daily)
	if lead := a.lead(overhead); !held || lead < 0 {
		a.Drift += driftGain * lead * elapsed / min(a.Watched*youngDay+3600, day)
		a.Drift = min(max(a.Drift, -7), 6)
	}
}

func (a *account) daily(overhead float64) float64 {
	return overhead * a.Shadow / max(a.Watched, 1) * day
}

// lead is the balance in days' worth of the allowance. A young account has
// shorter days, so that it finds the site's price soon.
func (a *account) lead(overhead float64) float64 {
	unit := a.daily(overhead)*min(a.Watched*youngDay/day, 1) + 3600
	return max(a.Balance/unit, -20)
}

// price is the node-seconds that are worth paying to save a job one second.
func (a *account) price(overhead float64) float64 {
	lead := a.lead(overhead)
	debt := min(lead+easyDebt, 0)
	return firstPrice * overhead * overhead * math.Exp(min(a.Drift+leadGain*lead-debtGain*debt*debt, 8))
}
