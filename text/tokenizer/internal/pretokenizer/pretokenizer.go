// Package pretokenizer splits normalized text into words, which no token crosses.
package pretokenizer

import (
	"encoding/json"
	"unicode"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// PreTokenizer is a row of steps, each of which works on every word of the one before. The empty one gives one word.
type PreTokenizer []step

type step func(w *Words)

// Words is a text and its words, none of them empty. It keeps its memory from one use to the next.
type Words struct {
	Text   aligned.Text
	Ranges []pattern.Range

	spareRanges []pattern.Range
	matches     []pattern.Range
	buffers     [2]aligned.Text
	rewrites    int
}

// Parse builds the "pre_tokenizer" of a tokenizer.json.
func Parse(raw json.RawMessage) (t PreTokenizer, err error) {
	err = config.Each(raw, "pretokenizers", func(p *config.Part) { t = append(t, steps(p)...) })
	return t, err
}

func steps(p *config.Part) []step {
	switch p.Type {
	case "BertPreTokenizer":
		return []step{split(pattern.Class(unicode.IsSpace), removed), split(pattern.Class(chars.IsPunctuation), isolated)}
	case "WhitespaceSplit":
		return []step{split(pattern.Class(unicode.IsSpace), removed)}
	case "Whitespace":
		return []step{split(pattern.Class(unicode.IsSpace), removed), split(pattern.Class(chars.IsWord), contiguous)}
	case "CharDelimiterSplit":
		return []step{split(pattern.Literal(p.Char("delimiter")), removed)}
	case "Punctuation":
		how := isolated
		p.Optional("behavior", &how)
		return []step{split(pattern.Class(chars.IsPunctuation), how)}
	case "Split":
		var how behavior
		p.Need("behavior", &how)
		find, _ := p.Pattern()
		return []step{splitAt(find, how, p.Bool("invert"))}
	case "ByteLevel":
		return byteLevel(p)
	case "Metaspace":
		return metaspace(p)
	case "FixedLength":
		return []step{fixedLength(p)}
	case "UnicodeScripts":
		return []step{unicodeScripts}
	case "Digits":
		if p.Bool("individual_digits") {
			return []step{split(pattern.Class(unicode.IsNumber), isolated)}
		}
		return []step{split(pattern.Class(unicode.IsNumber), contiguous)}
	}
	p.Fail(config.ErrUnknownType)
	return nil
}

// Split sets w to the words of text, which is not empty.
func (t PreTokenizer) Split(w *Words, text aligned.Text) {
	w.Text = text
	w.Ranges = append(w.Ranges[:0], pattern.Range{End: text.Len()})
	for _, step := range t {
		step(w)
	}
}

// take returns the words, and leaves w with none, for a step to add its own.
func (w *Words) take() []pattern.Range {
	w.Ranges, w.spareRanges = w.spareRanges[:0], w.Ranges
	return w.spareRanges
}

func (w *Words) add(start, end int) {
	if start < end {
		w.Ranges = append(w.Ranges, pattern.Range{Start: start, End: end})
	}
}
