package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/cli/internal/records"
)

// textCounts follows the texts whose results may not be what the user expects.
type textCounts struct {
	all              int
	truncated, blank occurrences
}

type occurrences struct {
	count int
	first string // its place
}

func (o *occurrences) add(place string) {
	if o.count == 0 {
		o.first = place
	}
	o.count++
}

func (c *textCounts) add(t textInput, result records.Record) {
	c.all++
	if length, ok := result.(interface{ Truncated() bool }); ok && length.Truncated() {
		c.truncated.add(t.Place)
	}
	if slices.ContainsFunc(t.Parts, func(part string) bool { return strings.TrimSpace(part) == "" }) {
		c.blank.add(t.Place)
	}
}

func (c *textCounts) report(note func(string)) {
	if c.all == 0 {
		note("the input has no texts")
	}
	if c.blank.count > 0 {
		note(fmt.Sprintf("%d of %d texts are blank and have a result all the same, the first at %s", c.blank.count, c.all, c.blank.first))
	}
	if c.truncated.count > 0 {
		note(fmt.Sprintf("truncated %d of %d texts to the model's length, the first at %s; --truncate=false refuses them",
			c.truncated.count, c.all, c.truncated.first))
	}
}
