package pretokenizer

import (
	"unicode"

	"github.com/tenon/tenon/text/tokenizer/internal/chars"
)

// unicodeScripts cuts words where the script changes. Characters of no script stay with those before
// them, and at the start of a word are dropped.
func unicodeScripts(w *Words) {
	for _, word := range w.take() {
		start := word.End
		var current *unicode.RangeTable
		for i, r := range string(w.Text.Bytes[word.Start:word.End]) {
			if script := scriptOf(r, current); script != nil && script != current {
				w.add(start, word.Start+i)
				start = word.Start + i
				current = script
			}
		}
		w.add(start, word.End)
	}
}

// scriptOf returns a character's script or nil, trying likely first. Japanese counts as one script.
func scriptOf(r rune, likely *unicode.RangeTable) *unicode.RangeTable {
	switch {
	case r == ' ' || !chars.InUnicode9(r):
		return nil
	case r == 0x589 || r == 0x61C: // reclassified since Unicode 9
		return unicode.Common
	case r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
		return unicode.Han
	}
	for _, script := range [...]*unicode.RangeTable{likely, unicode.Common, unicode.Latin} {
		if script != nil && unicode.Is(script, r) {
			return script
		}
	}
	for _, script := range unicode.Scripts {
		if unicode.Is(script, r) {
			return script
		}
	}
	return nil
}
