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
	replace := map[string]string{}
	for i, e := range g.edits {
		path := filepath.Join("internal", e.file)
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(text), e.old); n != 1 {
			return "", fmt.Errorf("%s has %q %d times; bring the guard's entry up to date", path, e.old, n)
		}
		replace[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replace[path], []byte(strings.Replace(string(text), e.old, e.new, 1)), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := errors.Join(err, os.WriteFile(overlay, text, 0o600)); err != nil {
		return "", err
	}
	return test("-overlay", overlay)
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
