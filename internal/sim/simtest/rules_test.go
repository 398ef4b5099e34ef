package simtest_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"scalerd/internal/config"
	"scalerd/internal/sim"
)

// The longest times that a random policy holds.
const (
	longestIdle    = 5 * time.Minute
	longestShrink  = 10 * time.Minute
	longestRespect = 15 * time.Minute
)

// rules are a random policy.
type rules struct {
	interval time.Duration
	groups   []groupRules
	pool     string // its keys but groups; empty for no pool
	pooled   []int  // places in groups
	config.Budget
}

// groupRules is one group's table in a policy.
type groupRules struct {
	sim.Group
	min, baseMax, max, warm int
	mode                    config.Mode
	priced, renamed         bool
	others                  string
	windows                 string
	highestMin              int // of any window
}

func (d dice) upTo(most time.Duration) time.Duration { return d.seconds(10, int(most.Seconds())) }

// some returns each of the keys once in a while.
func (d dice) some(keys ...string) (text string) {
	for _, key := range keys {
		if d.oneIn(4) {
			text += key + "\n"
		}
	}
	return text
}

func (d dice) groupRules(g sim.Group) groupRules {
	r := groupRules{Group: g, max: d.between(1, largestMax), mode: config.ModeOn, priced: g.Fixed || d.oneIn(3)}
	r.baseMax = d.between(1, oneOf(d, min(r.max, 2), r.max))
	r.min = oneOf(d, 0, d.between(0, r.baseMax))
	r.warm = oneOf(d, 0, 0, d.between(1, min(r.max, 2)))
	r.others = fmt.Sprintf("idle_after = %q\nshrink_after = %q\nrespect_manual = %q\nbackoff = %q\nshare = %d\n",
		d.upTo(longestIdle), d.upTo(longestShrink), d.upTo(longestRespect), d.upTo(2*time.Minute), d.between(1, 3))
	r.others += d.some(`grow_after = "90s"`, `grow_step = 1`, oneOf(d, `shrink_step = 1`, `shrink_step = "25%"`), `repair = false`, `binding = "late"`)
	if g.Spot {
		r.others += d.some(`max_spot_price_percent = 50`, `spot_strategies = ["lowest-price", "capacity-optimized"]`)
	}
	return r
}

// window adds a window that opens while the trouble lasts.
func (d dice) window(r *groupRules) {
	floor := d.between(r.min, r.max)
	key := oneOf(d, fmt.Sprint("min = ", floor), fmt.Sprint("max = ", max(floor, 1)), fmt.Sprint("warm = ", d.between(0, r.max)),
		`idle_after = "15s"`, `mode = "grow-only"`, `mode = "off"`)
	if strings.HasPrefix(key, "min") {
		r.highestMin = max(r.highestMin, floor)
	}
	opens := time.Date(0, 1, 1, 12, d.between(0, 80), 0, 0, time.UTC)
	r.windows += fmt.Sprintf("[[group.%%[1]s.schedule]]\nfrom = %q\nto = %q\ntimezone = \"UTC\"\n%s\n",
		opens.Format("15:04"), opens.Add(time.Duration(d.between(5, 40))*time.Minute).Format("15:04"), key)
}

// anyRules returns a policy that may leave jobs waiting for ever.
func (d dice) anyRules(spec sim.Spec, groups []sim.Group) rules {
	all := rules{interval: 20 * time.Second}
	for _, g := range groups {
		r := d.groupRules(g)
		if d.oneIn(5) {
			r.mode = oneOf(d, config.ModeGrowOnly, config.ModeObserve, config.ModeOff)
		}
		if d.oneIn(20) { // seldom, since its state is slow to save
			r.others += "learn = true\n"
		}
		for d.oneIn(3) {
			d.window(&r)
		}
		r.priced, r.renamed = r.priced && !d.oneIn(10), g.Fixed && d.oneIn(4)
		all.groups = append(all.groups, r)
	}
	if !spec.NoRights {
		d.poolAndBudget(&all, d.between(1, 6))
		all.PerMonth = oneOf(d, 0, 0, 0, 1e6, all.floors(price)*31*24+float64(d.between(1, 20)))
	}
	return all
}

