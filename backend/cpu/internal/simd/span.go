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
