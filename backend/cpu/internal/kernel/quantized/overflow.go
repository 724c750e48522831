package quantized

import (
	"encoding/binary"

	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// hasLargePairs reports whether a sample of neighbouring weights has so many that could overflow 16 bits
// that a kernel which saturates would spend more on extras than it gains.
func (w *byteWeights) hasLargePairs(source weightSource, isMatrix bool) bool {
	const samples, rare, prime = 4096, 128, 1000003
	distance := w.taps // from one channel to the next
	if isMatrix {
		distance = w.outputs
	}
	large := 0
	for i, at := 0, 0; i < samples && len(source.codes) > distance; i++ {
		at = (at + prime) % (len(source.codes) - distance)
		if !pairsFit([]uint8{source.codes[at] ^ source.flip, source.codes[at+distance] ^ source.flip}) {
			large++
		}
	}
	return large > samples/rare
}

// avoidOverflow moves weights to a panel's extras until no input can overflow the micro-kernel's sums of 16 bits.
func (w *byteWeights) avoidOverflow(p *panel) {
	data, stride := w.dataOf(p), 4*ints.RoundUp(p.outputs, w.lanes)
	quadsAt := func(k int) []uint8 { return data[k/4*stride:][:stride] }
	addExtra := func(k int, quads []uint8) []uint8 {
		p.extraPlaces = append(p.extraPlaces, simd.QuadPlace{Tap: k / w.depth, Offset: k % w.depth})
		p.extra = append(p.extra, quads...)
		return p.extra[len(p.extra)-stride:]
	}
	splitLargePairs := func(k int) {
		if quads := quadsAt(k); !pairsFit(quads) {
			rest := addExtra(k, quads)
			for i, weight := range quads {
				quads[i] = uint8(int8(weight) / 2)
				rest[i] -= quads[i]
			}
		}
	}

	large, few := w.largeOctets(quadsAt)
	if !few {
		for k := 0; k < w.runs*w.depth; k += 4 {
			splitLargePairs(k)
		}
		return
	}
	p.octets = 1
	for _, k := range large {
		splitLargePairs(k)
		splitLargePairs(k + 4)
		addExtra(k+4, quadsAt(k+4))
		clear(quadsAt(k + 4))
	}
}

// largeOctets returns where the octets start that could overflow, if they are so few that octets still pay.
func (w *byteWeights) largeOctets(quadsAt func(k int) []uint8) (large []int, few bool) {
	if !w.kernel.Octets || w.depth%8 != 0 {
		return nil, false
	}
	most := w.runs * w.depth / 8 / 5 // an extra costs what four octets save
	for k := 0; k < w.runs*w.depth && len(large) <= most; k += 8 {
		if !foursFit(quadsAt(k), quadsAt(k+4)) {
			large = append(large, k)
		}
	}
	return large, len(large) <= most
}

func pairsFit(weights []uint8) bool {
	for i := 1; i < len(weights); i += 2 {
		// If their signs differ, their products partly cancel.
		if sum := int(int8(weights[i-1])) + int(int8(weights[i])); sum < -128 || sum > 128 {
			return false
		}
	}
	return true
}

// foursFit reports whether the weights of one sign, in a pair of a and the same pair of b, add up to at most 128.
// A word holds four such sums, of 16 bits each.
func foursFit(a, b []uint8) bool {
	const bytes, halves = 0x0101010101010101, 0x0001000100010001
	pairs := func(x uint64) uint64 { return x&(0xff*halves) + x>>8&(0xff*halves) }
	bySign := func(weights []uint8) (positive, negative uint64) {
		x := binary.LittleEndian.Uint64(weights)
		signs := x >> 7 & bytes
		return pairs(x &^ (0xff * signs)), pairs(^x&(0xff*signs) + signs)
	}
	var past uint64
	for i := 0; i < len(a); i += 8 {
		positiveA, negativeA := bySign(a[i:])
		positiveB, negativeB := bySign(b[i:])
		past |= (positiveA + positiveB + (0x7fff-128)*halves) | (negativeA + negativeB + (0x7fff-128)*halves)
	}
	return past&(0x8000*halves) == 0
}
