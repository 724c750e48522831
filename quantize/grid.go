package quantize

import (
	"math"
	"slices"
)

// grid is the codes that weights may have. A weight is its code times a scale, with no zero point.
type grid struct {
	low, high int32
	// spans are the codes that are tried for the weight of the largest size. With a negative one, a scale may be negative.
	spans []float32
}

func gridOf(f format, o Options) grid {
	switch {
	case f == asBlocks4:
		return grid{-8, 7, []float32{-8, -7.5, -8.5, -7}}
	case f == asBlocks8 || f == asRows || o.FullRange:
		return grid{-127, 127, []float32{127}}
	}
	// Two products of such a code with a byte fit the 16 bits in which AVX2 adds them.
	return grid{-64, 64, []float32{64, 64.15, 64.3, 64.45, 65.5, 67, 70}}
}

// scaleFor returns the scale that leaves the least squared error, among those that the spans lead to.
func (g *grid) scaleFor(weights []float32) float32 {
	const tiny = 0x1p-100 // below which a scale's reciprocal could overflow
	peak := peakOf(weights)
	if peak < tiny {
		return tiny
	}
	if len(g.spans) == 1 {
		return peak / g.spans[0]
	}
	if g.spans[0] < 0 && slices.Contains(weights, -peak) {
		peak = -peak
	}
	best, least := float32(0), float32(math.Inf(1))
	low, high := g.low, g.high
	for _, span := range g.spans {
		// With codes c and remainders r, a scale that is larger by sum(r*c)/sum(c*c) of itself fits best.
		var rr, rc, cc float32
		inverse := span / peak
		for _, w := range weights {
			c := float32(nearest(w*inverse, low, high))
			r := w*inverse - c
			rr += r * r
			rc += r * c
			cc += c * c
		}
		if squares := (rr - rc*rc/cc) / (span * span); squares < least {
			best, least = (1+rc/cc)/inverse, squares
		}
	}
	return best
}

func (g *grid) round(codes []byte, weights []float32, scale float32) {
	inverse := 1 / scale
	low, high := g.low, g.high
	codes = codes[:len(weights)]
	for i, w := range weights {
		codes[i] = byte(nearest(w*inverse, low, high))
	}
}

func nearest(x float32, low, high int32) int32 {
	const whole = 3 << 22 // a float32 this large has no fraction
	return min(max(int32(x+whole)-whole, low), high)
}

// peakOf returns the largest size among the numbers, or NaN if there is one.
func peakOf(numbers []float32) float32 {
	var most uint32
	for _, x := range numbers {
		most = max(most, math.Float32bits(x)&^signBit)
	}
	return math.Float32frombits(most)
}

const signBit = 1 << 31

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ signBit) }