// roomyRules returns a policy under which every job runs, and the cluster comes to rest.
func (d dice) roomyRules(spec sim.Spec, groups []sim.Group) rules {
	all := rules{interval: oneOf(d, 20*time.Second, time.Minute, time.Minute, time.Minute)}
	for _, g := range groups {
		r := d.groupRules(g)
		r.max, r.baseMax, r.min = d.between(widestJob, largestMax-1), min(r.baseMax, 2), min(r.min, 2)
		// Slurm's own idle timer would keep taking nodes that have no job.
		if r.warm = min(r.warm, r.baseMax); spec.SuspendTime > 0 {
			r.warm = 0
		}
		all.groups = append(all.groups, r)
	}
	if canFence(spec) {
		d.poolAndBudget(&all, widestJob+d.between(0, 2))
		all.PerMonth = oneOf(d, 0, 0, 1e6)
	}
	for i := range all.groups {
		// Fences would follow the floor's nodes as Slurm takes them and scalerd wakes others.
		r := &all.groups[i]
		if r.Fixed && spec.SuspendTime > 0 && (all.capped() || all.pool != "" || strings.Contains(r.others, "late")) {
			r.min = 0
		}
	}
	return all
}

func price(g sim.Group) float64 { return g.Price }
func vCPUs(g sim.Group) float64 { return float64(g.CPUs) }

func (all rules) floors(each func(sim.Group) float64) (total float64) {
	for _, r := range all.groups {
		total += float64(max(r.min, r.highestMin)) * each(r.Group)
	}
	return total
}

// poolAndBudget may add a pool, and caps that bear the floors and so many of the dearest nodes.
func (d dice) poolAndBudget(all *rules, nodes int) {
	if n := len(all.groups); n > 1 && d.oneIn(2) {
		all.pooled = d.Perm(n)[:d.between(2, n)]
		all.pool = fmt.Sprintf("fallback_after = %q\n", d.upTo(4*time.Minute)) + d.some("spot_share = 50", "on_demand_base = 1")
	}
	room := func(each func(sim.Group) float64) (dearest float64) {
		for _, r := range all.groups {
			dearest = max(dearest, each(r.Group))
		}
		return all.floors(each) + float64(nodes)*dearest
	}
	if d.oneIn(2) {
		all.PerHour = room(price)
	}
	if d.oneIn(5) {
		all.MaxVCPUs = int(room(vCPUs))
	}
}

func (all rules) capped() bool { return all.PerHour > 0 || all.MaxVCPUs > 0 }

// title is the group's name in the policy.
func (r groupRules) title() string {
	if r.renamed {
		return "new-" + r.Name
	}
	return r.Name
}

func (r groupRules) String() string {
	provider := config.ProviderPCS
	if r.Fixed {
		provider = config.ProviderSlurm
	} else if r.Launched {
		provider = config.ProviderASG
	}
	text := fmt.Sprintf("[group.%s]\nprovider = %q\nmode = %q\nmin = %d\nbase_max = %d\nmax = %d\nwarm = %d\n%s",
		r.title(), provider, r.mode, r.min, r.baseMax, r.max, r.warm, r.others)
	if r.priced || r.Launched {
		text += fmt.Sprintln("price =", r.Price)
	}
	if r.renamed {
		text += fmt.Sprintf("nodes = \"%s-[1-%d]\"\n", r.Name, largestMax)
	}
	return text + strings.ReplaceAll(r.windows, "%[1]s", r.title())
}

func (all rules) String() string {
	text := fmt.Sprintf("[daemon]\ninterval = %q\n", all.interval)
	for _, r := range all.groups {
		text += r.String()
	}
	if all.pool != "" {
		var names []string
		for _, i := range all.pooled {
			names = append(names, all.groups[i].title())
		}
		text += fmt.Sprintf("[pool.p]\ngroups = %q\n%s", strings.Join(names, ","), all.pool)
	}
	caps := []string{fmt.Sprint("per_hour = ", all.PerHour), fmt.Sprint("per_month = ", all.PerMonth), fmt.Sprint("max_vcpus = ", all.MaxVCPUs)}
	if caps = slices.DeleteFunc(caps, func(key string) bool { return strings.HasSuffix(key, " 0") }); len(caps) > 0 {
		text += "[budget]\n" + strings.Join(caps, "\n") + "\n"
	}
	return text
}
