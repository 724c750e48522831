package testkit

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Snippet is the code between two fences.
type Snippet struct {
	Page  string
	Place string // the page and line
	Text  string
}

// Snippets returns the blocks of some languages in README.md and docs/*.md, in order.
func Snippets(root string, languages ...string) (blocks []Snippet, err error) {
	pages, err := fs.Glob(os.DirFS(root), "docs/*.md")
	for _, page := range append([]string{"README.md"}, pages...) {
		text, err := fs.ReadFile(os.DirFS(root), page)
		if err != nil {
			return nil, err
		}
		inside, wanted := false, false
		for i, line := range strings.Split(string(text), "\n") {
			if language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); fence {
				inside = !inside
				wanted = inside && slices.Contains(languages, language)
				if wanted {
					blocks = append(blocks, Snippet{Page: page, Place: fmt.Sprint(page, ":", i+1)})
				}
			} else if wanted {
				blocks[len(blocks)-1].Text += line + "\n"
			}
		}
	}
	return blocks, err
}
