package simd

import (
	"iter"
	"unsafe"
)

// Float is the set of types that micro-kernels compute in.
type Float interface{ float32 | float64 }

// View returns the memory of s as elements of another type, for which it must be aligned.
func View[To, From any](s []From) []To {
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0])/unsafe.Sizeof(to))
}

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

// The next three run a kernel on each span. They are small enough to be inlined, so their arguments do not escape.

func mapSpans[Y, X any](kernel func(y []Y, x []X), y []Y, x []X) {
	for lo := 0; lo < len(x); lo += maxSpan {
		hi := min(lo+maxSpan, len(x))
		kernel(y[lo:hi], x[lo:hi])
	}
}

func mapSpansWith(kernel func(y, x []float32, s float32), y, x []float32, s float32) {
	for lo := 0; lo < len(x); lo += maxSpan {
		hi := min(lo+maxSpan, len(x))
		kernel(y[lo:hi], x[lo:hi], s)
	}
}

func zipSpans[Y, X any](kernel func(y []Y, a, b []X), y []Y, a, b []X) {
	for lo := 0; lo < len(a); lo += maxSpan {
		hi := min(lo+maxSpan, len(a))
		kernel(y[lo:hi], a[lo:hi], b[lo:hi])
	}
}
