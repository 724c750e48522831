// Package pattern finds strings, classes of characters and regular expressions in text.
package pattern

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// Range is a range of bytes.
type Range struct{ Start, End int }

// Pattern appends its matches in text, in order and without overlap. The text is valid UTF-8 and not empty.
type Pattern func(matches []Range, text []byte) []Range

// Literal matches a string. The empty string matches around every character.
func Literal(s string) Pattern {
	if s == "" {
		return automaton(regexp.MustCompile(""))
	}
	literal := []byte(s)
	return func(matches []Range, text []byte) []Range {
		for end := 0; ; {
			skipped := bytes.Index(text[end:], literal)
			if skipped < 0 {
				return matches
			}
			end += skipped + len(literal)
			matches = append(matches, Range{end - len(literal), end})
		}
	}
}

// Class matches each character for which in is true, one at a time.
func Class(in func(rune) bool) Pattern {
	var skip [256]bool
	for r := range rune(utf8.RuneSelf) {
		skip[r] = !in(r)
	}
	return func(matches []Range, text []byte) []Range {
		for i := 0; i < len(text); {
			if skip[text[i]] {
				i++
				continue
			}
			r, size := utf8.DecodeRune(text[i:])
			if in(r) {
				matches = append(matches, Range{i, i + size})
			}
			i += size
		}
		return matches
	}
}
