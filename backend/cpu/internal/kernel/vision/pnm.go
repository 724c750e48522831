package vision

import (
	"bufio"
	"fmt"
	"image"
	"io"
	"math"
	"strings"
)

// pnm reads the portable bitmap, graymap and pixmap formats. It keeps its first error.
type pnm struct {
	in                     *bufio.Reader
	width, height, largest int
	bitmap, color, plain   bool
	err                    error
}

func (p *pnm) byte() int {
	b, err := p.in.ReadByte()
	if err != nil && p.err == nil {
		p.err = io.ErrUnexpectedEOF
	}
	return int(b)
}

// number reads at most so many digits, after any white space and comments.
func (p *pnm) number(digits int) int {
	b := p.byte()
	for comment := false; p.err == nil && (comment || strings.ContainsRune("# \t\r\n\v\f", rune(b))); b = p.byte() {
		comment = b == '#' || comment && b != '\n' && b != '\r'
	}
	if (b < '0' || b > '9') && p.err == nil {
		p.err = fmt.Errorf("found %q, want a digit", rune(b))
	}
	n := b - '0'
	for range digits - 1 {
		next, err := p.in.Peek(1)
		if err != nil || next[0] < '0' || next[0] > '9' {
			break
		}
		n = n*10 + p.byte() - '0'
	}
	return n
}

func openPNM(r io.Reader) *pnm {
	const digits = 9
	p := &pnm{in: bufio.NewReader(r), largest: 1}
	p.byte()
	kind := p.byte() - '1'
	p.bitmap, p.color, p.plain = kind%3 == 0, kind%3 == 2, kind < 3
	p.width, p.height = p.number(digits), p.number(digits)
	if !p.bitmap {
		p.largest = p.number(digits)
	}
	p.byte() // one white space ends the header
	if p.err == nil && (p.largest < 1 || p.largest > math.MaxUint16) {
		p.err = fmt.Errorf("its largest value is %d, want 1 to %d", p.largest, math.MaxUint16)
	}
	return p
}

func measurePNM(r io.Reader) (image.Config, error) {
	p := openPNM(r)
	return image.Config{Width: p.width, Height: p.height}, p.err
}

// sample reads one sample of any kind but the packed bitmap, and scales it to a byte.
func (p *pnm) sample() uint8 {
	var v int
	switch {
	case p.bitmap:
		v = 1 - p.number(1) // 1 is black
	case p.plain:
		v = p.number(6)
	case p.largest > math.MaxUint8:
		v = p.byte()<<8 | p.byte()
	default:
		v = p.byte()
	}
	if (v < 0 || v > p.largest) && p.err == nil {
		p.err = fmt.Errorf("a sample is outside 0 to %d", p.largest)
	}
	return uint8((v*math.MaxUint8 + p.largest/2) / p.largest)
}

func decodePNM(r io.Reader) (image.Image, error) {
	p := openPNM(r)
	picture := &image.NRGBA{Stride: 4 * p.width, Rect: image.Rect(0, 0, p.width, p.height)}
	for range p.height {
		bits := 0
		for x := 0; x < p.width && p.err == nil; x++ {
			var gray uint8
			switch {
			case p.color:
				picture.Pix = append(picture.Pix, p.sample(), p.sample(), p.sample(), math.MaxUint8)
				continue
			case p.bitmap && !p.plain:
				if x%8 == 0 {
					bits = p.byte()
				}
				gray = uint8(bits>>(7-x%8)&1 - 1)
			default:
				gray = p.sample()
			}
			picture.Pix = append(picture.Pix, gray, gray, gray, math.MaxUint8)
		}
	}
	return picture, p.err
}
