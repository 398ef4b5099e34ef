package demand

import (
	"slices"
	"strconv"
	"strings"
)

// Limits on a constraint, whose text any user controls.
const (
	maxConstraintBytes   = 4096
	maxConstraintCounts  = 64
	maxConstraintDepth   = 16
	maxConstraintChoices = 64
)

// A test says whether a node with these features will do.
type test func(features []string) bool

func anyNode([]string) bool { return true }

func both(a, b test) test   { return func(f []string) bool { return a(f) && b(f) } }
func either(a, b test) test { return func(f []string) bool { return a(f) || b(f) } }

// A choice is one way to meet a constraint. "[a|b]" has two: all of the job's
// nodes have a, or all have b.
type choice struct {
	every  test
	counts []count
}

// A count is "a*2": at least that many of the job's nodes pass the test.
type count struct {
	test  test
	nodes int
}

// parseConstraint returns no choices for text that makes no sense.
func parseConstraint(text string) []choice {
	if text == "" {
		return []choice{{every: anyNode}}
	}
	if len(text) > maxConstraintBytes || strings.Count(text, "*") > maxConstraintCounts {
		return nil
	}
	p := constraintParser{rest: text}
	choices := p.expression(0, false)
	if p.rest != "" {
		return nil
	}
	return choices
}

type constraintParser struct{ rest string }

func (p *constraintParser) accept(token string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *constraintParser) word() string {
	end := strings.IndexAny(p.rest, "&,|()[]*")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}

// expression reads from left to right: Slurm gives & no precedence over |.
func (p *constraintParser) expression(depth int, inBrackets bool) []choice {
	left := p.term(depth)
	for left != nil {
		join := both
		if p.accept("|") {
			join = either
			if inBrackets {
				right := p.term(depth)
				if right == nil || len(left)+len(right) > maxConstraintChoices {
					return nil
				}
				left = append(left, right...)
				continue
			}
		} else if !p.accept("&") && !p.accept(",") {
			break
		}
		left = combine(left, p.term(depth), join)
	}
	return left
}

func combine(left, right []choice, join func(a, b test) test) []choice {
	if len(left)*len(right) > maxConstraintChoices {
		return nil
	}
	var joined []choice
	for _, l := range left {
		for _, r := range right {
			joined = append(joined, choice{join(l.every, r.every), slices.Concat(l.counts, r.counts)})
		}
	}
	return joined
}

func (p *constraintParser) term(depth int) []choice {
	var choices []choice
	switch {
	case depth > maxConstraintDepth:
		return nil
	case p.accept("("):
		if choices = p.expression(depth+1, false); !p.accept(")") {
			return nil
		}
	case p.accept("["):
		if choices = p.expression(depth+1, true); !p.accept("]") {
			return nil
		}
	default:
		name := p.word()
		if name == "" {
			return nil
		}
		choices = []choice{{every: func(f []string) bool { return slices.Contains(f, name) }}}
	}
	if !p.accept("*") {
		return choices
	}
	nodes, err := strconv.ParseUint(p.word(), 10, 31)
	if err != nil || len(choices) != 1 {
		return nil
	}
	return []choice{{every: anyNode, counts: []count{{choices[0].every, int(nodes)}}}}
}
