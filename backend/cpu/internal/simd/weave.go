package simd

// Weave sets dst[i*ways+p] to src[p*stride+i] for count pixels of 2 to 4 planes.
// Like [Transpose], it moves bits, and the two may not overlap.
func Weave(dst, src []float32, stride, count, ways int) {
	for lo, hi := range spans(count) {
		y, x, whole := dst[lo*ways:hi*ways], src[lo:], (hi-lo)&^(level.Lanes()-1)
		_ = x[stride:][(ways-2)*stride+hi-lo-1]
		weave(y, x, stride, whole, ways)
		transposeGo(y[whole*ways:], ways, x[whole:], stride, ways, hi-lo-whole)
	}
}

// Unweave is the reverse of [Weave], for 2 or 3 planes.
func Unweave(dst, src []float32, stride, count, ways int) {
	for lo, hi := range spans(count) {
		y, x, whole := dst[lo:], src[lo*ways:hi*ways], (hi-lo)&^(level.Lanes()-1)
		_ = y[stride:][(ways-2)*stride+hi-lo-1]
		unweave(y, x, stride, whole, ways)
		transposeGo(y[whole:], stride, x[whole*ways:], ways, hi-lo-whole, ways)
	}
}

// Evens sets dst[i] to src[2*i].
func Evens(dst, src []float32) {
	for lo, hi := range spans(len(dst)) {
		y, x := dst[lo:hi], src[2*lo:]
		whole := min(len(y), len(x)/2) &^ (level.Lanes() - 1)
		evens(y, x, 0, whole)
		evensGo(y[whole:], x[2*whole:], 0, len(y)-whole)
	}
}

func weaveGo(dst, src []float32, stride, count, ways int) {
	transposeGo(dst, ways, src, stride, ways, count)
}
func unweaveGo(dst, src []float32, stride, count, ways int) {
	transposeGo(dst, stride, src, ways, count, ways)
}

func evensGo(dst, src []float32, _, count int) {
	for i := range dst[:count] {
		dst[i] = src[2*i]
	}
}
