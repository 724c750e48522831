package normalizer

import (
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

func bert(p *config.Part) (steps []step) {
	lower := p.Bool("lowercase")
	stripAccents := lower
	p.Optional("strip_accents", &stripAccents)
	if p.Bool("clean_text") {
		steps = append(steps, eachRune(clean))
	}
	if p.Bool("handle_chinese_chars") {
		steps = append(steps, eachRune(spaceIdeograph))
	}
	if stripAccents {
		steps = append(steps, normalForm("NFD"), remove(chars.IsNonspacingMark))
	}
	if lower {
		steps = append(steps, eachRune(lowercase))
	}
	return steps
}

func clean(dst []byte, r rune) []byte {
	switch {
	case r == '\t' || r == '\n' || r == '\r':
		return append(dst, ' ')
	case r == utf8.RuneError || chars.IsControl(r):
		return dst
	case unicode.IsSpace(r):
		return append(dst, ' ')
	}
	return utf8.AppendRune(dst, r)
}

// ideographs are the CJK blocks that the reference lists. It starts extension E at U+2B920, not Unicode's U+2B820.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4DBF, Stride: 1},
		{Lo: 0x4E00, Hi: 0x9FFF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFAFF, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1},
		{Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1},
		{Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func spaceIdeograph(dst []byte, r rune) []byte {
	if !unicode.Is(ideographs, r) {
		return utf8.AppendRune(dst, r)
	}
	dst = append(dst, ' ')
	dst = utf8.AppendRune(dst, r)
	return append(dst, ' ')
}
