package config

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Error is a policy file that can't be read or isn't valid. Commands exit with
// status 2 on it.
type Error struct {
	File     string
	Problems []Problem // in the file's order
	cause    error
}

// Problem is one fault in a policy file.
type Problem struct {
	Line    int    `json:"line,omitempty"` // 0 for the file as a whole
	Key     string `json:"key,omitempty"`  // such as group.spot.max
	Message string `json:"message"`        // what is wrong, and the fix
}

// Error gives one line to each problem, as FILE:LINE: KEY: MESSAGE.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		place := e.File
		if p.Line > 0 {
			place += fmt.Sprintf(":%d", p.Line)
		}
		if p.Key != "" {
			place += ": " + p.Key
		}
		lines[i] = strings.Map(printable, place+": "+p.Message)
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the system's error for a file that couldn't be read.
func (e *Error) Unwrap() error { return e.cause }

func fileError(name, format string, args ...any) *Error {
	return &Error{File: name, Problems: []Problem{{Message: fmt.Sprintf(format, args...)}}}
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return unicode.ReplacementChar
}

// clip keeps a user's text short enough for a message.
func clip(text string) string {
	const width = 80
	if len(text) <= width {
		return text
	}
	return strings.ToValidUTF8(text[:width], "") + "…"
}

// closest returns the choice of which word is most likely a misspelling.
func closest(word string, choices []string) (best string, found bool) {
	word = strings.ToLower(clip(word))
	least := min(len(word)/3+1, 4) + 1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	if best != "" {
		return best, true
	}
	for _, choice := range choices {
		if min(len(word), len(choice)) >= 3 && (strings.HasPrefix(word, choice) || strings.HasPrefix(choice, word)) {
			return choice, true
		}
	}
	return "", false
}

// suggest says what to write in place of a word that isn't among the choices.
func suggest(word string, choices []string) string {
	if best, ok := closest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of " + strings.Join(choices, ", ")
}
