package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// entry is a TOML value and its place in the file.
type entry struct {
	name  string // the key's last part
	path  string // the whole key
	line  int
	value any // as the TOML decoder gives it

	fields []*entry // of a table, in the file's order
	items  []*entry // of an array of tables
	byName map[string]*entry
}

// get returns a table's field, or nil. A nil table has no fields.
func (e *entry) get(name string) *entry {
	if e == nil {
		return nil
	}
	return e.byName[name]
}

// decode turns a file's bytes into its root table.
func decode(name string, data []byte) (*entry, error) {
	if len(data) > maxFileSize {
		return nil, fileError(name, "the file is larger than the limit of %d MiB; check that it is the policy file", maxFileSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fileError(name, "%v; save the file as UTF-8", err)
	}
	text := string(data)
	if err := checkShape(text); err != nil {
		return nil, fileError(name, "%v; check that it is the policy file", err)
	}
	var values map[string]any
	meta, err := toml.Decode(text, &values)
	if err != nil {
		return nil, &Error{File: name, Problems: []Problem{syntaxProblem(text, err)}}
	}
	root := newEntry("", nil, values)
	root.locate(text, meta.Keys())
	root.order()
	return root, nil
}

func newEntry(name string, path toml.Key, value any) *entry {
	e := &entry{name: name, path: clip(path.String()), value: value}
	switch value := value.(type) {
	case map[string]any:
		e.byName = make(map[string]*entry, len(value))
		for name, v := range value {
			e.byName[name] = newEntry(name, append(slices.Clip(path), clip(name)), v)
			e.fields = append(e.fields, e.byName[name])
		}
	case []map[string]any:
		for _, v := range value {
			e.items = append(e.items, newEntry(name, path, v))
		}
	case []any:
		for _, v := range value {
			e.items = append(e.items, newEntry(name, path, v))
		}
	}
	return e
}

const quoted = `"""(?s:.*?)"""|'''(?s:.*?)'''|"(?:\\.|[^"\\\n])*"|'[^'\n]*'`

var (
	stringOrComment = regexp.MustCompile(quoted + `|#.*`)
	// A word that "=", "]" or "." follows can be part of a key.
	token = regexp.MustCompile(`#.*|(` + quoted + `|[\w-]+)([ \t]*[=\].])?`)
)

// checkShape refuses what would make the decoder slow or large: it keeps a copy
// of the whole path of each key.
func checkShape(text string) error {
	keys := 0
	for rest := text; ; {
		m := token.FindStringSubmatchIndex(rest)
		if m == nil {
			break
		}
		if m[4] >= 0 {
			if keys++; keys > maxKeys {
				return fmt.Errorf("the file has more than the limit of %d keys", maxKeys)
			}
			if m[3]-m[2] > maxKeyLength {
				return fmt.Errorf("%s is longer than a key's limit of %d bytes", clip(rest[m[2]:m[3]]), maxKeyLength)
			}
		}
		rest = rest[m[1]:]
	}
	var brackets, dots int
	for _, c := range stringOrComment.ReplaceAllString(text, "") {
		switch c {
		case '[', '{':
			brackets++
		case ']', '}':
			brackets--
		case '.':
			dots++
		case '=', ',', '\n':
			dots = 0
		}
		if max(brackets, dots) > maxNesting {
			return fmt.Errorf("keys or brackets nest deeper than the limit of %d", maxNesting)
		}
	}
	return nil
}

// locate gives entries their lines. The decoder keeps its positions to itself,
// but lists the keys in the file's order, so one pass over the text finds them.
func (e *entry) locate(text string, keys []toml.Key) {
	line, counted := 1, 0
	opened := map[*entry]int{}
	for _, m := range token.FindAllStringSubmatchIndex(text, -1) {
		if len(keys) == 0 {
			return
		}
		if key := keys[0]; m[4] >= 0 && text[m[5]-1] != '.' && strings.Trim(text[m[2]:m[3]], `"'`) == key[len(key)-1] {
			line += strings.Count(text[counted:m[0]], "\n")
			counted = m[0]
			e.mark(key, line, opened)
			keys = keys[1:]
		}
	}
}

// mark records a key's line. opened counts the [[headers]] seen of each array.
func (e *entry) mark(key toml.Key, line int, opened map[*entry]int) {
	for i, name := range key {
		if e = e.get(name); e == nil {
			return
		}
		if e.line == 0 {
			e.line = line
		}
		if _, ok := e.value.([]map[string]any); ok {
			if i == len(key)-1 {
				opened[e]++
			}
			e = e.items[min(max(opened[e], 1), len(e.items))-1]
			if e.line == 0 {
				e.line = line
			}
		}
	}
}

// order sorts fields as in the file. An entry with no line takes its parent's.
func (e *entry) order() {
	for _, child := range slices.Concat(e.fields, e.items) {
		if child.line == 0 {
			child.line = e.line
		}
		child.order()
	}
	slices.SortFunc(e.fields, func(a, b *entry) int {
		if a.line != b.line {
			return a.line - b.line
		}
		return strings.Compare(a.name, b.name)
	})
}

var (
	assignment   = regexp.MustCompile(`^\s*([\w.-]+)\s*=\s*([^"'\[{#]*?)\s*(#.*)?$`)
	commaDecimal = regexp.MustCompile(`^\d+,\d+$`)
)

func syntaxProblem(text string, err error) Problem {
	var syntax toml.ParseError
	if !errors.As(err, &syntax) {
		return Problem{Message: err.Error()}
	}
	// An error at a line's end is reported on the next line; the offset is exact.
	line := strings.Count(text[:min(max(syntax.Position.Start, 0), len(text))], "\n")
	source := strings.TrimSpace(strings.Split(text, "\n")[line])
	return Problem{Line: line + 1, Message: fmt.Sprintf("not valid TOML (%s); %s", clip(syntax.Message), syntaxFix(source, syntax.Message))}
}

func syntaxFix(source, message string) string {
	m := assignment.FindStringSubmatch(source)
	switch {
	case strings.Contains(message, "already"):
		return "keep only one of the two"
	case strings.Contains(source, "\x00"):
		return "save the file as UTF-8"
	case strings.Contains(source, "\r"):
		return "lines end in a bare carriage return: save the file with Unix or Windows line ends"
	case strings.HasPrefix(source, "```"):
		return "remove the Markdown code fence"
	case strings.ContainsAny(source, "“”‘’„"):
		return `replace the curly quotes with straight ones (")`
	case strings.ContainsAny(source, "\u00a0\u202f\u200b\ufeff"):
		return "the line holds a no-break or invisible space: type it again"
	case strings.HasPrefix(source, "["):
		return "write a header alone on its line, like [group.spot] or [[group.spot.schedule]]"
	case m == nil:
		return `write each line as key = value, with text in "quotes" and comments after #`
	case m[2] == "":
		return "give " + clip(m[1]) + " a value, or remove the line"
	case commaDecimal.MatchString(m[2]):
		return "write numbers with a decimal point and no commas, like 1200.50"
	case strings.EqualFold(m[2], "true"), strings.EqualFold(m[2], "false"):
		return fmt.Sprintf("write %s = %s", clip(m[1]), strings.ToLower(m[2]))
	}
	return fmt.Sprintf("text needs quotes: %s = %q", clip(m[1]), clip(m[2]))
}
