package policy

import (
	"fmt"
	"slices"

	"scalerd/internal/config"
)

// byService yields the groups of each cloud service, in the file's order.
func (d *decision) byService(yield func(*Service, []*group) bool) {
	var done []*Service
	for _, first := range d.groups {
		if first.cloud == nil || slices.Contains(done, first.cloud.Service) {
			continue
		}
		service := first.cloud.Service
		done = append(done, service)
		groups := slices.DeleteFunc(slices.Clone(d.groups), func(g *group) bool {
			return g.cloud == nil || g.cloud.Service != service
		})
		if !yield(service, groups) {
			return
		}
	}
}

// shareClusterLimits keeps the ceilings of a service's groups within its node
// limit. What is unclaimed goes to base_max first and then to pressure, by share.
func (d *decision) shareClusterLimits() {
	for service, groups := range d.byService {
		if service.NodeLimit > 0 && d.divide(service, groups) {
			for _, g := range groups {
				d.giveBack(g)
			}
		}
	}
}

// divide reports whether some group got less than it wanted.
func (d *decision) divide(service *Service, groups []*group) (short bool) {
	free, wanted := service.NodeLimit-service.Unnamed, 0
	var growing []*group
	for _, g := range groups {
		free -= g.reach()
		if managed(g.Mode) && g.want.Ceiling > g.reach() {
			growing = append(growing, g)
			wanted += g.want.Ceiling - g.reach()
		}
	}
	if wanted <= max(free, 0) {
		return false
	}
	granted := make([]int, len(growing))
	for i, g := range growing {
		granted[i] = g.reach()
	}
	claim := func(i int) float64 { return float64(granted[i]+1-growing[i].BaseMax) / growing[i].Share }
	for ; free > 0; free-- {
		next := -1
		for i, g := range growing {
			if granted[i] < g.want.Ceiling && (next < 0 || claim(i) < claim(next)) {
				next = i
			}
		}
		granted[next]++
	}
	for i, g := range growing {
		if granted[i] < g.want.Ceiling {
			g.hold(LimitCluster, "the ceilings of all groups may add up to %d, which leaves %d for this one", service.NodeLimit, granted[i])
			g.want.Ceiling = granted[i]
			g.want.Floor = min(g.want.Floor, granted[i])
		}
	}
	return true
}

// giveBack returns an empty group to base_max without waiting for shrink_after.
func (d *decision) giveBack(g *group) {
	if g.Mode == config.ModeOn && g.want.Ceiling > g.BaseMax && d.unused(g) && !d.ceilingIsFixed(g) {
		g.want.Ceiling = g.BaseMax
		g.ceilingReason = fmt.Sprintf("another group needs its part of the cluster's node limit, and base_max is %d", g.BaseMax)
	}
}

// clusterAllows is the highest that the service's node limit could let a group's
// ceiling be, if every empty group gave back what it could.
func (d *decision) clusterAllows(g *group) int {
	service := g.cloud.Service
	if service.NodeLimit == 0 {
		return g.Max
	}
	left := service.NodeLimit - service.Unnamed
	for _, other := range d.groups {
		switch {
		case other == g || other.cloud == nil || other.cloud.Service != service:
		case other.busy.Empty():
			left -= min(other.reach(), other.BaseMax)
		default:
			left -= other.reach()
		}
	}
	return max(left, g.reach())
}
