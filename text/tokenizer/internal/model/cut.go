package model

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// spaceMark is SentencePiece's space. Llama 2 and Gemma have no pre-tokenizer that splits at it, so a whole text is one word.
const spaceMark = "▁"

// findCuts works out before which space marks a word can be cut with no change to its tokens. The argument needs
// each id to have one spelling, and a merged token to be spelled as its two parts.
func (m *bpe) findCuts(merges [][]string) {
	if m.prefix != "" || m.suffix != "" || m.dropout > 0 || m.sharesIDs || m.lookup([]byte(spaceMark)) == absent {
		return
	}
	m.cutsAfter = map[rune]bool{}
	for token := range m.ids {
		if r, size := utf8.DecodeRuneInString(token); size > 0 && size == len(token) {
			m.cutsAfter[r] = true
		}
	}
	for _, p := range merges {
		if strings.HasPrefix(p[1], spaceMark) {
			last, _ := utf8.DecodeLastRuneInString(p[0])
			delete(m.cutsAfter, last)
		}
	}
}

// firstCut returns the length of a start of word that no merge can join to the rest.
func (m *bpe) firstCut(word []byte) int {
	for at := 1; m.cutsAfter != nil; at++ {
		skipped := bytes.Index(word[at:], []byte(spaceMark))
		if skipped < 0 {
			break
		}
		at += skipped
		if last, _ := utf8.DecodeLastRune(word[:at]); m.cutsAfter[last] {
			return at
		}
	}
	return len(word)
}
