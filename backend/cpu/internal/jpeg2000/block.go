package jpeg2000

import (
	"image"
	"math/bits"
	"slices"
)

// The block styles of table A.19.
const (
	styleReset       = 0x02
	styleCausal      = 0x08
	stylePredictable = 0x10 // only changes how the encoder ends
	styleSymbols     = 0x20
	knownStyles      = styleReset | styleCausal | stylePredictable | styleSymbols
)

// block is a rectangle of a band's coefficients, as the packets gave it.
type block struct {
	area                       image.Rectangle
	planes, passes, lengthBits int
	data                       []byte
}

// flags is the state of a coefficient: which neighbors are significant, which of those are negative, and its own.
type flags uint16

const (
	west flags = 1 << iota
	east
	north
	south
	northwest
	northeast
	southwest
	southeast
	_ // The signs of the first four follow.
	_
	_
	_
	significant
	negative
	refined
	visited // by this bit plane's first pass

	signShift  = 8
	neighbors  = 1<<signShift - 1
	stripeRows = 4
)

// The contexts of annex D. Those of significance come first.
const (
	contextSign    = 9
	contextRefine  = 14
	contextRun     = 17
	contextUniform = 18
	contextCount   = 19
)

// blockDecoder runs the coding passes of annex D. Its arrays have a margin of one all around.
type blockDecoder struct {
	arithmeticDecoder
	style      int
	high       image.Point
	stride     int
	plane      int
	flags      []flags
	magnitudes []uint32 // doubled, so that each is the middle of what its known bits allow
}

func (d *blockDecoder) index(x, y int) int { return (y+1)*d.stride + x + 1 }

func zeroed[T any](list []T, n int) []T {
	list = slices.Grow(list[:0], n)[:n]
	clear(list)
	return list
}

func (d *blockDecoder) decode(b *block) {
	size := b.area.Size()
	d.stride, d.plane = size.X+2, b.planes-1
	d.flags, d.magnitudes = zeroed(d.flags, d.stride*(size.Y+2)), zeroed(d.magnitudes, d.stride*(size.Y+2))
	d.start(b.data)
	passes := [...]func(x, top, bottom int){d.cleanUp, d.propagate, d.refine}
	for pass := range b.passes {
		for top := 0; top < size.Y; top += stripeRows {
			for x := range size.X {
				passes[pass%3](x, top, min(top+stripeRows, size.Y))
			}
		}
		if pass%3 == 0 {
			d.plane--
			if d.style&styleSymbols != 0 {
				d.uniform(4)
			}
		}
		if d.style&styleReset != 0 {
			d.resetContexts()
		}
	}
}

func (d *blockDecoder) uniform(count int) (n int) {
	for range count {
		n = n<<1 | d.bit(contextUniform)
	}
	return n
}

func (d *blockDecoder) propagate(x, top, bottom int) {
	for y := top; y < bottom; y++ {
		if f := &d.flags[d.index(x, y)]; *f&significant == 0 && *f&neighbors != 0 {
			*f |= visited
			if d.bit(d.significanceContext(*f)) == 1 {
				d.makeSignificant(x, y)
			}
		}
	}
}

func (d *blockDecoder) refine(x, top, bottom int) {
	for y := top; y < bottom; y++ {
		i := d.index(x, y)
		f, context := d.flags[i], contextRefine
		switch {
		case f&(significant|visited) != significant:
			continue
		case f&refined != 0:
			context += 2
		case f&neighbors != 0:
			context++
		}
		d.magnitudes[i] += uint32(2*d.bit(context)-1) << d.plane
		d.flags[i] |= refined
	}
}

func (d *blockDecoder) cleanUp(x, top, bottom int) {
	quiet := bottom-top == stripeRows
	for y := top; y < bottom && quiet; y++ {
		quiet = d.flags[d.index(x, y)] == 0
	}
	if quiet {
		if d.bit(contextRun) == 0 {
			return
		}
		top += d.uniform(2)
		d.makeSignificant(x, top)
		top++
	}
	for y := top; y < bottom; y++ {
		f := &d.flags[d.index(x, y)]
		if *f&(significant|visited) == 0 && d.bit(d.significanceContext(*f)) == 1 {
			d.makeSignificant(x, y)
		}
		*f &^= visited
	}
}

// significanceContext is table D.1.
func (d *blockDecoder) significanceContext(f flags) int {
	along, across := bits.OnesCount16(uint16(f&(west|east))), bits.OnesCount16(uint16(f&(north|south)))
	diagonal := bits.OnesCount16(uint16(f & (northwest | northeast | southwest | southeast)))
	if d.high.X == 1 {
		along, across = across, along
	}
	switch both := d.high.X+d.high.Y == 2; {
	case both && diagonal < 2:
		return 3*diagonal + min(along+across, 2)
	case both && diagonal == 2:
		return 6 + min(along+across, 1)
	case both || along == 2:
		return 8
	case along == 1 && across > 0:
		return 7
	case along == 1:
		return 5 + min(diagonal, 1)
	case across > 0:
		return 2 + across
	}
	return min(diagonal, 2)
}

// lean is the sign that a pair of neighbors suggests (table D.2).
func (f flags) lean(pair flags) int {
	sum := bits.OnesCount16(uint16(f&pair)) - 2*bits.OnesCount16(uint16(f&(pair<<signShift)))
	return min(max(sum, -1), 1)
}

// makeSignificant reads a coefficient's sign (table D.3), and tells its neighbors.
func (d *blockDecoder) makeSignificant(x, y int) {
	i := d.index(x, y)
	lean := 3*d.flags[i].lean(west|east) + d.flags[i].lean(north|south)
	sign := flags(d.bit(contextSign + max(lean, -lean)))
	if lean < 0 {
		sign ^= 1
	}
	d.magnitudes[i] = 3 << d.plane
	d.flags[i] |= significant | sign*negative
	signed := 1 | sign<<signShift
	d.flags[i-1] |= east * signed
	d.flags[i+1] |= west * signed
	below := d.flags[i+d.stride-1:]
	below[0], below[1], below[2] = below[0]|northeast, below[1]|north*signed, below[2]|northwest
	if d.style&styleCausal == 0 || y%stripeRows != 0 {
		above := d.flags[i-d.stride-1:]
		above[0], above[1], above[2] = above[0]|southeast, above[1]|south*signed, above[2]|southwest
	}
}
