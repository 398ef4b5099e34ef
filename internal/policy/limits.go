package policy

import (
	"errors"
	"fmt"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// wishLimits sets the floor and ceiling that the group should have, inside its
// boundaries.
func (d *decision) wishLimits(g *group) {
	if g.leaving() {
		if g.known() && !d.respectsManual(g) {
			g.want.Floor, g.floorReason = min(g.limits.Floor, g.Min), "scalerd is giving the group back"
		}
		return
	}
	if g.Mode != config.ModeOff {
		d.wishFloor(g)
		d.wishGrowth(g)
		d.wishReturn(g)
	}
	d.yieldToOthers(g)
	if g.Mode == config.ModeGrowOnly {
		g.want = fleet.Limits{Floor: max(g.want.Floor, g.limits.Floor), Ceiling: max(g.want.Ceiling, g.limits.Ceiling)}
	}
	if !managed(g.Mode) && g.needed > 0 {
		g.hold(LimitMode, "mode is %s, so scalerd changes nothing", g.Mode)
	}
	g.want.Floor = min(g.want.Floor, g.want.Ceiling)
}

func (d *decision) wishFloor(g *group) {
	floor := max(g.Min, d.floorForSpares(g))
	g.want.Floor = d.floorWithinMax(g, floor)
	switch {
	case g.want.Floor == g.limits.Floor:
	case floor > g.Min:
		g.floorReason = "the cloud ignores power_up, so the floor keeps nodes ready"
	default:
		g.floorReason = fmt.Sprintf("min is %d%s", g.Min, g.during())
	}
}

// floorWithinMax is as near to a floor as the group can rise for now. A cloud
// starts a floor's nodes whatever the fences say, and beside those that can't be
// powered down to make room.
func (d *decision) floorWithinMax(g *group, floor int) int {
	if !g.mirrored() {
		return floor
	}
	states := &d.Slurm.States
	staying := g.busy.Union(g.awake.Intersect(states.Booting.Union(states.Exempt, d.reserved)))
	most := max(g.Max, staying.Len())
	if g.limits.Ceiling <= most {
		return floor
	}
	for floor > g.limits.Floor && staying.Union(g.nodes.First(floor)).Len() > most {
		floor--
	}
	return floor
}

// wishGrowth raises the ceiling to base_max, and past it for waiting jobs.
func (d *decision) wishGrowth(g *group) {
	if g.limits.Ceiling < g.BaseMax {
		g.want.Ceiling = g.BaseMax
		g.ceilingReason = fmt.Sprintf("base_max is %d", g.BaseMax)
	}
	if call := d.ceilingAhead(g); call > g.want.Ceiling {
		g.want.Ceiling = call
		g.ceilingReason = "spares, or jobs with a begin time, need room"
	}
	if g.needed == 0 && g.want.Ceiling <= max(g.limits.Ceiling, g.BaseMax) {
		return
	}
	if call := d.ceilingFor(g, g.GrowAfter); call > g.limits.Ceiling {
		g.pressed = true
		g.want.Ceiling = max(g.want.Ceiling, call)
		g.ceilingReason = fmt.Sprintf("waiting jobs need %s more", count(g.needed, "node"))
	}
	if g.overflows() && g.cramped != (Hold{}) {
		g.holds = append(g.holds, g.cramped)
	} else if g.needed > 0 && g.awake.Len()+g.needed > g.Max || g.overflows() && !d.ceilingIsFixed(g) {
		g.hold(LimitMax, "jobs need %s more, and max is %d%s", count(g.needed, "node"), g.Max, g.during())
	}
	if g.GrowAfter > 0 && d.ceilingFor(g, 0) > g.want.Ceiling {
		g.hold(LimitGrowAfter, "jobs raise the ceiling once they have waited %s", span(g.GrowAfter))
	}
	allowed := g.GrowStep.Of(g.boundary) - g.mem.Opened.inLastMinute(d.Now)
	if from := max(g.limits.Ceiling, g.BaseMax); g.want.Ceiling-from > max(allowed, 0) {
		g.want.Ceiling = from + max(allowed, 0)
		g.hold(LimitGrowStep, "grow_step opens %s a minute", count(g.GrowStep.Of(g.boundary), "node"))
	}
}

// ceilingAhead is the ceiling that leaves room for spares beside the busy nodes,
// and for the jobs that will soon begin.
func (d *decision) ceilingAhead(g *group) int {
	extra := g.coming
	if !g.busy.Empty() && g.Warm > 0 {
		extra += max(0, g.Warm-g.free.Len())
	}
	if extra == 0 || g.health != Healthy {
		return 0
	}
	return min(g.Max, g.powered.Union(g.picked, g.broken).Len()+extra)
}

// ceilingFor is the ceiling that would serve the jobs that have waited so long.
func (d *decision) ceilingFor(g *group, waited time.Duration) int {
	var picked nodeset.Set
	missing := 0
	for _, claim := range g.claims {
		if claim.Overflow || waited > 0 && d.waited(claim.Job) < waited {
			continue
		}
		missing += claim.Nodes*claim.Repeat - len(claim.Off)
		for _, node := range claim.Off {
			picked.Add(node)
		}
	}
	switch {
	case !g.mirrored():
		return min(g.Max, g.powered.Union(picked).Len()+missing)
	case missing == 0:
		return 0
	}
	return min(g.Max, g.nodes.Len()+missing)
}

func (g *group) overflows() bool {
	for _, claim := range g.claims {
		if claim.Overflow {
			return true
		}
	}
	return false
}

// wishReturn brings a ceiling back down: to max at once, and to base_max when
// the group has gone without a job for shrink_after.
func (d *decision) wishReturn(g *group) {
	switch {
	case g.limits.Ceiling > g.BaseMax && d.unused(g) && d.Now.Sub(g.mem.LastJob) >= g.ShrinkAfter:
		g.want.Ceiling = g.BaseMax
		g.ceilingReason = fmt.Sprintf("no job for %s, and base_max is %d", span(g.ShrinkAfter), g.BaseMax)
	case g.limits.Ceiling > g.Max:
		g.want.Ceiling = g.Max
		g.ceilingReason = fmt.Sprintf("max is %d", g.Max)
	}
}

// unused reports whether the group has no job, and none is waiting for it.
func (d *decision) unused(g *group) bool {
	return g.busy.Empty() && g.needed+g.coming == 0 && g.ahead.Union(g.held).Empty() && !g.nodes.Overlaps(d.demand.Filled)
}

// yieldToOthers drops the wishes that someone else's change, or ignorance, forbids.
func (d *decision) yieldToOthers(g *group) {
	if g.cloud == nil {
		return
	}
	hold := func(limit Limit, format string, args ...any) {
		if g.want != g.limits || g.overflows() {
			g.hold(limit, format, args...)
		}
	}
	switch {
	case errors.Is(g.cloud.Err, ErrNotRead):
	case !g.known():
		hold(LimitCloud, "the group can't be read: %v", g.cloud.Err)
	case g.inMaintenance():
		hold(LimitMaintenance, "someone has set the group to 0/0")
	case g.cloud.Status == fleet.Unavailable:
		hold(LimitCloud, "the group takes no update now: %s", g.cloud.Detail)
	case d.respectsManual(g):
		hold(LimitManual, "someone else changed the limits, which stand until %s", clock(g.mem.OutsideAt.Add(g.RespectManual)))
	case g.mem.PinnedAtMax > 0:
		if g.want.Ceiling > g.limits.Ceiling || g.overflows() {
			g.hold(LimitManual, "someone else lowered the ceiling to %d; raise it, or edit max", g.limits.Ceiling)
		}
		g.want.Ceiling = min(g.limits.Ceiling, g.Max)
		return
	default:
		return
	}
	g.want = g.limits
}

func (d *decision) respectsManual(g *group) bool {
	return !g.mem.OutsideAt.IsZero() && d.Now.Sub(g.mem.OutsideAt) < g.RespectManual
}

// ceilingIsFixed reports whether waiting jobs can't raise the ceiling for now.
func (d *decision) ceilingIsFixed(g *group) bool {
	if g.cloud == nil {
		return false
	}
	return g.Mode == config.ModeOff || !g.known() || g.inMaintenance() || g.cloud.Status == fleet.Unavailable ||
		d.respectsManual(g) || g.mem.PinnedAtMax > 0
}
