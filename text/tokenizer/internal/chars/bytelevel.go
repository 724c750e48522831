package chars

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

// ToByte returns the byte that r stands for in a byte-level vocabulary.
func ToByte(r rune) (b byte, ok bool) {
	if int(r) >= len(byteOfRune) || byteOfRune[r] < 0 {
		return 0, false
	}
	return byte(byteOfRune[r]), true
}
