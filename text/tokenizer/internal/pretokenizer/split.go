package pretokenizer

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// behavior says what becomes of a delimiter.
type behavior int

const (
	removed behavior = iota
	isolated
	mergedWithPrevious
	mergedWithNext
	contiguous // a row of delimiters is one word
)

var behaviorNames = []string{"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"}

func (b *behavior) UnmarshalText(name []byte) error {
	*b = behavior(slices.Index(behaviorNames, string(name)))
	if *b < 0 {
		return fmt.Errorf("got %q, want one of %v", name, behaviorNames)
	}
	return nil
}

// joins reports whether two neighbours are one word, given which of them are delimiters.
func (b behavior) joins(previous, next bool) bool {
	switch b {
	case mergedWithPrevious:
		return !previous && next
	case mergedWithNext:
		return previous && !next
	case contiguous:
		return previous == next
	}
	return false
}

func split(delimiters pattern.Pattern, how behavior) step { return splitAt(delimiters, how, false) }

// splitAt splits at the matches, or if invert is set, at what lies between them.
func splitAt(find pattern.Pattern, how behavior, invert bool) step {
	return func(w *Words) {
		for _, word := range w.take() {
			w.matches = find(w.matches[:0], w.Text.Bytes[word.Start:word.End])
			c := cutter{words: w, how: how, start: word.Start, end: word.Start}
			for _, match := range w.matches {
				if c.end < word.Start+match.Start {
					c.extend(word.Start+match.Start, invert)
				}
				c.extend(word.Start+match.End, !invert)
			}
			if c.end < word.End {
				c.extend(word.End, invert)
			}
			w.add(c.start, c.end)
		}
	}
}

// A cutter makes words of consecutive pieces, each a delimiter or not.
type cutter struct {
	words      *Words
	how        behavior
	start, end int  // the unfinished word
	delimiter  bool // whether its last piece is one
}

func (c *cutter) extend(end int, delimiter bool) {
	if !c.how.joins(c.delimiter, delimiter) {
		c.words.add(c.start, c.end)
		c.start = c.end
	}
	if delimiter && c.how == removed {
		c.start = end
	}
	c.end = end
	c.delimiter = delimiter
}
