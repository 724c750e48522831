package pattern

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Compile reads a regular expression in the syntax of Oniguruma, the reference's engine.
func Compile(expr string) (Pattern, error) {
	if s, ok := scanners[expr]; ok {
		return s.findAll, nil
	}
	find, err := compile(expr)
	if err != nil {
		return nil, fmt.Errorf("pattern %.200q: %w", expr, err)
	}
	return find, nil
}

// compile prefers Go's engine, whose search takes linear time. Look-around and atomic groups need backtracking.
func compile(expr string) (Pattern, error) {
	translated, err := translate(expr)
	if err != nil {
		return nil, err
	}
	if re, err := regexp.Compile(translated); err == nil {
		return automaton(re), nil
	}
	re, err := regexp2.Compile(translated, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("%.200w", err) // the message ends with the translation, which can be long
	}
	return backtracker(re), nil
}

// Graphemes matches each extended grapheme cluster.
var Graphemes = sync.OnceValue(func() Pattern { return backtracker(regexp2.MustCompile(`\X`)) })

func automaton(re *regexp.Regexp) Pattern {
	return func(matches []Range, text []byte) []Range {
		for _, match := range re.FindAllIndex(text, -1) {
			matches = append(matches, Range{match[0], match[1]})
		}
		return matches
	}
}

func backtracker(re *regexp2.Regexp) Pattern {
	return func(matches []Range, text []byte) []Range {
		runes := bytes.Runes(text)
		index, offset := 0, 0
		advance := func(to int) int {
			for ; index < to; index++ {
				offset += utf8.RuneLen(runes[index])
			}
			return offset
		}
		lastEnd := -1
		// The errors are for a timeout and a limit on the stack, and neither is set.
		_ = re.FindRunesMatches(runes, 0, func(m regexp2.MatchView) bool {
			start, length, _ := m.GroupRange(0)
			if length > 0 || start != lastEnd { // Oniguruma skips an empty match right after another match
				matches = append(matches, Range{advance(start), advance(start + length)})
			}
			lastEnd = start + length
			return true
		})
		return matches
	}
}
