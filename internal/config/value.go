package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// parser checks a value from the TOML decoder and gives it its type.
type parser[V any] func(value any) (V, error)

// show writes a value as a message should quote it.
func show(value any) string {
	switch v := value.(type) {
	case string:
		return strconv.Quote(clip(v))
	case map[string]any:
		return "a table"
	case []any, []map[string]any:
		return "a list"
	case time.Time:
		return "a date or time"
	}
	return fmt.Sprint(value)
}

func parseText(value any) (string, error) {
	s, ok := value.(string)
	if !ok {
		return "", fmt.Errorf("%s is not text; write one value in quotes", show(value))
	}
	s = strings.TrimSpace(s)
	if strings.ContainsFunc(s, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }) {
		return "", fmt.Errorf("%s holds a control character or isn't UTF-8; type it again", show(value))
	}
	return s, nil
}

// folded returns a string value in lower case with single spaces, else "".
func folded(value any) string {
	s, _ := value.(string)
	return strings.ToLower(strings.Join(strings.Fields(s), " "))
}

func parseBool(value any) (bool, error) {
	switch {
	case value == true, folded(value) == "true":
		return true, nil
	case value == false, folded(value) == "false":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of those", show(value))
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)

func parseNumber(value any) (float64, error) {
	switch v := value.(type) {
	case int64:
		return float64(v), nil
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return v, nil
		}
	case string:
		if n, err := strconv.ParseFloat(folded(v), 64); err == nil && decimal.MatchString(folded(v)) {
			return n, nil
		}
	}
	return 0, fmt.Errorf("%s is not a number; write plain digits, like 12 or 0.5", show(value))
}

func parsePrice(value any) (float64, error) {
	n, err := parseNumber(value)
	if err == nil && n < 0 {
		return 0, fmt.Errorf("%s is negative; write 0 or more", show(value))
	}
	return n, err
}

func parsePositive(value any) (float64, error) {
	n, err := parseNumber(value)
	if err == nil && n <= 0 {
		return 0, fmt.Errorf("%s is too low; write more than 0, or remove the key", show(value))
	}
	return n, err
}

func wholeNumber(least, most int) parser[int] {
	return func(value any) (int, error) {
		n, err := parseNumber(value)
		if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
			return 0, fmt.Errorf("%s is not allowed; write a whole number from %d to %d", show(value), least, most)
		}
		return int(n), nil
	}
}

var parseNodeCount = wholeNumber(0, maxNodes)

func parsePercent(value any) (float64, error) {
	number := value
	digits, marked := strings.CutSuffix(folded(value), "%")
	if marked {
		number = digits
	}
	n, err := parseNumber(number)
	switch {
	case err != nil || n < 0 || n > 100:
		return 0, fmt.Errorf(`%s is not a percentage from 0 to 100; write it like 70 or "70%%"`, show(value))
	case !marked && n > 0 && n < 1:
		return 0, fmt.Errorf(`%g may be a fraction or a percentage; write "%.6g%%" or "%g%%"`, n, n*100, n)
	}
	return n, nil
}

func parsePositivePercent(value any) (float64, error) {
	n, err := parsePercent(value)
	if err == nil && n == 0 {
		return 0, errors.New("0% would allow no node; write more, or remove the key for no limit")
	}
	return n, err
}

func parseStep(value any) (Step, error) {
	if strings.HasSuffix(folded(value), "%") {
		percent, err := parsePositivePercent(value)
		return Step{Percent: percent}, err
	}
	count, err := wholeNumber(1, maxNodes)(value)
	if err != nil {
		return Step{}, fmt.Errorf(`%w or a percentage like "25%%", or remove the key for no limit`, err)
	}
	return Step{Count: count}, nil
}

func oneOf[V ~string](choices ...V) parser[V] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return func(value any) (V, error) {
		word := strings.NewReplacer("_", "-", " ", "-").Replace(folded(value))
		if !slices.Contains(names, word) {
			return "", fmt.Errorf("%s is not a choice; %s", show(value), suggest(word, names))
		}
		return V(word), nil
	}
}

// listOf reads a TOML array, or text with commas between the items.
func listOf[V any](parseItem parser[V]) parser[[]V] {
	return func(value any) ([]V, error) {
		items, ok := value.([]any)
		if !ok {
			items = []any{value}
		}
		var list []V
		for _, item := range items {
			for _, part := range splitCommas(item) {
				v, err := parseItem(part)
				if err != nil {
					return nil, err
				}
				list = append(list, v)
			}
		}
		return list, nil
	}
}

func splitCommas(value any) []any {
	text, ok := value.(string)
	if !ok {
		return []any{value}
	}
	var parts []any
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func pointerTo[V any](parse parser[V]) parser[*V] {
	return func(value any) (*V, error) {
		v, err := parse(value)
		return &v, err
	}
}

func parseListen(value any) (string, error) {
	address := folded(value)
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(address, " /") {
		return "", fmt.Errorf(`%s is not a host and port; write it like "127.0.0.1:9742"`, show(value))
	}
	return address, nil
}

func parseFolder(value any) (string, error) {
	path, err := parseText(value)
	if err == nil && (path == "" || path[0] == '~' || path[0] == '$') {
		return "", fmt.Errorf("%s is not a folder's path (~ and $ aren't expanded); write it in full, or remove the key", show(value))
	}
	return path, err
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

func parseRegion(value any) (string, error) {
	if !regionName.MatchString(folded(value)) {
		return "", fmt.Errorf(`%s is not an AWS region; write it like "us-east-1", or remove the key`, show(value))
	}
	return folded(value), nil
}
