package config

import (
	"math"
	"reflect"
	"slices"
	"time"
)

// key is one key of the table that fills a T. Reading, defaults, suggestions
// and JSON all come from the lists of keys below.
type key[T any] struct {
	name   string
	preset any // the default, as the file would give it; nil for none
	set    func(into *T, value any) error
	get    func(from *T) any // nil when unset
	clear  func(in *T)
}

type schema[T any] []key[T]

func field[T, V any](name string, preset any, parse parser[V], place func(*T) *V) key[T] {
	return key[T]{
		name:   name,
		preset: preset,
		get:    func(from *T) any { return *place(from) },
		clear:  func(in *T) { *place(in) = *new(V) },
		set: func(into *T, value any) error {
			v, err := parse(value)
			if err == nil {
				*place(into) = v
			}
			return err
		},
	}
}

// optional is a key with no default, for which the zero value means unset.
func optional[T, V any](name string, parse parser[V], place func(*T) *V) key[T] {
	k := field(name, nil, parse, place)
	k.get = func(from *T) any {
		if reflect.ValueOf(*place(from)).IsZero() {
			return nil
		}
		return *place(from)
	}
	return k
}

func (s schema[T]) names() []string {
	names := make([]string, len(s))
	for i, k := range s {
		names[i] = k.name
	}
	return names
}

func (s schema[T]) only(names ...string) schema[T] {
	return slices.DeleteFunc(slices.Clone(s), func(k key[T]) bool { return !slices.Contains(names, k.name) })
}

func (s schema[T]) defaults() T {
	var t T
	for _, k := range s {
		if k.preset == nil {
			continue
		}
		if err := k.set(&t, k.preset); err != nil {
			panic("config: the default of " + k.name + ": " + err.Error())
		}
	}
	return t
}

var (
	parseDelay    = duration(0, year)
	parsePeriod   = duration(moment, year)
	parseMode     = oneOf(ModeOn, ModeGrowOnly, ModeObserve, ModeOff)
	parseStrategy = oneOf("price-capacity-optimized", "capacity-optimized", "lowest-price")
	// A ten-minute fence must be renewed after its half-life and before its end.
	parseInterval = duration(moment, 2*time.Minute)
)

var daemonKeys = schema[Daemon]{
	field("listen", "127.0.0.1:9742", parseListen, func(d *Daemon) *string { return &d.Listen }),
	field("state_dir", "/var/lib/scalerd", parseFolder, func(d *Daemon) *string { return &d.StateDir }),
	field("interval", "5s", parseInterval, func(d *Daemon) *time.Duration { return &d.Interval }),
}

var slurmKeys = schema[Slurm]{
	optional("bin_dir", parseFolder, func(s *Slurm) *string { return &s.BinDir }),
	field("timeout", "30s", duration(moment, 10*time.Minute), func(s *Slurm) *time.Duration { return &s.Timeout }),
}

// Defaults returns the [daemon] and [slurm] tables of a file that sets neither.
func Defaults() Policy { return Policy{Daemon: daemonKeys.defaults(), Slurm: slurmKeys.defaults()} }

var pcsKeys = schema[PCS]{
	optional("cluster", parseText, func(p *PCS) *string { return &p.Cluster }),
	optional("region", parseRegion, func(p *PCS) *string { return &p.Region }),
}

var asgKeys = schema[ASG]{
	optional("region", parseRegion, func(a *ASG) *string { return &a.Region }),
}

var eksKeys = schema[EKS]{
	optional("cluster", parseClusterName, func(e *EKS) *string { return &e.Cluster }),
	optional("region", parseRegion, func(e *EKS) *string { return &e.Region }),
}

var batchKeys = schema[Batch]{
	optional("region", parseRegion, func(b *Batch) *string { return &b.Region }),
}

var gceKeys = schema[GCE]{
	optional("project", parseProject, func(g *GCE) *string { return &g.Project }),
	optional("zone", parseZone, func(g *GCE) *string { return &g.Zone }),
}

var gkeAWSKeys = schema[GKEAWS]{
	optional("project", parseProject, func(g *GKEAWS) *string { return &g.Project }),
	optional("location", parseLocation, func(g *GKEAWS) *string { return &g.Location }),
	optional("cluster", parseClusterName, func(g *GKEAWS) *string { return &g.Cluster }),
}

