package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Load reads and checks a policy file. Every error is an *Error.
func Load(path string) (*Policy, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// readFile reads just enough past the size limit for Parse to refuse it.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, readError(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, readError(path, err)
	}
	return text, nil
}

func readError(path string, cause error) error {
	fix := "name the policy file with --config, or write one with scalerd init"
	if errors.Is(cause, fs.ErrPermission) {
		fix = "let this user read it"
	}
	err := fileError(path, "can't read the policy file: %v; %s", cmp.Or(errors.Unwrap(cause), cause), fix)
	err.cause = cause
	return err
}

// Parse checks the text of a policy file. The name stands in messages, and
// relative paths in the text start from its folder. Every error is an *Error.
func Parse(name string, text []byte) (*Policy, error) {
	root, err := decode(name, text)
	if err != nil {
		return nil, err
	}
	r := reader{file: name, refused: map[*entry]bool{}}
	policy := r.policy(root)
	if len(r.problems) == 0 {
		return policy, nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Line - b.Line })
	if r.unlisted {
		r.problems = append(r.problems, Problem{Message: "there are more problems; fix these and check again"})
	}
	return nil, &Error{File: name, Problems: r.problems}
}

// reader builds a Policy, and collects problems instead of stopping at one.
type reader struct {
	file     string
	problems []Problem
	unlisted bool
	refused  map[*entry]bool // bad values, left out of later checks so that a fault is told once
}

func (r *reader) report(at *entry, format string, args ...any) {
	const mostListed = 50
	problem := Problem{Line: at.line, Key: at.path, Message: fmt.Sprintf(format, args...)}
	switch {
	case slices.Contains(r.problems, problem):
	case len(r.problems) == mostListed:
		r.unlisted = true
	default:
		r.problems = append(r.problems, problem)
	}
}

// sound reports whether none of the entries was refused.
func (r *reader) sound(entries ...*entry) bool {
	return !slices.ContainsFunc(entries, func(e *entry) bool { return r.refused[e] })
}

func (r *reader) policy(root *entry) *Policy {
	r.table(root, rootSection)
	p := &Policy{
		Daemon: read(r, root.get("daemon"), daemonSection, daemonKeys),
		Slurm:  read(r, root.get("slurm"), slurmSection, slurmKeys),
		PCS:    read(r, root.get("pcs"), pcsSection, pcsKeys),
		ASG:    read(r, root.get("asg"), asgSection, asgKeys),
		EKS:    read(r, root.get("eks"), eksSection, eksKeys),
		Batch:  read(r, root.get("batch"), batchSection, batchKeys),
		GCE:    read(r, root.get("gce"), gceSection, gceKeys),
		GKEAWS: read(r, root.get("gke-aws"), gkeAWSSection, gkeAWSKeys),
		Budget: read(r, root.get("budget"), budgetSection, budgetKeys),
	}
	r.anchor(&p.Daemon.StateDir)
	r.anchor(&p.Slurm.BinDir)

	groups := r.named(root.get("group"), maxGroups)
	if len(groups) == 0 && len(r.problems) == 0 {
		r.report(root, "the file names no group; add a [group.NAME] table with a max")
	}
	var poolOf map[string]*entry
	p.Pools, poolOf = r.pools(r.named(root.get("pool"), maxPools), groups)
	p.Groups = r.groups(groups, poolOf, root.get("defaults"))

	r.checkProviderTables(p, root)
	r.checkNodes(p.Groups, root)
	if r.checkWindowCount(p.Groups, root) {
		r.checkFloors(p, root.get("budget"))
	}
	return p
}

// anchor makes a path absolute, so that the daemon and a command run from
// another folder agree on it.
func (r *reader) anchor(path *string) {
	if *path == "" || filepath.IsAbs(*path) {
		return
	}
	*path = filepath.Join(filepath.Dir(r.file), *path)
	if absolute, err := filepath.Abs(*path); err == nil {
		*path = absolute
	}
}

// read returns a table's values over its defaults. The table may be nil.
func read[T any](r *reader, table *entry, s section, keys schema[T]) T {
	t := keys.defaults()
	r.table(table, s)
	fill(r, &t, table, keys)
	return t
}

func fill[T any](r *reader, into *T, table *entry, keys schema[T]) {
	for _, k := range keys {
		if e := table.get(k.name); e != nil && r.sound(e) {
			if err := k.set(into, e.value); err != nil {
				r.report(e, "%v", err)
				r.refused[e] = true
			}
		}
	}
}

// table checks that an entry is a table, and knows all of its keys.
func (r *reader) table(e *entry, s section) {
	if e == nil || !r.isTable(e) {
		return
	}
	for _, f := range e.fields {
		if slices.Contains(s.keys, f.name) || r.unlisted {
			continue
		}
		r.report(f, "%s", stray(f, s))
		// The key that was meant must not also be reported as missing.
		if meant, ok := closest(f.name, s.keys); ok && e.get(meant) == nil {
			if f.byName != nil {
				e.byName[meant] = f
			} else if home(f.name) == "" {
				e.byName[meant], r.refused[f] = f, true
			}
		}
	}
}

func (r *reader) isTable(e *entry) bool {
	if e.byName == nil {
		r.report(e, "%s is not a table; write the header [%s], in single brackets, with the keys below it", show(e.value), e.path)
		r.refused[e] = true
	}
	return e.byName != nil
}

func stray(e *entry, s section) string {
	if e.byName != nil || len(e.items) > 0 && e.items[0].byName != nil {
		if _, near := closest(e.name, s.keys); !near && s.header != "" {
			return "unknown table; a name can't hold a dot, and only a schedule may stand inside a group"
		}
		return "unknown table; " + suggest(e.name, s.keys)
	}
	if header := home(e.name); header != "" {
		return "this key belongs in " + header + "; move it below that header"
	}
	if s.header == "" {
		return "unknown key, above every table; move it below its table's header, or remove it"
	}
	return "unknown key; " + suggest(e.name, s.keys)
}

// home names the tables that have a key.
func home(name string) string {
	var headers []string
	for _, s := range sections {
		if slices.Contains(s.keys, name) {
			headers = append(headers, s.header)
		}
	}
	return strings.Join(headers, " or ")
}

// A name goes into reservation names, command arguments and metric labels.
var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// named returns the [KIND.NAME] tables of one kind.
func (r *reader) named(kind *entry, limit int) []*entry {
	switch {
	case kind == nil:
		return nil
	case kind.byName == nil:
		r.report(kind, "write each one as a table with a name: [%s.NAME]", kind.name)
		return nil
	case len(kind.fields) > limit:
		r.report(kind, "%d tables are more than the limit of %d; merge or remove some", len(kind.fields), limit)
		return nil
	}
	var tables []*entry
	for _, e := range kind.fields {
		if e.byName == nil && e.items == nil {
			r.report(e, "this key is in a table with no name; write the header as [%s.NAME]", kind.name)
			continue
		}
		if !safeName.MatchString(e.name) {
			r.report(e, "a name is 1 to 63 letters, digits, - and _, and starts with a letter or digit; rename it")
		}
		if twin := findFold(tables, e.name); twin != nil {
			r.report(e, "the name differs from %s on line %d only in letter case; merge the two, or rename one", twin.path, twin.line)
		}
		if r.isTable(e) {
			tables = append(tables, e)
		}
	}
	return tables
}

func findFold(tables []*entry, name string) *entry {
	for _, e := range tables {
		if strings.EqualFold(e.name, name) {
			return e
		}
	}
	return nil
}
