package learn

// These constants were set by replaying job logs, and are the same at every site.

// Choosing spares.
const (
	// A boot that a kept spare saves is worth one boot, and more as the price
	// allows, up to mostBootWorth. That favours the wide jobs, which save most.
	bootWorthPerPrice float32 = 0.25
	mostBootWorth     float32 = 2.5
)

// The weight of each horizon's gain. Waking is the more cautious, because a boot
// is paid for whole and a kept node can be dropped at any time. A distant job
// counts for little, since there is still time to boot for it.
var (
	keepWeights = [numHorizons]float32{0.9, 0.9, 0.4, 0}
	wakeWeights = [numHorizons]float32{0.3, 0.33, 0.015, 0}
)

// Learning.
const (
	learningRate float32 = 0.0001
	siteRate     float32 = 5 // for the weights of one depth, times learningRate
	// Without damping, busy moments drown out the quiet ones, where spares are in doubt.
	damping float32 = 0.3
	// No example counts as a miss by more than this many jobs.
	worstMiss float32 = 10

	// After so many steps, the network moves this share of the way to its pupil.
	blendEvery int     = 128
	blendShare float32 = 0.02

	// Neighbouring lessons are much alike, so only this share joins the deck.
	dealShare float32 = 0.33
	leastDeck int     = 1024 // examples before any is drawn
	deckSize  int     = 12288
	draws     int     = 2 // for each example that joins
)

// Holding the spend.
const (
	// The first guess at the price is firstPrice where the timeout spends one boot
	// for each job, and grows with this power of that spend.
	firstPrice float64 = 10
	firstSlope float64 = 0.8
	trustDays  float64 = 1 // after which experience weighs as much as the guess
	// The price goes with about this power of the spend.
	stiffness float64 = 2.5

	// The price's logarithm leans by leadGain times the lead, and by debtGain
	// times any debt beyond easyDebt.
	leadGain float64 = 4
	easyDebt float64 = 0.03
	debtGain float64 = 4
	mostLean float64 = 1
	// Below the least price, waits grow and nothing more is saved.
	leastLogPrice float64 = 0.7
	mostLogPrice  float64 = 10

	mostCredit float64 = 5 // days' allowance, and the same of debt
	memoryDays float64 = 14
)
