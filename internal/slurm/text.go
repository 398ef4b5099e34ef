package slurm

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

var errCut = errors.New("the output is empty or cut short")

// mark is a random text that Slurm is asked to print between fields, or after
// times. It is new for each read, so no job or comment can contain it.
type mark string

func newMark() mark { return mark("@" + rand.Text()[:7]) }

// format returns the value of --Format that ends each field with the mark.
func (m mark) format(fields []string) string {
	return strings.Join(fields, ":"+string(m)+",") + ":" + string(m)
}

// timeFormat returns the setting that ends each time with the mark.
func (m mark) timeFormat() string { return "SLURM_TIME_FORMAT=%s" + string(m) }

// cut fills fields from the start of text, and returns the rest.
func (m mark) cut(text string, fields []string) (rest string, ok bool) {
	for i := range fields {
		end := m.index(text)
		if end < 0 {
			return "", false
		}
		fields[i], text = text[:end], text[end+len(m):]
	}
	return text, true
}

// index is strings.Index, but quicker when the mark is a few bytes away.
func (m mark) index(text string) int {
	first := m[0]
	for i := range len(text) {
		if text[i] == first && strings.HasPrefix(text[i:], string(m)) {
			return i
		}
	}
	return -1
}

// cutRow is cut for fields that end a line.
func (m mark) cutRow(text string, fields []string) (rest string, ok bool) {
	text, _ = m.cut(text, fields)
	return strings.CutPrefix(text, "\n")
}

// words holds one copy of each text that a snapshot takes from a listing. A
// mere slice would keep the whole listing in memory.
type words map[string]string

func (w words) own(text string) string {
	owned, ok := w[text]
	if !ok {
		owned = strings.Clone(text)
		w[owned] = owned
	}
	return owned
}

// pairs yields the KEY=VALUE words of a line.
func pairs(line string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for word := range strings.SplitSeq(line, " ") {
			if key, value, ok := strings.Cut(word, "="); ok && !yield(key, value) {
				return
			}
		}
	}
}

// valueOf returns the word after the first key in text, or "" if there is none.
func valueOf(text, key string) string {
	_, value, _ := strings.Cut(text, key)
	if end := strings.IndexAny(value, " \n"); end >= 0 {
		value = value[:end]
	}
	return orEmpty(value)
}

// orEmpty turns Slurm's words for nothing into "".
func orEmpty(value string) string {
	if value == "(null)" || value == "N/A" {
		return ""
	}
	return value
}

func list(value string) []string {
	if value = orEmpty(value); value == "" {
		return nil
	}
	return strings.Split(value, ",")
}

// items splits at the commas that are outside brackets and parentheses.
func items(text string) []string {
	if orEmpty(text) == "" {
		return nil
	}
	depth := 0
	var all []string
	start := 0
	for i, c := range text + "," {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth <= 0:
			if i > start {
				all = append(all, text[start:i])
			}
			start = i + 1
		}
	}
	return all
}

// values parses Slurm's values and keeps the first error, so that a record is checked once.
type values struct{ err error }

func (v *values) fail(kind, text string) {
	v.err = cmp.Or(v.err, fmt.Errorf("%.40q is not %s", text, kind))
}

func (v *values) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		v.fail("a number", text)
		return 0
	}
	return n
}

// optional is number, with 0 for a value that is unset or unlimited.
func (v *values) optional(text string) int {
	switch text {
	case "", "N/A", "*", "UNLIMITED":
		return 0
	}
	return v.number(text)
}

func (v *values) time(text string) time.Time {
	switch text {
	case "N/A", "None", "Unknown", "0":
		return time.Time{}
	}
	return time.Unix(int64(v.number(text)), 0)
}

// longest is in seconds. Slurm allows more than a Duration holds.
const longest = 100 * 365 * 24 * 60 * 60

// limit parses [[DAYS-]HOURS:]MINUTES:SECONDS, with 0 for no limit.
func (v *values) limit(text string) time.Duration {
	switch text {
	case "UNLIMITED", "NOT_SET", "INVALID", "Partition_Limit":
		return 0
	}
	days, clock, ok := strings.Cut(text, "-")
	if !ok {
		days, clock = "0", text
	}
	seconds := 0
	for part := range strings.SplitSeq(clock, ":") {
		seconds = min(seconds*60+min(v.number(part), longest), longest)
	}
	return time.Duration(min(min(v.number(days), longest)*24*60*60+seconds, longest)) * time.Second
}

// scaled parses a number that may end in one of units, each 1,024 times the one before it.
func (v *values) scaled(text, units string) int64 {
	digits, scale := text, 1.0
	if text != "" {
		if i := strings.Index(units, strings.ToUpper(text[len(text)-1:])); i >= 0 {
			digits, scale = text[:len(text)-1], float64(int64(1)<<(10*i))
		}
	}
	n, err := strconv.ParseFloat(digits, 64)
	if n *= scale; err != nil || !(n >= 0 && n < 1<<62) {
		v.fail("an amount", text)
		return 0
	}
	return int64(n)
}

func (v *values) mebibytes(text string) int64 { return v.scaled(text, "MGTP") }
func (v *values) count(text string) int64     { return v.scaled(text, " KMGTP") }
