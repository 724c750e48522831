package normalizer

import (
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
)

// An edit is one character of a rewritten text. The reference aligns these with the source by counting
// characters, not by meaning, so equal offsets need the same counts.
type edit struct {
	r        rune
	consumes int32 // characters of the source; it takes the span of the first, or if none, of the one before
	class    uint8 // the canonical combining class, which only normal forms use
}

// applyEdits appends the edits to dst, counting the characters of src from the byte at.
func applyEdits(dst *aligned.Text, src aligned.Text, at int, edits []edit) {
	for _, e := range edits {
		if e.consumes == 0 || at == src.Len() {
			dst.AppendRune(e.r, src.Before(at))
			continue
		}
		dst.AppendRune(e.r, src.Spans[at])
		for range e.consumes {
			_, size := utf8.DecodeRune(src.Bytes[at:])
			at += size
		}
	}
}
