package chars

import "strconv"

// Byte-level models spell each byte as a visible character: itself if it is one in Latin-1, else the next from U+0100.
var runeOfByte, byteOfRune = alphabet()

func alphabet() (runes [256]rune, bytes [0x144]int16) {
	for r := range bytes {
		bytes[r] = -1
	}
	next := rune(0x100)
	for b := range rune(256) {
		runes[b] = b
		if b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			runes[b] = next
			next++
		}
		bytes[runes[b]] = int16(b)
	}
	return runes, bytes
}

// FromByte returns the character that stands for b in a byte-level vocabulary.
func FromByte(b byte) rune { return runeOfByte[b] }

// AppendBytes appends the bytes that a token of a byte-level vocabulary stands for. Any other, such as an added one, is plain text.
func AppendBytes(dst []byte, token string) []byte {
	before := len(dst)
	for _, r := range token {
		if int(r) >= len(byteOfRune) || byteOfRune[r] < 0 {
			return append(dst[:before], token...)
		}
		dst = append(dst, byte(byteOfRune[r]))
	}
	return dst
}

// FallbackByte returns the byte of a token such as <0xE2>.
func FallbackByte(token string) (b byte, ok bool) {
	if len(token) != 6 || token[:3] != "<0x" || token[5] != '>' {
		return 0, false
	}
	number, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(number), err == nil
}
