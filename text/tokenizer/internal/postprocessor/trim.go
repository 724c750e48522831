package postprocessor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// Spaces counts the spaces at a token's two ends.
type Spaces struct{ Leading, Trailing int32 }

// CountSpaces counts white space, and the space of the byte-level alphabet.
func CountSpaces(token string) Spaces {
	leading := token[:len(token)-len(strings.TrimLeftFunc(token, isSpace))]
	trailing := token[len(strings.TrimRightFunc(token, isSpace)):]
	return Spaces{int32(utf8.RuneCountInString(leading)), int32(utf8.RuneCountInString(trailing))}
}

func isSpace(r rune) bool { return r == chars.FromByte(' ') || unicode.IsSpace(r) }

type trim struct{ addPrefixSpace bool }

func (pp *PostProcessor) addTrim(p *config.Part) {
	t := trim{p.Bool("add_prefix_space")}
	if p.Bool("trim_offsets") {
		pp.trims = append(pp.trims, t)
	}
}

// apply moves by characters, as the reference does for Python, so that a span never splits one.
func (t trim) apply(text string, span aligned.Span, spaces Spaces, first bool) aligned.Span {
	if t.addPrefixSpace && spaces.Leading == 1 && (first || span.Start == 0) {
		spaces.Leading = 0 // the pre-tokenizer added it, so it is not in the text
	}
	for range spaces.Leading {
		_, size := utf8.DecodeRuneInString(text[span.Start:span.End])
		span.Start += int32(size)
	}
	end := span.End
	for range spaces.Trailing {
		if end == 0 {
			return span
		}
		_, size := utf8.DecodeLastRuneInString(text[:end])
		end -= int32(size)
	}
	span.End = max(span.Start, end)
	return span
}
