package replay

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"scalerd/internal/config"
)

// Study is the replays that one report needs.
type Study struct {
	Site
	Baseline    Fixed
	Group       config.Group
	SuspendTime time.Duration // under scalerd
	// Overheads are settings at which the group is replayed again, learning.
	Overheads []float64
	Peers     []Fixed
}

// Comparison is what a Study found.
type Comparison struct {
	Baseline Result `json:"baseline"`
	Scalerd  Result `json:"scalerd"`
	Sweep    Sweep  `json:"sweep,omitzero"`
}

// Sweep traces wait against cost.
type Sweep struct {
	Scalerd Curve `json:"scalerd"`
	Fixed   Curve `json:"fixed"`
}

// Point is one setting's result.
type Point struct {
	Setting string `json:"setting"`
	Result
}

// Curve is the results of several settings.
type Curve []Point

// DefaultGroup is the policy that is replayed where no file gives one.
func DefaultGroup(nodes int) (config.Group, error) {
	const text = "[group.node]\nprovider = 'slurm'\nmax = %d\nlearn = true\nidle_after = '10m'\n"
	p, err := config.Parse("the default policy", fmt.Appendf(nil, text, nodes))
	if err != nil {
		return config.Group{}, err
	}
	return p.Groups[0], nil
}

// SweptOverheads are the settings of overhead in a sweep.
func SweptOverheads() []float64 { return []float64{0.4, 0.55, 0.75, 1, 1.5, 2} }

// Tunings are the timeouts and buffers that an administrator might try.
func Tunings(nodes int) []Fixed {
	var all []Fixed
	for buffer := 0; buffer <= max(nodes/4, 1); buffer = max(2*buffer, 1) {
		for _, minutes := range []int{1, 2, 4, 7, 10, 15, 30, 60} {
			all = append(all, Fixed{Timeout: time.Duration(minutes) * time.Minute, Buffer: buffer})
		}
	}
	return all
}

// Days is how often Run calls Progress.
func (s Study) Days() int {
	return (2 + len(s.Overheads) + len(s.Peers)) * int(seconds(s.Trace.Span()+s.Boot)/day+1)
}

// Run runs the replays, one on each CPU.
func (s Study) Run(ctx context.Context) (Comparison, error) {
	replays, ctx := errgroup.WithContext(ctx)
	replays.SetLimit(runtime.GOMAXPROCS(0))
	scalerd := func(into *Result, group config.Group) {
		replays.Go(func() (err error) {
			*into, err = s.Scalerd(ctx, group, s.SuspendTime)
			return err
		})
	}
	powerSaving := func(into *Result, fixed Fixed) {
		replays.Go(func() (err error) {
			*into, err = s.PowerSaving(ctx, fixed)
			return err
		})
	}
	var c Comparison
	if len(s.Overheads)+len(s.Peers) > 0 {
		c.Sweep = Sweep{Scalerd: make(Curve, len(s.Overheads)), Fixed: make(Curve, len(s.Peers))}
	}
	scalerd(&c.Scalerd, s.Group)
	for i, overhead := range s.Overheads {
		group := s.Group
		group.Learn, group.Overhead = true, overhead
		c.Sweep.Scalerd[i].Setting = fmt.Sprint("overhead = ", overhead)
		scalerd(&c.Sweep.Scalerd[i].Result, group)
	}
	powerSaving(&c.Baseline, s.Baseline)
	for i, fixed := range s.Peers {
		c.Sweep.Fixed[i].Setting = fmt.Sprintf("timeout %s, buffer %d", config.FormatDuration(fixed.Timeout), fixed.Buffer)
		powerSaving(&c.Sweep.Fixed[i].Result, fixed)
	}
	err := replays.Wait()
	return c, err
}

// Frontier returns the points that no other beats in both overhead and boot wait, cheapest first.
func (c Curve) Frontier() Curve {
	var best Curve
	for _, p := range slices.SortedStableFunc(slices.Values(c), func(a, b Point) int {
		return cmp.Or(cmp.Compare(a.Overhead, b.Overhead), cmp.Compare(a.BootWait, b.BootWait))
	}) {
		if len(best) == 0 || p.BootWait < best[len(best)-1].BootWait {
			best = append(best, p)
		}
	}
	return best
}

// BootWaitAt is the least boot wait within an overhead, taking the line between
// any two points for settings between them. It fails if all points cost more.
func (c Curve) BootWaitAt(overhead float64) (wait float64, ok bool) {
	for _, a := range c {
		for _, b := range c {
			at := a.BootWait
			if b.Overhead > overhead {
				at += (b.BootWait - a.BootWait) * (overhead - a.Overhead) / (b.Overhead - a.Overhead)
			}
			if a.Overhead <= overhead && (!ok || at < wait) {
				wait, ok = at, true
			}
		}
	}
	return wait, ok
}
