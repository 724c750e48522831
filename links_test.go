package tenon_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	markdownLink    = regexp.MustCompile(`\]\(([^)#:\s]*)(?:#([^)\s]+))?\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	markdownCode    = regexp.MustCompile("(?s)```.*?```")
	codeSpan        = regexp.MustCompile("`[^`\n]*`")
	notInAnchor     = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md", "CHANGELOG.md", "examples/README.md", "bench/peer/README.md") {
		for _, link := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return markdownCode.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	for _, heading := range markdownHeading.FindAllStringSubmatch(prose(t, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
