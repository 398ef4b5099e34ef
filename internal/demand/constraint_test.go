package demand

import (
	"slices"
	"strings"
	"testing"
)

func TestAConstraintIsReadUpToEachLimitAndNoFurther(t *testing.T) {
	for limit, constraint := range map[string]func(over int) string{
		"depth": func(over int) string {
			return strings.Repeat("(", maxConstraintDepth+over) + "a" + strings.Repeat(")", maxConstraintDepth+over)
		},
		"choices": func(over int) string { return "[" + strings.Repeat("a|", maxConstraintChoices-1+over) + "a]" },
		"counts":  func(over int) string { return strings.Repeat("a*1&", maxConstraintCounts+over) + "a" },
		"bytes":   func(over int) string { return strings.Repeat("a", maxConstraintBytes+over) },
	} {
		if parseConstraint(constraint(0)) == nil || parseConstraint(constraint(1)) != nil {
			t.Errorf("the limit on %s is not where it is stated", limit)
		}
	}
}

func FuzzConstraint(f *testing.F) {
	for _, seed := range []string{"a&b|c", "[a|b]&[c|d]", "[(a&b)*2&c*1]", "((a)", "a*99999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		choices := parseConstraint(text)
		if len(choices) > maxConstraintChoices {
			t.Fatalf("%d choices", len(choices))
		}
		everyFeature := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("&,|()[]*", r) })
		for _, c := range choices {
			if !c.every(everyFeature) || slices.ContainsFunc(c.counts, func(n count) bool { return n.nodes < 0 || !n.test(everyFeature) }) {
				t.Error("a node with every feature won't do")
			}
		}
	})
}
