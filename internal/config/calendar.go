package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a minimal host has no zone files
)

const secondsPerDay = 24 * 60 * 60

// Days is a set of weekdays, with Monday in the lowest bit.
type Days uint8

const everyDay Days = 1<<7 - 1

var (
	dayNames   = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	dayAliases = strings.NewReplacer("weekdays", "mon-fri", "weekends", "sat-sun", "weekend", "sat-sun", "daily", "mon-sun")
	dayRange   = regexp.MustCompile(` ?(?:-|–|\.\.| to ) ?`)
)

func (d Days) has(weekday int) bool { return d&(1<<weekday) != 0 }

// String writes the set as the file would, such as "mon-wed,sat,sun".
func (d Days) String() string {
	var parts []string
	for first := 0; first < len(dayNames); first++ {
		if !d.has(first) {
			continue
		}
		part := dayNames[first][:3]
		if d.has(first+1) && d.has(first+2) {
			for d.has(first + 1) {
				first++
			}
			part += "-" + dayNames[first][:3]
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

func parseDays(value any) (Days, error) {
	ranges, err := listOf(parseDayRange)(value)
	var days Days
	for _, r := range ranges {
		days |= r
	}
	if err == nil && days == 0 {
		return 0, errors.New(`no day is named; write days like "mon-fri" or "sat,sun", or remove the key`)
	}
	return days, err
}

func parseDayRange(value any) (Days, error) {
	var ends []int
	for _, word := range dayRange.Split(dayAliases.Replace(folded(value)), 2) {
		weekday := slices.IndexFunc(dayNames, func(name string) bool { return len(word) >= 2 && strings.HasPrefix(name, word) })
		if weekday < 0 {
			if meant, ok := closest(word, slices.Concat(dayNames, strings.Fields("mon tue wed thu fri sat sun"))); ok {
				return 0, fmt.Errorf("%s is not a day; did you mean %q?", show(word), meant)
			}
			return 0, fmt.Errorf(`%s is not a day or a range of days; write days like "mon-fri" or "sat,sun"`, show(value))
		}
		ends = append(ends, weekday)
	}
	days := Days(1) << ends[0]
	for weekday := ends[0]; weekday != ends[len(ends)-1]; {
		weekday = (weekday + 1) % len(dayNames)
		days |= 1 << weekday
	}
	return days, nil
}

// TimeOfDay is a clock's reading, in seconds from midnight.
type TimeOfDay int

const endOfDay TimeOfDay = secondsPerDay

func (t TimeOfDay) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", t/3600, t/60%60, t%60), ":00")
}

// The zones by which the TOML decoder marks a time with no date, and a date with no time.
const (
	tomlTime = "time-local"
	tomlDate = "date-local"
)

func parseTimeOfDay(value any) (TimeOfDay, error) {
	text := strings.ReplaceAll(folded(value), " ", "")
	if t, ok := value.(time.Time); ok && t.Location().String() == tomlTime {
		text = t.Format(time.TimeOnly)
	}
	if text == "24:00" || text == "24:00:00" {
		return endOfDay, nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly, "3:04pm", "3pm"} {
		if t, err := time.Parse(layout, text); err == nil {
			return TimeOfDay(t.Hour()*3600 + t.Minute()*60 + t.Second()), nil
		}
	}
	return 0, fmt.Errorf(`%s is not a time of day; write from "00:00" to "24:00"`, show(value))
}

// Date counts days from 1970-01-01.
type Date int

// Dates in a file lie in these years.
const firstYear, lastYear = 1970, 2099

func dateOf(wall int64) Date {
	if wall < 0 {
		wall -= secondsPerDay - 1
	}
	return Date(wall / secondsPerDay)
}

func (d Date) midnight() int64 { return int64(d) * secondsPerDay }

func (d Date) utc() time.Time { return time.Unix(d.midnight(), 0).UTC() }

// weekday counts from Monday; day 0 was a Thursday.
func (d Date) weekday() int { return (int(d)%7 + 7 + 3) % 7 }

func (d Date) String() string { return d.utc().Format(time.DateOnly) }

// DateRange is a run of days, with both ends in it.
type DateRange struct{ First, Last Date }

func (r DateRange) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + ".." + r.Last.String()
}

func parseDates(value any) ([]DateRange, error) {
	dates, err := listOf(parseDateRange)(value)
	if err == nil && (len(dates) == 0 || len(dates) > maxDates) {
		return nil, fmt.Errorf("%d dates are listed; list from 1 to %d dates or ranges", len(dates), maxDates)
	}
	return dates, err
}

var dateRange = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?: ?(?:\.\.|to|-|–|/) ?(\d{4}-\d\d?-\d\d?))?$`)

func parseDateRange(value any) (DateRange, error) {
	text := folded(value)
	if t, ok := value.(time.Time); ok && t.Location().String() == tomlDate {
		text = t.Format(time.DateOnly)
	}
	match := dateRange.FindStringSubmatch(text)
	if match == nil {
		return DateRange{}, fmt.Errorf(`%s is not a date as year-month-day; write "2027-12-25" or "2027-12-24..2027-12-31"`, show(value))
	}
	var ends []Date
	for _, end := range slices.DeleteFunc(match[1:], func(s string) bool { return s == "" }) {
		t, err := time.Parse("2006-1-2", end)
		if err != nil || t.Year() < firstYear || t.Year() > lastYear {
			return DateRange{}, fmt.Errorf("%q is not a day from %d to %d; write year-month-day", end, firstYear, lastYear)
		}
		ends = append(ends, dateOf(t.Unix()))
	}
	r := DateRange{ends[0], ends[len(ends)-1]}
	if r.Last < r.First {
		return DateRange{}, fmt.Errorf("%s ends before it starts; put the earlier date first", show(value))
	}
	return r, nil
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

func parseTimezone(value any) (*time.Location, error) {
	switch name := folded(value); name {
	case "local":
		return time.Local, nil
	case "", "est", "mst": // the last two exist, but have no daylight saving
	default:
		typed, _ := parseText(value)
		titled := zoneWord.ReplaceAllStringFunc(name, func(w string) string { return strings.ToUpper(w[:1]) + w[1:] })
		for _, spelling := range []string{typed, titled, strings.ToUpper(name)} {
			if zone, err := time.LoadLocation(strings.ReplaceAll(spelling, " ", "_")); err == nil && spelling != "" {
				return zone, nil
			}
		}
	}
	return nil, fmt.Errorf(`%s is not a place's time zone; write one like "America/New_York" or "UTC" (timedatectl list-timezones shows all)`, show(value))
}
