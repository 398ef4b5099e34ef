package learn

// The constants that were set by replaying job logs. Every site has the same.

// Choosing spares.
const (
	// A wait counts for this much more with each node of the depth.
	widthBonus float32 = 0
	// The weight of a boot saved, in keeping a spare and in waking one.
	keepBoots float32 = 1
	wakeBoots float32 = 0
	// Spares that fill part of a depth earn this much of the rest's gain.
	partCredit float32 = 0
)

// The weight of each horizon's gain. Waking is the more cautious, because a boot
// is paid for whole and a kept node can be dropped at any time.
var (
	keepWeights = [numHorizons]float32{1, 1, 1, 1}
	wakeWeights = [numHorizons]float32{0.2, 0.2, 0.05, 0}
)

// Learning.
const (
	learningRate float32 = 0.0001
	siteRate     float32 = 1 // for the weights of one depth, times learningRate
	// Busy moments would drown out the quiet ones, where spares are in doubt.
	damping float32 = 0.3
	// No example counts as a miss by more than this many jobs.
	worstMiss float32 = 20
	deckSize  int     = 8192
	draws     int     = 1 // from the deck, for each example that joins it
)

// Holding the spend. Leads are in days' worth of the allowance.
const (
	firstPrice float64 = 50
	leadGain   float64 = 0.5 // of the price's logarithm, for each day of lead
	driftGain  float64 = 0.1 // the same, for each day that the lead lasts
	// Beyond this much debt, the price falls with the debt's square.
	easyDebt   float64 = 1
	debtGain   float64 = 0.3
	mostCredit float64 = 5
	memoryDays float64 = 14
	// A new account's day is this part of its age.
	youngDay float64 = 0.3
)
