package valuediff

import (
	"math"
	"slices"
)

// Band holds the finite elements of a tensor that are of a like size.
type Band struct {
	Largest float64 // in magnitude
	Count   int
	// squares is the sum of the squares of the elements, in units of Largest so that it cannot overflow.
	squares float64
}

// RMS returns the root mean square of the band's elements.
func (b Band) RMS() float64 { return b.Largest * math.Sqrt(b.squares/float64(max(b.Count, 1))) }

// Bands are in order of size. Rounding errors follow the size of the numbers that were summed, which
// an element's own band shows and a far larger value, such as a mask of -1e9, does not.
type Bands []Band

// octave holds the magnitudes that share an exponent.
type octave struct {
	least, largest float64
	count          int
}

// BandsOf cuts the elements wherever the next in size is over 32, and over 32 times as large.
func BandsOf(elements []float64) Bands {
	const gap = 32
	octaves := octavesOf(elements)
	var bands Bands
	for end := len(octaves); end > 0; {
		start := end - 1
		for start > 0 && octaves[start].least <= gap*max(octaves[start-1].largest, 1) {
			start--
		}
		if isTail(octaves[:start], octaves[start:end]) {
			start = 0
		}
		bands = append(bands, Band{Largest: octaves[end-1].largest})
		end = start
	}
	slices.Reverse(bands)
	for _, x := range elements {
		if Finite(x) {
			bands[bands.Index(x)].add(x)
		}
	}
	return bands
}

func (b *Band) add(x float64) {
	b.Count++
	if x != 0 {
		b.squares += (x / b.Largest) * (x / b.Largest)
	}
}

// octavesOf returns those that have elements, in order of size.
func octavesOf(elements []float64) []octave {
	octaves := make([]octave, 1<<11)
	for _, x := range elements {
		if size := math.Abs(x); Finite(x) {
			o := &octaves[math.Float64bits(size)>>52]
			if o.count == 0 || size < o.least {
				o.least = size
			}
			o.largest = max(o.largest, size)
			o.count++
		}
	}
	return slices.DeleteFunc(octaves, func(o octave) bool { return o.count == 0 })
}

// isTail reports whether the elements below a gap are only zeros and a few sums that came out small by chance.
// That needs many elements of many sizes above it, where masks have one size or two.
func isTail(below, above []octave) bool {
	const leastOctaves, leastRatio = 5, 16
	return len(above) >= leastOctaves && nonzero(above) >= leastRatio*max(nonzero(below), 1)
}

func nonzero(octaves []octave) (count int) {
	for _, o := range octaves {
		if o.largest > 0 {
			count += o.count
		}
	}
	return count
}

// Index returns the place of the band of one of the elements, which must be finite.
func (bands Bands) Index(x float64) int {
	return slices.IndexFunc(bands, func(b Band) bool { return math.Abs(x) <= b.Largest })
}

// Of returns the band of one of the elements. NaN and the infinities have an empty one.
func (bands Bands) Of(x float64) Band {
	if !Finite(x) {
		return Band{}
	}
	return bands[bands.Index(x)]
}
