package schema

import (
	"strings"
	"unicode/utf8"
)

// maxDigits, on either side of the point, keeps a number finite and a model from writing digits for ever.
const maxDigits = 15

// scalar is the part of a frame for strings and numbers.
type scalar struct {
	partial   [4]byte // the bytes so far of a character, or the digits of an escape
	size      uint8
	negative  bool
	magnitude int64 // the digits so far, without their point
}

func (f frame) inText(b byte, out []frame) []frame {
	switch f.phase {
	case atStart:
		if b == '"' {
			return append(out, f.at(inString))
		}
	case inString:
		return f.beginCharacter(b, out)
	case inEscape:
		if b == 'u' {
			return append(out, f.at(inHex))
		}
		if strings.IndexByte(`"\/bfnrt`, b) >= 0 {
			return append(out, f.at(inString))
		}
	case inHex:
		isSurrogate := f.size == 1 && f.partial[0]|0x20 == 'd' && b > '7'
		if strings.IndexByte("0123456789abcdefABCDEF", b) >= 0 && !isSurrogate {
			f.partial[f.size] = b
			f.size++
			return append(out, f.taken(f.size == 4))
		}
	default:
		f.partial[f.size] = b
		f.size++
		// To FullRune, bytes that begin no character are a full one too.
		if character := f.partial[:f.size]; !utf8.FullRune(character) || utf8.Valid(character) {
			return append(out, f.taken(utf8.Valid(character)))
		}
	}
	return out
}

// taken returns the frame after a byte of a character or of an escape, which may be its last.
func (f frame) taken(last bool) frame {
	if last {
		f.phase, f.scalar = inString, scalar{}
	}
	return f
}

func (f frame) beginCharacter(b byte, out []frame) []frame {
	if b == '"' && f.count >= f.node.least {
		return append(out, *f.parent)
	}
	f.count++
	switch {
	case b == '"' || b < ' ' || f.count > f.node.most:
		return out
	case b == '\\':
		return append(out, f.at(inEscape))
	case b < 0x80:
		return append(out, f)
	}
	return f.at(inCharacter).inText(b, out)
}

func (f frame) inNumber(b byte, out []frame) []frame {
	isDigit := '0' <= b && b <= '9'
	switch {
	case b == '-' && f.phase == atStart:
		f.negative, f.phase = true, afterSign
	case b == '.' && f.phase == inWhole && (f.node.kind == number || f.node.decimals > 0):
		f.phase, f.count = afterPoint, 0
	case !isDigit && f.isEndOfNumber():
		return f.parent.advance(b, out)
	case !isDigit, f.phase == inWhole && f.magnitude == 0, f.node.kind == number && f.count == maxDigits:
		return out
	default:
		f.count++
		f.magnitude = min(10*f.magnitude+int64(b-'0'), maxInteger+1)
		if f.phase == afterPoint || f.phase == inFraction {
			f.phase = inFraction
		} else {
			f.phase = inWhole
		}
	}
	if f.node.kind == integer && !f.canReachBounds() {
		return out
	}
	return append(out, f)
}

// magnitudes returns the bounds for a number of the frame's sign. There is no -0.
func (f *frame) magnitudes() (least, most int64) {
	if f.negative {
		return max(1, -f.node.most), -f.node.least
	}
	return max(0, f.node.least), f.node.most
}

// span returns the least and the greatest magnitude, in the node's units, that more digits after the point could give.
func (f *frame) span() (from, to int64) {
	left := int64(f.node.decimals)
	if f.phase != inWhole {
		left -= f.count
	}
	if left < 0 {
		return maxInteger + 1, maxInteger + 1
	}
	from, to = f.magnitude, f.magnitude
	for ; left > 0 && from <= maxInteger; left-- {
		from, to = 10*from, 10*to+9
	}
	return from, to
}

func (f *frame) canReachBounds() bool {
	least, most := f.magnitudes()
	if f.phase == afterSign || least > most {
		return least <= most
	}
	from, to := f.span()
	for f.phase == inWhole && f.magnitude > 0 && to < least {
		from, to = 10*from, 10*to+9
	}
	return from <= most && to >= least
}

// isEndOfNumber reports whether the frame is a number that may end here.
func (f *frame) isEndOfNumber() bool {
	if f.phase != inWhole && f.phase != inFraction {
		return false
	}
	least, most := f.magnitudes()
	value, _ := f.span()
	return f.node.kind == number || least <= value && value <= most
}
