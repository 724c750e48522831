package decoder

import (
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/chars"
)

const replacementChar = "\uFFFD"

// byteLevel joins the bytes that tokens spell, and holds back an unfinished character.
type byteLevel struct{ held []byte }

func (d *byteLevel) push(out []string, token string) []string {
	d.held = chars.AppendBytes(d.held, token)
	text := make([]byte, 0, 64)
	rest := d.held
	for utf8.FullRune(rest) {
		r, size := decodeLossily(rest)
		text = utf8.AppendRune(text, r)
		rest = rest[size:]
	}
	d.held = append(d.held[:0], rest...)
	return append(out, string(text))
}

func (d *byteLevel) flush(out []string) []string {
	if len(d.held) > 0 {
		out = append(out, replacementChar)
	}
	return out
}

// decodeLossily is utf8.DecodeRune, except that all the bytes of an unfinished character are one U+FFFD.
func decodeLossily(text []byte) (r rune, size int) {
	r, size = utf8.DecodeRune(text)
	for r == utf8.RuneError && size < len(text) && !utf8.FullRune(text[:size+1]) {
		size++
	}
	return r, size
}

// byteFallback joins rows of tokens such as <0xE2>. One bad byte makes each of its row U+FFFD, so a row is held until it ends.
type byteFallback struct{ row []byte }

func (d *byteFallback) push(out []string, token string) []string {
	if b, ok := chars.FallbackByte(token); ok {
		d.row = append(d.row, b)
		return out
	}
	return append(d.flush(out), token)
}

func (d *byteFallback) flush(out []string) []string {
	if !utf8.Valid(d.row) {
		for range d.row {
			out = append(out, replacementChar)
		}
	} else if len(d.row) > 0 {
		out = append(out, string(d.row))
	}
	d.row = d.row[:0]
	return out
}
