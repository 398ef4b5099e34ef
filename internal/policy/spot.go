package policy

import (
	"fmt"
	"slices"
	"time"
)

const (
	// So many interruptions and back-offs in an hour make a group troubled, and
	// it stays so until it has had none for calmSpell.
	troubleInAnHour = 3
	calmSpell       = 2 * time.Hour

	safestStrategy = "capacity-optimized"
)

// SpotMemory is what the market has done to a group.
type SpotMemory struct {
	Bought      bool        `json:"bought,omitempty"`     // the group was on Spot when last read
	Percent     float64     `json:"percent,omitempty"`    // of the On-Demand price, as last known
	Trouble     []time.Time `json:"trouble,omitempty"`    // the last few
	Interrupted time.Time   `json:"interrupted,omitzero"` // the last interruption that was counted
	Troubled    bool        `json:"troubled,omitempty"`
}

func (s *SpotMemory) note(at time.Time) {
	s.Trouble = append(s.Trouble, at)
	slices.SortFunc(s.Trouble, time.Time.Compare)
	s.Trouble = s.Trouble[max(0, len(s.Trouble)-troubleInAnHour):]
}

// observeAdvice keeps the last known prices, and judges how Spot is faring.
func (g *GroupMemory) observeAdvice(cloud *Cloud, now time.Time) {
	advice, s := &cloud.Advice, &g.Spot
	if cloud.Err == nil && cloud.Spot != s.Bought {
		g.Price, s.Bought = 0, cloud.Spot // the price was for the other purchase option
	}
	if advice.Price > 0 {
		g.Price = advice.Price
	}
	if advice.VCPUs > 0 {
		g.VCPUs = advice.VCPUs
	}
	if advice.SpotPercent > 0 || cloud.Err == nil && !cloud.Spot {
		s.Percent = advice.SpotPercent
	}
	counted := s.Interrupted
	for _, at := range advice.Interruptions {
		if at.After(counted) {
			s.note(at)
		}
		if at.After(s.Interrupted) {
			s.Interrupted = at
		}
	}
	s.Trouble = slices.DeleteFunc(s.Trouble, func(at time.Time) bool { return now.Sub(at).Abs() >= calmSpell })
	s.Troubled = len(s.Trouble) > 0 && (s.Troubled || len(s.Trouble) == troubleInAnHour && now.Sub(s.Trouble[0]) < time.Hour)
}

func (g *group) tooDear() bool {
	return g.MaxSpotPricePercent > 0 && g.mem.Spot.Percent > g.MaxSpotPricePercent
}

// nextStrategy returns the Spot allocation strategy to change to, if any.
func (d *decision) nextStrategy(g *group) (strategy, reason string) {
	if len(g.SpotStrategies) == 0 || !g.cloud.Spot || !managed(g.Mode) || d.ceilingIsFixed(g) {
		return "", ""
	}
	strategy, reason = g.SpotStrategies[0], "it is first in spot_strategies"
	if g.mem.Spot.Troubled && slices.Contains(g.SpotStrategies, safestStrategy) {
		strategy, reason = safestStrategy, fmt.Sprintf("there were %d or more interruptions or failed launches in an hour", troubleInAnHour)
	}
	if strategy == g.cloud.Strategy {
		return "", ""
	}
	return strategy, fmt.Sprintf("strategy %s: %s", strategy, reason)
}
