package config

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
	// moment is the shortest time that a timer or a deadline may be given.
	moment = 100 * time.Millisecond
)

var (
	durationPart  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?([a-z]+),? ?`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
)

func duration(least, most time.Duration) parser[time.Duration] {
	return func(value any) (time.Duration, error) {
		if n, err := parseNumber(value); err == nil {
			return 0, fmt.Errorf(`%s needs a unit; write "%[2]gs" for seconds or "%[2]gm" for minutes`, show(value), math.Abs(n))
		}
		var total float64
		for rest, more := folded(value), true; more; more = rest != "" {
			part := durationPart.FindStringSubmatch(rest)
			if part == nil {
				return 0, fmt.Errorf(`%s is not a duration; write it like "90s", "10m", "1h30m" or "2d"`, show(value))
			}
			unit, ok := durationUnits[part[2]]
			if !ok {
				return 0, fmt.Errorf("%s has an unknown unit; %s", show(value), suggest(part[2], slices.Sorted(maps.Keys(durationUnits))))
			}
			n, _ := strconv.ParseFloat(part[1], 64) // an overflow is +Inf, refused below
			total += math.Round(n * float64(unit))
			rest = rest[len(part[0]):]
		}
		if total < float64(least) || total > float64(most) {
			return 0, fmt.Errorf("%s is out of range; write from %q to %q", show(value), FormatDuration(least), FormatDuration(most))
		}
		return time.Duration(total), nil
	}
}

// FormatDuration writes a duration that isn't negative as the policy file
// would: "10m", "1h30m", "2d".
func FormatDuration(d time.Duration) string {
	var text strings.Builder
	for _, unit := range []string{"d", "h", "m"} {
		if size := durationUnits[unit]; d >= size {
			fmt.Fprintf(&text, "%d%s", d/size, unit)
			d %= size
		}
	}
	if d > 0 || text.Len() == 0 {
		text.WriteString(strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + "s")
	}
	return text.String()
}
