// Package aligned holds text that remembers, through every rewrite, where each of its bytes came from.
package aligned

import (
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/chars"
)

// Span is a range of bytes of the original text.
type Span struct{ Start, End int32 }

// Text is valid UTF-8 with a span for each byte. The bytes of one character have the same span.
type Text struct {
	Bytes []byte
	Spans []Span
}

// Len returns the number of bytes.
func (t *Text) Len() int { return len(t.Bytes) }

// Reset empties the text and keeps its memory.
func (t *Text) Reset() {
	t.Bytes = t.Bytes[:0]
	t.Spans = t.Spans[:0]
}

// Set makes t the original text. Each byte that is not UTF-8 becomes U+FFFD.
func (t *Text) Set(original string) {
	t.Bytes = slices.Grow(t.Bytes[:0], len(original))
	t.Spans = slices.Grow(t.Spans[:0], len(original))
	for i := 0; i < len(original); {
		if b := original[i]; b < utf8.RuneSelf {
			t.Bytes = append(t.Bytes, b)
			t.Spans = append(t.Spans, Span{int32(i), int32(i + 1)})
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(original[i:])
		t.AppendRune(r, Span{int32(i), int32(i + size)})
		i += size
	}
}

// Slice returns a view of the bytes from start to end.
func (t *Text) Slice(start, end int) Text {
	return Text{t.Bytes[start:end], t.Spans[start:end]}
}

// Source returns the span that the bytes from start to end came from. The range must not be empty.
func (t *Text) Source(start, end int) Span {
	return Span{t.Spans[start].Start, t.Spans[end-1].End}
}

// Before returns the span for what is inserted at an index: that of the character before it, or an empty one.
func (t *Text) Before(index int) Span {
	if index == 0 {
		return Span{t.Spans[0].Start, t.Spans[0].Start}
	}
	return t.Spans[index-1]
}

// Append adds other with its spans.
func (t *Text) Append(other Text) {
	t.Bytes = append(t.Bytes, other.Bytes...)
	t.Spans = append(t.Spans, other.Spans...)
}

// AppendRune adds a character that came from source.
func (t *Text) AppendRune(r rune, source Span) {
	t.Bytes = utf8.AppendRune(t.Bytes, r)
	t.Align(source)
}

// AppendString adds characters that all came from source.
func (t *Text) AppendString(s string, source Span) {
	t.Bytes = append(t.Bytes, s...)
	t.Align(source)
}

// AppendSpelled adds each byte of other as its character in the byte-level alphabet.
func (t *Text) AppendSpelled(other Text) {
	for i, b := range other.Bytes {
		t.AppendRune(chars.FromByte(b), other.Spans[i])
	}
}

// Align gives source to the bytes that were appended to Bytes directly.
func (t *Text) Align(source Span) {
	for len(t.Spans) < len(t.Bytes) {
		t.Spans = append(t.Spans, source)
	}
}
