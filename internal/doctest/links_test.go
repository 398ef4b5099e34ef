// Package doctest checks the project's Markdown files.
package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors are the names that GitHub gives to a page's headings.
func anchors(page []byte) []string {
	var names []string
	for _, match := range heading.FindAllSubmatch(codeBlock.ReplaceAll(page, nil), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(string(match[1])), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func resolves(tree fs.FS, page, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	if file != "" {
		page = path.Join(path.Dir(page), file)
	}
	if anchor == "" {
		_, err := fs.Stat(tree, page)
		return err == nil
	}
	text, err := fs.ReadFile(tree, page)
	return err == nil && slices.Contains(anchors(text), anchor)
}

// deadLinks are the page's relative links that lead to no file or heading.
func deadLinks(t *testing.T, tree fs.FS, page string) []string {
	t.Helper()
	text, err := fs.ReadFile(tree, page)
	if err != nil {
		t.Fatal(err)
	}
	prose := codeSpan.ReplaceAll(codeBlock.ReplaceAll(text, nil), nil)
	var dead []string
	for _, match := range link.FindAllSubmatch(prose, -1) {
		if target := string(match[1]); !strings.Contains(target, "://") && !resolves(tree, page, target) {
			dead = append(dead, target)
		}
	}
	return dead
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	tree := os.DirFS("../..")
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := fs.Glob(tree, pattern)
		if err != nil || len(pages) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, page := range pages {
			for _, target := range deadLinks(t, tree, page) {
				t.Errorf("%s links to %s, which doesn't exist", page, target)
			}
		}
	}
}

func TestDeadLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"a.md":      {Data: []byte("# Why doesn't `it` grow?\n```sh\n# comment\n```\n")},
		"docs/b.md": {Data: []byte("# B\n[1](../a.md#why-doesnt-it-grow) [2](#b) [3](a.md) [4](../a.md#comment) `[5](code)`")},
	}
	if got, want := deadLinks(t, tree, "docs/b.md"), []string{"a.md", "../a.md#comment"}; !slices.Equal(got, want) {
		t.Errorf("dead links are %q, want %q", got, want)
	}
}