var groupKeys = schema[Group]{
	field("provider", "pcs", parseProvider, func(g *Group) *Provider { return &g.Provider }),
	optional("nodes", parseText, func(g *Group) *string { return &g.Nodes }),
	field("min", int64(0), parseNodeCount, func(g *Group) *int { return &g.Min }),
	field("max", nil, parseNodeCount, func(g *Group) *int { return &g.Max }),
	field("base_max", nil, parseNodeCount, func(g *Group) *int { return &g.BaseMax }),
	field("mode", "on", parseMode, func(g *Group) *Mode { return &g.Mode }),
	field("share", int64(1), parsePositive, func(g *Group) *float64 { return &g.Share }),
	field("grow_after", "0s", parseDelay, func(g *Group) *time.Duration { return &g.GrowAfter }),
	optional("grow_step", parseStep, func(g *Group) *Step { return &g.GrowStep }),
	optional("shrink_step", parseStep, func(g *Group) *Step { return &g.ShrinkStep }),
	optional("idle_after", parsePeriod, func(g *Group) *time.Duration { return &g.IdleAfter }),
	field("shrink_after", "30m", parseDelay, func(g *Group) *time.Duration { return &g.ShrinkAfter }),
	field("respect_manual", "1h", parseDelay, func(g *Group) *time.Duration { return &g.RespectManual }),
	field("warm", int64(0), parseNodeCount, func(g *Group) *int { return &g.Warm }),
	field("learn", false, parseBool, func(g *Group) *bool { return &g.Learn }),
	field("overhead", 1.0, parsePositive, func(g *Group) *float64 { return &g.Overhead }),
	field("binding", "early", oneOf(BindEarly, BindLate), func(g *Group) *Binding { return &g.Binding }),
	optional("price", pointerTo(parsePrice), func(g *Group) **float64 { return &g.Price }),
	field("backoff", "3m", parsePeriod, func(g *Group) *time.Duration { return &g.Backoff }),
	optional("max_spot_price_percent", parsePositivePercent, func(g *Group) *float64 { return &g.MaxSpotPricePercent }),
	optional("spot_strategies", listOf(parseStrategy), func(g *Group) *[]string { return &g.SpotStrategies }),
	field("repair", true, parseBool, func(g *Group) *bool { return &g.Repair }),
	field("stuck_after", "30m", parsePeriod, func(g *Group) *time.Duration { return &g.StuckAfter }),
	field("join_timeout", "15m", parsePeriod, func(g *Group) *time.Duration { return &g.JoinTimeout }),
	optional("job_queue", parseJobQueue, func(g *Group) *string { return &g.JobQueue }),
	optional("job_definition", parseJobDefinition, func(g *Group) *string { return &g.JobDefinition }),
	optional("nodes_per_host", wholeNumber(1, 1000), func(g *Group) *int { return &g.NodesPerHost }),
}

var scheduleKeys = schema[Schedule]{
	field("days", "mon-sun", parseDays, func(s *Schedule) *Days { return &s.Days }),
	optional("dates", parseDates, func(s *Schedule) *[]DateRange { return &s.Dates }),
	field("from", "00:00", parseTimeOfDay, func(s *Schedule) *TimeOfDay { return &s.From }),
	field("to", "24:00", parseTimeOfDay, func(s *Schedule) *TimeOfDay { return &s.To }),
	field("timezone", "local", parseTimezone, func(s *Schedule) **time.Location { return &s.Timezone }),
	optional("min", pointerTo(parseNodeCount), func(s *Schedule) **int { return &s.Min }),
	optional("max", pointerTo(parseNodeCount), func(s *Schedule) **int { return &s.Max }),
	optional("warm", pointerTo(parseNodeCount), func(s *Schedule) **int { return &s.Warm }),
	optional("idle_after", parsePeriod, func(s *Schedule) *time.Duration { return &s.IdleAfter }),
	optional("mode", parseMode, func(s *Schedule) *Mode { return &s.Mode }),
}

var poolKeys = schema[Pool]{
	field("groups", nil, listOf(parseText), func(p *Pool) *[]string { return &p.Groups }),
	field("fallback_after", "3m", parseDelay, func(p *Pool) *time.Duration { return &p.FallbackAfter }),
	field("spot_share", int64(100), parsePercent, func(p *Pool) *float64 { return &p.SpotShare }),
	field("on_demand_base", int64(0), parseNodeCount, func(p *Pool) *int { return &p.OnDemandBase }),
}

// pooledKeys are the group keys that a pool may set for its groups.
var pooledKeys = groupKeys.only("backoff", "max_spot_price_percent", "spot_strategies")

var budgetKeys = schema[Budget]{
	optional("per_hour", parsePositive, func(b *Budget) *float64 { return &b.PerHour }),
	optional("per_month", parsePositive, func(b *Budget) *float64 { return &b.PerMonth }),
	optional("max_vcpus", wholeNumber(1, math.MaxInt32), func(b *Budget) *int { return &b.MaxVCPUs }),
}

// section is a kind of table, and every key that may stand in it.
type section struct {
	header string
	keys   []string
}

var (
	rootSection     = section{"", []string{"daemon", "slurm", "pcs", "asg", "eks", "batch", "gce", "gke-aws", "defaults", "group", "pool", "budget"}}
	daemonSection   = section{"[daemon]", daemonKeys.names()}
	slurmSection    = section{"[slurm]", slurmKeys.names()}
	pcsSection      = section{"[pcs]", pcsKeys.names()}
	asgSection      = section{"[asg]", asgKeys.names()}
	eksSection      = section{"[eks]", eksKeys.names()}
	batchSection    = section{"[batch]", batchKeys.names()}
	gceSection      = section{"[gce]", gceKeys.names()}
	gkeAWSSection   = section{"[gke-aws]", gkeAWSKeys.names()}
	groupSection    = section{"[group.NAME]", append(groupKeys.names(), "schedule")}
	scheduleSection = section{"[[group.NAME.schedule]]", scheduleKeys.names()}
	poolSection     = section{"[pool.NAME]", append(poolKeys.names(), pooledKeys.names()...)}
	budgetSection   = section{"[budget]", budgetKeys.names()}

	sections = []section{
		daemonSection, slurmSection, pcsSection, asgSection, eksSection, batchSection, gceSection, gkeAWSSection,
		groupSection, scheduleSection, poolSection, budgetSection,
	}
)
