package quantize

import (
	"math"

	"github.com/tenon/tenon/tensor"
)

// coding maps floats to uint8: x is (code - zero) * scale.
type coding struct {
	scale float32
	zero  uint8
}

// histogram counts finite numbers other than 0, which every coding holds exactly. A bin is a
// float32's first 16 bits, so one pass serves for any range, and a bin spans under 1% of its numbers' size.
type histogram struct {
	counts      [1 << 16]uint32
	least, most float32
}

func (h *histogram) add(t *tensor.Tensor) {
	numbers, _ := tensor.Data[float32](t)
	for _, x := range numbers {
		if x == 0 || !(abs(x) <= math.MaxFloat32) {
			continue
		}
		if bin := &h.counts[math.Float32bits(x)>>16]; *bin < math.MaxUint32 {
			*bin++
		}
		if x < h.least {
			h.least = x
		} else if x > h.most {
			h.most = x
		}
	}
}

// coding returns the one that leaves the least squared error: a narrower range rounds more finely, but clips more.
func (h *histogram) coding() coding {
	type bin struct{ middle, count float64 }
	var bins []bin
	var total float64
	for i, count := range &h.counts {
		if count > 0 {
			middle := min(max(math.Float32frombits(uint32(i)<<16|1<<15), h.least), h.most)
			bins = append(bins, bin{float64(middle), float64(count)})
			total += float64(count)
		}
	}
	cost := func(low, high float64) float64 {
		step := (high - low) / math.MaxUint8
		sum := total * step * step / 12
		for _, b := range bins {
			if beyond := math.Max(low-b.middle, b.middle-high); beyond > 0 {
				sum += b.count * beyond * beyond
			}
		}
		return sum
	}
	// narrowed shrinks one end of the range for as long as that helps.
	narrowed := func(end float64, cost func(float64) float64) float64 {
		const factor = 0.98
		for cost(end*factor) < cost(end) {
			end *= factor
		}
		return end
	}
	low, high := float64(h.least), float64(h.most)
	high = narrowed(high, func(end float64) float64 { return cost(low, end) })
	low = narrowed(low, func(end float64) float64 { return cost(end, high) })
	return codingOf(low, high)
}

// codingOf returns the coding whose codes span a range that holds 0.
func codingOf(low, high float64) coding {
	const leastScale = 0x1p-50
	if low == high {
		return coding{scale: 1}
	}
	scale := max((high-low)/math.MaxUint8, leastScale)
	return coding{float32(scale), uint8(math.Round(-low / scale))}
}
