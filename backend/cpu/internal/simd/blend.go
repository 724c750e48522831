package simd

import "unsafe"

// Blend treats x and y as lists of pixels of size elements, and makes a pixel of y
// from each taps sources: the sum of those pixels of x, each times its weight.
func Blend[T Float](y, x []T, size int, sources []int32, weights []T, taps int) {
	count := len(sources) / taps
	y, weights = y[:count*size], weights[:count*taps]
	if unsafe.Sizeof(T(0)) != 4 || size < 3 {
		blendElements(y, x, size, size, sources, weights, taps)
		return
	}
	for _, source := range sources {
		_ = x[int(source)*size+size-1]
		_ = x[source]
	}
	for first, end := range rowRuns(count, size*taps) {
		for lo, hi := range spans(size) {
			blend(View[float32](y[first*size+lo:]), View[float32](x[lo:]), size, hi-lo, sources[first*taps:end*taps], View[float32](weights[first*taps:]), taps)
		}
	}
}

// blendGo computes the first used elements of each pixel.
func blendGo(y, x []float32, size, used int, sources []int32, weights []float32, taps int) {
	blendElements(y, x, size, used, sources, weights, taps)
}

func blendElements[T Float](y, x []T, size, used int, sources []int32, weights []T, taps int) {
	if size == 1 && taps == 2 {
		for i := range len(sources) / 2 {
			y[i] = x[sources[2*i]]*weights[2*i] + x[sources[2*i+1]]*weights[2*i+1]
		}
		return
	}
	for pixel := range len(sources) / taps {
		for i := range used {
			var sum T
			for t := pixel * taps; t < (pixel+1)*taps; t++ {
				sum += x[int(sources[t])*size+i] * weights[t]
			}
			y[pixel*size+i] = sum
		}
	}
}
