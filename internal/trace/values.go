package trace

import (
	"strconv"
	"strings"
	"time"
)

// parseTime reads sacct's times, which are local, or Unix seconds as with
// SLURM_TIME_FORMAT=%s. A time that hasn't come is 0.
func parseTime(text string) (unix int64, ok bool) {
	switch text {
	case "", "None", "Unknown":
		return 0, true
	}
	for _, layout := range []string{"2006-01-02T15:04:05", time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t.Unix(), t.Unix() >= 0 && t.Unix() < maxNumber
		}
	}
	// A smaller number is a spreadsheet's count of days.
	const earliest = 100_000_000
	unix, err := strconv.ParseInt(text, 10, 64)
	return unix, err == nil && (unix == 0 || unix >= earliest && unix < maxNumber)
}

// parseElapsed reads [DD-[HH:]]MM:SS, or ElapsedRaw's seconds.
func parseElapsed(text string) (seconds int64, ok bool) {
	var days uint64
	if before, clock, found := strings.Cut(text, "-"); found {
		var err error
		if days, err = strconv.ParseUint(before, 10, 15); err != nil || !strings.Contains(clock, ":") {
			return 0, false
		}
		text = clock
	}
	if strings.Count(text, ":") > 2 {
		return 0, false
	}
	for part := range strings.SplitSeq(text, ":") {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return 0, false
		}
		seconds = seconds*60 + int64(n)
	}
	seconds += int64(days) * 24 * 60 * 60
	return seconds, seconds < maxNumber
}

// parseCPUs reads a count, which sacct may shorten to 1.50K, or a list of TRES.
func parseCPUs(text string) (cpus int64, ok bool) {
	if text == "" || strings.Contains(text, "=") {
		_, count, found := strings.Cut(","+text, ",cpu=")
		if !found {
			return 0, true
		}
		text, _, _ = strings.Cut(count, ",")
	}
	if count, short := strings.CutSuffix(text, "K"); short {
		n, err := strconv.ParseFloat(count, 64)
		return int64(n * 1024), err == nil && n >= 0 && n*1024 < maxNumber
	}
	return parseNumber(text)
}
