package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"scalerd/internal/demand"
)

// declared finds the values of a string type's exported constants in a package's source, since Go can't list them.
func declared[T ~string](t *testing.T, dir, typeName string) []T {
	t.Helper()
	constant := regexp.MustCompile(`(?m)^(?:const |\t)[A-Z]\w* +` + regexp.QuoteMeta(typeName) + ` += "(.+?)"`)
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	var values []T
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range constant.FindAllSubmatch(source, -1) {
			values = append(values, T(match[1]))
		}
	}
	if len(values) == 0 {
		t.Fatalf("%s declares no constant of type %s", dir, typeName)
	}
	return values
}

func TestEveryLimitHasARemedyAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, limit := range declared[Limit](t, ".", "Limit") {
		if limitRemedies[limit] == "" {
			t.Errorf("the limit %s has no remedy", limit)
		}
		if !strings.Contains(string(manual), "`"+string(limit)+"`") {
			t.Errorf("troubleshooting.md doesn't name the limit %s", limit)
		}
	}
}

func TestEveryCauseHasWordsAndARemedy(t *testing.T) {
	all := append(declared[demand.Cause](t, "../demand", "Cause"), declared[demand.Cause](t, ".", "demand.Cause")...)
	for _, cause := range all {
		if whyUnhelped[cause] == "" || causeRemedies[cause] == "" {
			t.Errorf("the cause %s has the words %q and the remedy %q", cause, whyUnhelped[cause], causeRemedies[cause])
		}
	}
}
