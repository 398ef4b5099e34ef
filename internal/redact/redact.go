// Package redact takes secrets, identities and control codes out of text that others wrote.
// A service or a proxy may quote a whole request in its error.
package redact

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"unicode"
)

const hidden = "[hidden]"

// Each pattern's first group stays, and the rest of its match is hidden.
var (
	secrets = []*regexp.Regexp{
		regexp.MustCompile(`(?i)((?:(?:security|session|access|refresh|identity|subject|\bid)[-_]?token|secret[-_]?access[-_]?key|` +
			`client_secret|assertion|password|signature|jwt)[\\"']*[:=] ?[\\"'\[]*)[\w/+=.~%-]{8,}`),
		regexp.MustCompile(`(\b(?:Bearer|Basic) )[\w/+=.~-]{8,}`),
		regexp.MustCompile(`(://[^\s"/:@]*:)[^\s"]*@`),  // a URL's password
		regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w.-]+`), // a JSON web token
		regexp.MustCompile(`()\$2[abxy]?\$[\w./$]+`),    // a bcrypt hash
	}
	identities = []*regexp.Regexp{
		regexp.MustCompile(`()\barn:aws[\w-]*:[^\s"',)]+`),
		regexp.MustCompile(`((?:^|[^\w.-]))\d{12}\b`), // an AWS account
		regexp.MustCompile(`()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`),
		regexp.MustCompile(`()[\w.+-]+@[\w-]+\.[A-Za-z][\w.-]*\w`), // a Google principal
	}
)

// shortest keeps a placeholder such as "x" from being hidden in every word.
const shortest = 8

// Secrets hides keys, tokens, passwords and their hashes.
func Secrets(text string) string {
	for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "SLURM_JWT"} {
		if value := os.Getenv(name); len(value) >= shortest {
			text = strings.ReplaceAll(text, value, hidden)
		}
	}
	return hide(text, secrets)
}

// Public also hides cloud accounts and principals, for text that anyone may read.
func Public(text string) string { return hide(Secrets(text), identities) }

func hide(text string, patterns []*regexp.Regexp) string {
	for _, pattern := range patterns {
		text = pattern.ReplaceAllString(text, "${1}"+hidden)
	}
	return text
}

// Printable replaces whatever could end a line or steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// PublicJSON applies Public to each sentence in valid JSON. A string of one
// word is a name or a time, which scalerd chose.
func PublicJSON(document []byte) []byte {
	return jsonString.ReplaceAllFunc(document, func(literal []byte) []byte {
		var text string
		if !bytes.Contains(literal, []byte(" ")) || json.Unmarshal(literal, &text) != nil {
			return literal
		}
		literal, _ = json.Marshal(Public(text)) // any string can be encoded
		return literal
	})
}

// Error returns err with no secret in its text.
func Error(err error) error { return redacted{err} }

type redacted struct{ cause error }

func (r redacted) Error() string { return Secrets(r.cause.Error()) }
func (r redacted) Unwrap() error { return r.cause }
