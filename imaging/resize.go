package imaging

import (
	"image"
	"math"
)

// Filter is a way to resize. All but Nearest widen as an image shrinks, so that it does not alias.
type Filter int

// The filters, each Pillow's of that name. Bilinear is torchvision's default, and Bicubic is Pillow's.
const (
	Bilinear Filter = iota
	Bicubic
	Lanczos
	Nearest
)

// fractionBits is the precision of weights in Pillow, whose rounding shows in the result.
const fractionBits = 22

// weight returns the filter's value at a distance that is less than its radius.
func (f Filter) weight(x float64) float64 {
	switch {
	case x == 0:
		return 1
	case f == Bilinear:
		return 1 - x
	case f == Lanczos:
		return 3 * math.Sin(math.Pi*x) * math.Sin(math.Pi*x/3) / (math.Pi * math.Pi * x * x)
	case x < 1: // Keys' cubic, with a = -0.5
		return (1.5*x-2.5)*x*x + 1
	}
	return -0.5 * (((x-5)*x+8)*x - 4)
}

func (f Filter) radius() float64 { return [...]float64{Bilinear: 1, Bicubic: 2, Lanczos: 3}[f] }

// taps makes one position of the result from the source's positions that start at first.
type taps struct {
	first   int
	weights []int32
}

// taps returns those of positions begin to end, on an axis that is resized from one length to another.
func (f Filter) taps(from, to, begin, end int) []taps {
	step, list := float64(from)/float64(to), make([]taps, 0, end-begin)
	if f == Nearest {
		// Pillow adds up its steps, and the rounding of that sum breaks ties.
		for i, center := 0, step/2; i < end; i, center = i+1, center+step {
			if i >= begin {
				list = append(list, taps{min(int(center), from-1), []int32{1 << fractionBits}})
			}
		}
		return list
	}
	stretch := max(step, 1)
	for i := begin; i < end; i++ {
		center, reach := (float64(i)+0.5)*step, f.radius()*stretch
		first, last := max(int(center-reach+0.5), 0), min(int(center+reach+0.5), from)
		exact, sum := make([]float64, last-first), 0.0
		for j := range exact {
			if distance := math.Abs(float64(first+j)+0.5-center) / stretch; distance < f.radius() {
				exact[j] = f.weight(distance)
				sum += exact[j]
			}
		}
		weights := make([]int32, len(exact))
		for j, w := range exact {
			weights[j] = int32(math.Round(w / sum * (1 << fractionBits)))
		}
		list = append(list, taps{first, weights})
	}
	return list
}

// resize returns a part of r at another size. Each axis rounds to bytes, so their order matters:
// Pillow resizes rows first, unless it shortens an image that is very narrow.
func (r raster) resize(size image.Point, part image.Rectangle, f Filter) raster {
	across, down := f.taps(r.width, size.X, part.Min.X, part.Max.X), f.taps(r.height, size.Y, part.Min.Y, part.Max.Y)
	var pix []uint8
	if r.height > 100*r.width && size.Y < r.height {
		pix = resample(resample(r.pix, r.height, r.width*r.channels, down), r.width, r.channels, across)
	} else {
		pix = resample(resample(r.pix, r.width, r.channels, across), r.height, part.Dx()*r.channels, down)
	}
	return raster{part.Dx(), part.Dy(), r.channels, pix}
}

// resample applies taps to the middle axis of an array of [any, length, inner].
func resample(src []uint8, length, inner int, list []taps) []uint8 {
	dst := make([]uint8, 0, len(src)/length*len(list))
	for ; len(src) > 0; src = src[length*inner:] {
		for _, t := range list {
			for i := range inner {
				line, sum := src[t.first*inner+i:], int32(1<<(fractionBits-1))
				for j, w := range t.weights {
					sum += w * int32(line[j*inner])
				}
				dst = append(dst, uint8(min(max(sum>>fractionBits, 0), 255)))
			}
		}
	}
	return dst
}
