// Teeth removes each of scalerd's safety guards in turn, and requires the
// simulation's tests to fail. It changes no file: the edits go to the compiler
// as an overlay. Run it from the module's root; an argument picks guards by name.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const suite = "./internal/sim/simtest"

func main() {
	if err := run(strings.Join(os.Args[1:], "|")); err != nil {
		fmt.Fprintln(os.Stderr, "teeth:", err)
		os.Exit(1)
	}
}

func run(pattern string) error {
	chosen, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "teeth")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// An entry that is out of date shouldn't take minutes to find.
	var stale []error
	for _, g := range guards {
		_, err := g.overlay(dir)
		stale = append(stale, err)
	}
	if err := errors.Join(stale...); err != nil {
		return err
	}
	if failed, err := test(); err != nil || failed != "" {
		return errors.Join(fmt.Errorf("the suite must pass with every guard in place, and doesn't: %s", failed), err)
	}
	tried, missed := 0, 0
	for _, g := range guards {
		if !chosen.MatchString(g.name) {
			continue
		}
		tried++
		failed, err := g.remove(dir)
		if err == nil && failed == "" {
			err = errors.New("no test fails without it")
		}
		if err != nil {
			missed++
			failed = "MISSED: " + err.Error()
		}
		fmt.Printf("%-62s %s\n", g.name, failed)
	}
	if missed > 0 || tried == 0 {
		return fmt.Errorf("%d of %d guards were missed", missed, tried)
	}
	fmt.Printf("the suite fails without any one of %d guards\n", tried)
	return nil
}

// remove runs the suite without the guard, and returns the first test to fail.
func (g guard) remove(dir string) (failed string, err error) {
	overlay, err := g.overlay(dir)
	if err != nil {
		return "", err
	}
	return test("-overlay", overlay)
}

// overlay writes the edited files, and returns the path of their list.
func (g guard) overlay(dir string) (string, error) {
	replace := map[string]string{}
	for i, e := range g.edits {
		path := filepath.Join("internal", e.file)
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(text), e.old); n != 1 {
			return "", fmt.Errorf("%s has %q %d times; update the entry %q", path, e.old, n, g.name)
		}
		replace[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replace[path], []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	return overlay, errors.Join(err, os.WriteFile(overlay, text, 0o600))
}

var failure = regexp.MustCompile(`--- FAIL: (\w+)`)

// test returns the name of the first test to fail. Not building is an error.
func test(flags ...string) (failed string, err error) {
	out, err := exec.Command("go", append([]string{"test", suite, "-failfast", "-vet=off"}, flags...)...).CombinedOutput()
	if match := failure.FindSubmatch(out); match != nil {
		return string(match[1]), nil
	}
	if err != nil {
		return "", fmt.Errorf("%w: %.500s", err, out)
	}
	return "", nil
}
