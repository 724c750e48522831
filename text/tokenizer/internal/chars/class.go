// Package chars classifies characters as Hugging Face's tokenizers does, and holds the byte-level alphabet.
package chars

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// The reference takes its tables from libraries that stopped at these versions of Unicode. Models were trained
// with them, so a later character must stay unclassified here too.
var (
	unicode8 = rangetable.Assigned("8.0.0")
	unicode9 = rangetable.Assigned("9.0.0")
)

// InUnicode9 reports whether the reference's normal forms and scripts know r.
func InUnicode9(r rune) bool { return r < 0x378 || unicode.Is(unicode9, r) }

// IsPunctuation reports whether r is punctuation to BERT, which counts ASCII's symbols too.
func IsPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return '!' <= r && r <= '~' && !isAlphanumericASCII(r)
	}
	if r == 0x166D || r == 0x111C9 { // reclassified since Unicode 8
		return true
	}
	return unicode.IsPunct(r) && unicode.Is(unicode8, r)
}

// IsControl reports whether r is a control, format or private-use character.
func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(unicode8, r)
}

// IsNonspacingMark reports whether r is an accent to BERT.
func IsNonspacingMark(r rune) bool {
	switch r { // reclassified since Unicode 8
	case 0x1734, 0x1171E:
		return true
	case 0x1885, 0x1886, 0xA9BD, 0x111C9:
		return false
	}
	return unicode.Is(unicode.Mn, r) && unicode.Is(unicode8, r)
}

// IsMark reports whether r is an accent to StripAccents.
func IsMark(r rune) bool {
	switch r { // reclassified since Unicode 9
	case 0x1CF2, 0x1CF3:
		return true
	case 0x111C9:
		return false
	}
	return unicode.IsMark(r) && InUnicode9(r)
}

// IsWord reports whether r matches \w as Unicode defines it.
func IsWord(r rune) bool {
	if r < utf8.RuneSelf {
		return r == '_' || isAlphanumericASCII(r)
	}
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}

func isAlphanumericASCII(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
