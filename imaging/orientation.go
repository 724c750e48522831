package imaging

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"

	"github.com/tenon/tenon/imaging/pixels"
)

const pngSignature, jpegSignature, exifMark = "\x89PNG\r\n\x1a\n", "\xff\xd8", "Exif\x00\x00"

func exifOfJPEG(file []byte) []byte {
	const fill, app1, startOfScan = 0xff, 0xe1, 0xda
	for rest := file[len(jpegSignature):]; len(rest) >= 4 && rest[0] == fill && rest[1] != startOfScan; {
		if rest[1] == fill {
			rest = rest[1:]
			continue
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if exif, ok := bytes.CutPrefix(rest[4:end], []byte(exifMark)); ok && rest[1] == app1 {
			return exif
		}
		rest = rest[end:]
	}
	return nil
}

func exifOfPNG(file []byte) []byte {
	const framing = 12 // a chunk's length, type and checksum
	for rest := file[len(pngSignature):]; len(rest) >= framing; {
		length := uint64(binary.BigEndian.Uint32(rest))
		if length > uint64(len(rest)-framing) {
			break
		}
		if string(rest[4:8]) == "eXIf" {
			return rest[8:][:length]
		}
		rest = rest[framing+length:]
	}
	return nil
}

func exifOfWebP(file []byte) []byte {
	const header, framing = 12, 8 // the latter is a chunk's type and length
	for rest := file[header:]; len(rest) >= framing; {
		length := uint64(binary.LittleEndian.Uint32(rest[4:]))
		if length > uint64(len(rest)-framing) {
			break
		}
		if string(rest[:4]) == "EXIF" {
			return bytes.TrimPrefix(rest[framing:][:length], []byte(exifMark))
		}
		rest = rest[min(framing+length+length%2, uint64(len(rest))):]
	}
	return nil
}

// orientationOf finds the tag in the first directory of EXIF data. It is 1 if absent or damaged, as viewers take it.
func orientationOf(exif []byte) int {
	const orientationTag, entrySize, typeLong = 0x112, 12, 4
	if len(exif) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	start := uint64(order.Uint32(exif[4:]))
	if start+2 > uint64(len(exif)) {
		return 1
	}
	for count, entry := order.Uint16(exif[start:]), exif[start+2:]; count > 0 && len(entry) >= entrySize; count, entry = count-1, entry[entrySize:] {
		if order.Uint16(entry) != orientationTag {
			continue
		}
		if order.Uint16(entry[2:]) == typeLong {
			return int(order.Uint32(entry[8:]))
		}
		return int(order.Uint16(entry[8:]))
	}
	return 1
}

// turn says whether a stored image is mirrored in x and in y, and then transposed.
type turn struct{ x, y, transpose bool }

func upright(m image.Image, orientation int) image.Image {
	if orientation < 2 || orientation > 8 {
		return m
	}
	return redraw(m, pixels.Of(m, false), [...]turn{
		2: {x: true}, 3: {x: true, y: true}, 4: {y: true},
		5: {transpose: true}, 6: {y: true, transpose: true}, 7: {true, true, true}, 8: {x: true, transpose: true},
	}[orientation])
}

// redraw returns the colors that at reads, with the alpha of m.
func redraw(m image.Image, at pixels.At, turn turn) image.Image {
	size, alphaAt := m.Bounds().Size(), alphaOf(m)
	bounds := image.Rectangle{Max: size}
	if turn.transpose {
		bounds.Max = image.Pt(size.Y, size.X)
	}
	turned := image.NewNRGBA(bounds)
	for y := range size.Y {
		for x := range size.X {
			toX, toY := x, y
			if turn.x {
				toX = size.X - 1 - x
			}
			if turn.y {
				toY = size.Y - 1 - y
			}
			if turn.transpose {
				toX, toY = toY, toX
			}
			r, g, b := at(x, y)
			turned.SetNRGBA(toX, toY, color.NRGBA{r, g, b, alphaAt(x, y)})
		}
	}
	return turned
}
