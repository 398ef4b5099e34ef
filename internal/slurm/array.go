package slurm

import (
	"cmp"
	"iter"
	"math"
	"strings"
)

type taskRange struct{ first, last, stride int }

func (r taskRange) len() int { return (r.last-r.first)/r.stride + 1 }

// taskRanges yields the items of a list such as "1,4,10-900:3%5".
func (v *values) taskRanges(text string) iter.Seq[taskRange] {
	return func(yield func(taskRange) bool) {
		ranges, _, _ := strings.Cut(text, "%")
		for item := range strings.SplitSeq(ranges, ",") {
			span, stride, _ := strings.Cut(item, ":")
			from, to, _ := strings.Cut(span, "-")
			r := taskRange{v.number(from), v.number(cmp.Or(to, from)), max(1, v.optional(stride))}
			if r.last < r.first || r.last > math.MaxUint32 {
				v.fail("a range of tasks", item)
			}
			if !yield(r) {
				return
			}
		}
	}
}

func (v *values) arrayTasks(text string) (tasks, throttle int) {
	for r := range v.taskRanges(text) {
		tasks += r.len()
	}
	_, limit, _ := strings.Cut(text, "%")
	return tasks, v.optional(limit)
}

// tasksBefore counts those that a list has before one of its tasks.
func (v *values) tasksBefore(text string, task int) (before int, listed bool) {
	for r := range v.taskRanges(text) {
		if r.first <= task && task <= r.last && (task-r.first)%r.stride == 0 {
			return before + (task-r.first)/r.stride, true
		}
		before += r.len()
	}
	return 0, false
}
