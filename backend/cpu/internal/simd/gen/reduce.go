package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// reduce stores as the result what step makes of n elements. Four partial
// results, which merge combines, hide the latency of a step.
func reduce(k *vec.Kernel, n vec.Int, start float64, merge func(a, b vec.Vec) vec.Vec, step func(s vec.Span, partial vec.Vec)) {
	k.StoreFirst(k.Result(), reduced(k, n, start, merge, step))
}

// reduced is [reduce] that returns the result in every lane.
func reduced(k *vec.Kernel, n vec.Int, start float64, merge func(a, b vec.Vec) vec.Vec, step func(s vec.Span, partial vec.Vec)) vec.Vec {
	partials := several(4, func(int) vec.Vec { return k.Copy(k.Const(start)) })
	each := k.EachInterleaved
	if k.Registers() < 32 {
		each = k.Each
	}
	each(n, len(partials), func(s vec.Span) { step(s, partials[s.Unit]) })
	all := merge(merge(partials[0], partials[1]), merge(partials[2], partials[3]))
	return k.Fold(all, merge)
}

// addSquares adds to sum the squares of the distances of a span of x from center.
func addSquares(k *vec.Kernel, sum vec.Vec, s vec.Span, x vec.Int, center vec.Vec) {
	distance := s.Pad(k.Sub(s.Load(x), center), k.Const(0))
	k.Accumulate(sum, distance, distance)
}

var _ = describe("reduce", func(f *vec.File) {
	plain := func(name string, start float64, op binaryOp) {
		f.Kernel(name+"(x []float32) float32", vec.All, func(k *vec.Kernel) {
			x, merge := k.Arg("x"), func(a, b vec.Vec) vec.Vec { return op(k, a, b) }
			reduce(k, k.Len("x"), start, merge, func(s vec.Span, partial vec.Vec) {
				k.Set(partial, merge(s.Pad(s.Load(x), k.Const(start)), partial))
			})
		})
	}
	plain("sumRow", 0, (*vec.Kernel).Add)
	plain("reduceMax", math.Inf(-1), (*vec.Kernel).StrictMax)
	plain("reduceMin", math.Inf(1), (*vec.Kernel).StrictMin)

	f.Kernel("dot(a, b []float32) float32", vec.All, func(k *vec.Kernel) {
		a, b := k.Arg("a"), k.Arg("b")
		reduce(k, k.Len("a"), 0, k.Add, func(s vec.Span, sum vec.Vec) { k.Accumulate(sum, s.Load(a), s.Load(b)) })
	})
	f.Kernel("sumSquares(x []float32, center float32) float32", vec.All, func(k *vec.Kernel) {
		x, center := k.Arg("x"), k.FloatArg("center")
		reduce(k, k.Len("x"), 0, k.Add, func(s vec.Span, sum vec.Vec) { addSquares(k, sum, s, x, center) })
	})
})
