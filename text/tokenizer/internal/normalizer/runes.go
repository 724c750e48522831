package normalizer

import (
	"unicode"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
)

// eachRune makes a step of a function that appends what one character becomes.
func eachRune(rewrite func(dst []byte, r rune) []byte) step {
	var unchanged [256]bool
	for r := range rune(utf8.RuneSelf) {
		unchanged[r] = string(rewrite(nil, r)) == string(r)
	}
	return func(dst *aligned.Text, src aligned.Text) {
		copied := 0
		for i := 0; i < src.Len(); {
			if unchanged[src.Bytes[i]] {
				i++
				continue
			}
			if copied < i {
				dst.Append(src.Slice(copied, i))
			}
			r, size := utf8.DecodeRune(src.Bytes[i:])
			dst.Bytes = rewrite(dst.Bytes, r)
			dst.Align(src.Spans[i])
			i += size
			copied = i
		}
		dst.Append(src.Slice(copied, src.Len()))
	}
}

func remove(unwanted func(rune) bool) step {
	return eachRune(func(dst []byte, r rune) []byte {
		if unwanted(r) {
			return dst
		}
		return utf8.AppendRune(dst, r)
	})
}

func lowercase(dst []byte, r rune) []byte {
	if r == 'İ' { // the one letter whose lower case is two characters
		return append(dst, "i\u0307"...)
	}
	return utf8.AppendRune(dst, unicode.ToLower(r))
}

// nmt is SentencePiece's cleaning for translation: it drops controls and makes separators spaces.
func nmt(dst []byte, r rune) []byte {
	switch r {
	case '\t', '\n', '\f', '\r', 0x1680, 0x200B, 0x200C, 0x200D, 0x200E, 0x200F, 0x2028, 0x2029, '▁', 0xFEFF, 0xFFFD:
		return append(dst, ' ')
	case 0x7F, 0x8F, 0x9F:
		return dst
	}
	if 0 < r && r < ' ' {
		return dst
	}
	return utf8.AppendRune(dst, r)
}
