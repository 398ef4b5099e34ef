package trace

import (
	"slices"
	"strings"
	"unicode"
)

// separators are -P's own, and the usual values of --delimiter.
const separators = "|,;\t"

// freeText are the columns whose values sacct prints with any separator in them.
var freeText = []string{
	"jobname", "comment", "admincomment", "systemcomment", "constraints", "submitline", "workdir", "extra",
	"stdin", "stdout", "stderr", "account", "wckey", "nodelist", "alloctres", "reqtres",
}

// table is the layout of sacct's output.
type table struct {
	header    string
	names     []string // in lower case
	separator string   // empty for fixed width
	ends      []int    // of the fixed columns, from the dashes under the header
}

func newTable(header string) table {
	t := table{header: header, names: strings.Fields(strings.ToLower(header))}
	if at := strings.IndexAny(header, separators); at >= 0 {
		t.separator = header[at : at+1]
		t.names = trimAll(strings.Split(strings.ToLower(header), t.separator))
	}
	return t
}

func trimAll(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimFunc(cells[i], func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
	}
	return cells
}

// find returns the first of the named columns that the table has, or -1.
func (t *table) find(names ...string) int {
	for _, name := range names {
		if at := slices.Index(t.names, name); at >= 0 {
			return at
		}
	}
	return -1
}

// readRule reports whether a line has no data, and takes the columns' widths from a line of dashes.
func (t *table) readRule(line string) bool {
	if strings.Trim(line, `- "`+separators) != "" {
		return false
	}
	if t.separator == "" && len(strings.Fields(line)) == len(t.names) {
		t.ends = nil
		for i := range line {
			if line[i] == '-' && !strings.HasPrefix(line[i+1:], "-") {
				t.ends = append(t.ends, i+1)
			}
		}
	}
	return true
}

// readings returns each way in which a line can be cut into the table's columns.
// sacct escapes nothing, so a separator too many may belong to any free text.
func (t *table) readings(line string) [][]string {
	if t.ends != nil {
		return [][]string{t.fixedCells(line)}
	}
	cells := strings.Fields(line)
	if t.separator != "" {
		cells = trimAll(strings.Split(line, t.separator))
	}
	extra := len(cells) - len(t.names)
	if extra == 0 {
		return [][]string{cells}
	}
	var readings [][]string
	for i, name := range t.names {
		if extra > 0 && slices.Contains(freeText, name) && len(readings) < len(freeText) {
			joined := strings.Join(cells[i:i+extra+1], t.separator)
			readings = append(readings, slices.Concat(cells[:i], []string{joined}, cells[i+extra+1:]))
		}
	}
	return readings
}

// fixedCells cuts a line at the columns' ends. sacct shortens text to fit, but a
// number or a duration, such as 10-00:00:00, pushes the rest of the line along.
func (t *table) fixedCells(line string) []string {
	cells, from, pushed := make([]string, len(t.ends)), 0, 0
	for i, end := range t.ends {
		end = min(end+pushed, len(line))
		for end < len(line) && line[end] != ' ' {
			end, pushed = end+1, pushed+1
		}
		cells[i], from = line[from:end], end
	}
	return trimAll(cells)
}
