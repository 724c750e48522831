package simd

import "iter"

// Float is the set of types that micro-kernels compute in.
type Float interface{ float32 | float64 }

// maxSpan is the most elements given to one assembly call: tens of
// microseconds of work, even from main memory.
const maxSpan = 1 << 14

// spans cuts 0..n into runs of at most maxSpan.
func spans(n int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo := 0; lo < n; lo += maxSpan {
			if !yield(lo, min(lo+maxSpan, n)) {
				return
			}
		}
	}
}

// rowSpans checks that data holds count rows of a positive size, and cuts them into short runs.
func rowSpans(count, size int, data []float32, stride int) func(yield func(lo, hi int) bool) {
	return func(yield func(lo, hi int) bool) {
		if size < 1 || stride < 0 || count > 0 && (count-1)*stride+size > len(data) {
			panic("simd: rows are outside their data")
		}
		step := count
		if count*size > maxSpan { // which spares most calls a division
			step = max(maxSpan/size, 1)
		}
		for lo := 0; lo < count; lo += step {
			if !yield(lo, min(lo+step, count)) {
				return
			}
		}
	}
}
