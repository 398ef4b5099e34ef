package learn

import "math"

const (
	day = 86400.0
	// trifle keeps the ratios of small sums from swinging: a node-hour.
	trifle = 3600.0
)

// account holds the spend on idle and booting nodes to its allowance, by moving
// the price that the learner will pay to shorten a wait. Sums are in node-seconds.
type account struct {
	// Balance is the allowance that is yet to be spent.
	Balance float64 `json:"balance"`

	// The rest fade over memoryDays. Watched is the time that they cover.
	Watched float64 `json:"watched"`
	Spent   float64 `json:"spent"`
	Shadow  float64 `json:"shadow"`
	Waits   float64 `json:"waits"`
	// Paid is the logarithm of the price, summed over the shadow's spend.
	Paid float64 `json:"paid"`
}

// entry is what happened between two readings.
type entry struct {
	elapsed, spent, shadow float64
	waits                  float64 // seconds that the new jobs would wait, if each waited for a boot
	logPrice               float64
	held                   bool // the learner couldn't have the spares that it wanted
}

func (a *account) settle(e entry, overhead float64) {
	balance := a.Balance + overhead*e.shadow - e.spent
	if e.held {
		// What is left over says nothing about the price, and isn't saved up.
		balance = min(balance, max(a.Balance, 0))
	} else {
		kept := 1 / (1 + e.elapsed/(memoryDays*day))
		a.Watched = a.Watched*kept + e.elapsed
		a.Spent = a.Spent*kept + e.spent
		a.Shadow = a.Shadow*kept + e.shadow
		a.Waits = a.Waits*kept + e.waits
		a.Paid = a.Paid*kept + e.logPrice*e.shadow
	}
	limit := mostCredit * (overhead*a.Shadow/max(a.Watched, day)*day + trifle)
	a.Balance = max(min(balance, limit), -limit)
}

// lead is the balance as a part of the allowance that the account remembers.
func (a *account) lead(overhead float64) float64 { return a.Balance / (overhead*a.Shadow + trifle) }

// logPrice is the logarithm of the node-seconds that are worth paying to save a
// job one second. It is the price that would have met the allowance so far, or
// at first a guess from the allowance for each job, and leans toward evening
// the balance.
func (a *account) logPrice(overhead float64) float64 {
	guess := math.Log(firstPrice) + firstSlope*math.Log((a.Shadow+trifle)/(a.Waits+trifle)) + stiffness*math.Log(overhead)
	even := (a.Paid+guess)/(a.Shadow+1) + stiffness*math.Log((overhead*a.Shadow+trifle)/(a.Spent+trifle))
	trust := a.Watched / (a.Watched + trustDays*day)
	lead := a.lead(overhead)
	debt := min(lead+easyDebt, 0)
	lean := max(min(leadGain*lead+debtGain*debt, mostLean), -2*mostLean)
	return max(min(guess+trust*(even-guess)+lean, mostLogPrice), leastLogPrice)
}
