// Package hostlist reads and writes Slurm's lists of node names, such as "spot-[1-4,7],gpu-1".
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Limit is the most names that a list may expand to.
const Limit = 1 << 18

const (
	maxDigits   = 18  // what fits an int64
	maxName     = 255 // as for a host name
	maxBrackets = 8   // in one item; each copies every name
)

// ErrTooLarge is returned for a list of more than Limit names.
var ErrTooLarge = fmt.Errorf("it names more than %d nodes", Limit)

// Expand returns the names in a list, in the list's order. Commas or white
// space part its items, and an item may have several brackets: "r[1-2]n[01-16]".
func Expand(list string) ([]string, error) {
	var names []string
	for rest := list; rest != ""; {
		end := itemEnd(rest)
		if end > 0 {
			item, err := expandItem(rest[:end], Limit-len(names))
			if err != nil {
				return nil, fmt.Errorf("node list %.80q: %w", list, err)
			}
			names = append(names, item...)
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return names, nil
}

// itemEnd finds the first separator outside brackets.
func itemEnd(list string) int {
	inside := false
	for i := range len(list) {
		switch list[i] {
		case '[':
			inside = true
		case ']':
			inside = false
		case ',', ' ', '\t', '\r', '\n':
			if !inside {
				return i
			}
		}
	}
	return len(list)
}

func expandItem(item string, room int) ([]string, error) {
	if strings.Count(item, "[") > maxBrackets {
		return nil, fmt.Errorf("a name has more than %d brackets", maxBrackets)
	}
	names := []string{""}
	for item != "" {
		text, rest, bracket := strings.Cut(item, "[")
		if strings.Contains(text, "]") {
			return nil, errors.New(`a "]" has no "["`)
		}
		numbers := []string{""}
		if bracket {
			ranges, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New(`a "[" is not closed`)
			}
			var err error
			if numbers, err = expandRanges(ranges, room/len(names)); err != nil {
				return nil, err
			}
			rest = after
		}
		if len(slices.MaxFunc(names, byLength))+len(text)+len(slices.MaxFunc(numbers, byLength)) > maxName {
			return nil, fmt.Errorf("a name is longer than %d characters", maxName)
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+text+number)
			}
		}
		names, item = longer, rest
	}
	if len(names) > room {
		return nil, ErrTooLarge
	}
	return names, nil
}

func byLength(a, b string) int { return len(a) - len(b) }

func expandRanges(ranges string, room int) ([]string, error) {
	var numbers []string
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		low, lowErr := strconv.ParseUint(from, 10, 63)
		high, highErr := strconv.ParseUint(to, 10, 63)
		if lowErr != nil || highErr != nil || low > high || len(from) > maxDigits {
			return nil, fmt.Errorf("%.40q is not a number or a rising range such as 1-8", item)
		}
		if high-low >= uint64(room-len(numbers)) {
			return nil, ErrTooLarge
		}
		for n := low; n <= high; n++ {
			numbers = append(numbers, padded(n, len(from)))
		}
	}
	return numbers, nil
}

func padded(n uint64, width int) string {
	digits := strconv.FormatUint(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

// Compress writes names as a short list, in natural order and without repeats.
func Compress(names []string) string {
	names = slices.Compact(slices.SortedFunc(slices.Values(names), Compare))
	var items []string
	for len(names) > 0 {
		prefix, digits := splitNumber(names[0])
		numbers := []string{digits}
		for _, name := range names[1:] {
			p, d := splitNumber(name)
			if p != prefix || d == "" || digits == "" {
				break
			}
			numbers = append(numbers, d)
		}
		if len(numbers) == 1 {
			items = append(items, names[0])
		} else {
			items = append(items, prefix+"["+compressNumbers(numbers)+"]")
		}
		names = names[len(numbers):]
	}
	return strings.Join(items, ",")
}

func compressNumbers(numbers []string) string {
	var ranges []string
	for len(numbers) > 0 {
		item := numbers[0]
		first, _ := strconv.ParseUint(item, 10, 63) // splitNumber gives only digits that fit
		n := 1
		for n < len(numbers) && numbers[n] == padded(first+uint64(n), len(item)) {
			n++
		}
		if n > 1 {
			item += "-" + numbers[n-1]
		}
		ranges, numbers = append(ranges, item), numbers[n:]
	}
	return strings.Join(ranges, ",")
}

func splitNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRight(name, "0123456789")
	if len(name)-len(prefix) > maxDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

// Compare orders names naturally: spot-2 comes before spot-10.
func Compare(a, b string) int {
	x, y := a, b
	for x != "" && y != "" {
		i, j := countDigits(x), countDigits(y)
		if i == 0 || j == 0 {
			if x[0] != y[0] {
				return cmp.Compare(x[0], y[0])
			}
			x, y = x[1:], y[1:]
			continue
		}
		m, n := strings.TrimLeft(x[:i], "0"), strings.TrimLeft(y[:j], "0")
		if order := cmp.Or(cmp.Compare(len(m), len(n)), strings.Compare(m, n)); order != 0 {
			return order
		}
		x, y = x[i:], y[j:]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

func countDigits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
