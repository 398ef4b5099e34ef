package policy

import (
	"maps"
	"slices"
	"time"

	"scalerd/internal/config"
)

// keptMonths outlast a clock that jumps to another month and back.
const keptMonths = 24

// Spend is the estimate of what the groups' nodes have cost.
type Spend struct {
	Months map[int]float64 `json:"months,omitempty"` // by YYYYMM, in UTC
	Rate   float64         `json:"rate,omitempty"`   // per hour, since At
	At     time.Time       `json:"at,omitzero"`
}

func monthOf(t time.Time) int {
	year, month, _ := t.UTC().Date()
	return 100*year + int(month)
}

// accrue charges the time since the last cycle, however long, at the last rate.
func (s *Spend) accrue(now time.Time) {
	from := s.At
	if s.At = now; s.Rate == 0 || !now.After(from) {
		return
	}
	if s.Months == nil {
		s.Months = map[int]float64{}
	}
	if monthOf(from) != monthOf(now) {
		year, month, _ := now.UTC().Date()
		from = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	}
	s.Months[monthOf(now)] += s.Rate * now.Sub(from).Hours()
	if len(s.Months) > keptMonths {
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Months)), func(month int) bool { return month == monthOf(now) })
		delete(s.Months, others[0])
	}
}

// price is a group's price per node-hour: the file's, or the last that its cloud gave.
func (m *Memory) price(g *config.Group) (price float64, known bool) {
	if g.Price != nil {
		return *g.Price, true
	}
	price = m.group(g.Name).Price
	return price, price > 0
}

// charge is the price, or for want of one the dearest of any group: no node is free.
func (m *Memory) charge(in Input, g *config.Group) float64 {
	price, known := m.price(g)
	if !known && in.Policy.Budget.PerHour+in.Policy.Budget.PerMonth > 0 {
		for _, other := range in.Groups {
			theirs, _ := m.price(other.Config)
			price = max(price, theirs)
		}
	}
	return price
}

func (m *Memory) observeSpend(in Input) {
	m.Spend.accrue(in.Now)
	m.Spend.Rate = 0
	for _, facts := range in.Groups {
		if price := m.charge(in, facts.Config); price > 0 {
			m.Spend.Rate += price * float64(facts.Nodes.Minus(in.Slurm.States.Off, in.Slurm.States.Future).Len())
		}
	}
}

// vcpus is the size of one of the group's nodes. Slurm may show only its cores.
func (d *decision) vcpus(g *group) int {
	most := g.mem.VCPUs
	for node := range g.members.All() {
		most = max(most, d.Slurm.Nodes[node].Shape.CPUs)
	}
	return most
}
