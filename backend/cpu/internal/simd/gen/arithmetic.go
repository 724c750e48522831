package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

type binaryOp func(k *vec.Kernel, a, b vec.Vec) vec.Vec

func reversed(op binaryOp) binaryOp {
	return func(k *vec.Kernel, a, b vec.Vec) vec.Vec { return op(k, b, a) }
}

var _ = describe("arithmetic", func(f *vec.File) {
	withScalar := func(name string, op binaryOp) {
		f.Kernel(name+"(y, x []float32, s float32)", vec.All, func(k *vec.Kernel) {
			y, x, scalar := k.Arg("y"), k.Arg("x"), k.FloatArg("s")
			k.Each(k.Len("x"), 4, func(s vec.Span) { s.Store(y, op(k, s.Load(x), scalar)) })
		})
	}
	binary := func(name string, op binaryOp) {
		f.Kernel(name+"Rows(y, a, b []float32)", vec.All, func(k *vec.Kernel) {
			y, a, b := k.Arg("y"), k.Arg("a"), k.Arg("b")
			k.Each(k.Len("a"), 4, func(s vec.Span) { s.Store(y, op(k, s.Load(a), s.Load(b))) })
		})
		withScalar(name+"Scalar", op)
	}
	binary("add", (*vec.Kernel).Add)
	binary("sub", (*vec.Kernel).Sub)
	binary("mul", (*vec.Kernel).Mul)
	binary("div", (*vec.Kernel).Div)
	binary("min", (*vec.Kernel).StrictMin)
	binary("max", (*vec.Kernel).StrictMax)
	withScalar("scalarSub", reversed((*vec.Kernel).Sub))
	withScalar("scalarDiv", reversed((*vec.Kernel).Div))

	f.Kernel("scaleShift(y, x []float32, scale, shift float32)", vec.All, func(k *vec.Kernel) {
		y, x, scale, shift := k.Arg("y"), k.Arg("x"), k.FloatArg("scale"), k.FloatArg("shift")
		k.Each(k.Len("x"), 4, func(s vec.Span) { s.Store(y, k.MulAdd(s.Load(x), scale, shift)) })
	})
	f.Kernel("mulAdd(y, a, b, c []float32)", vec.All, func(k *vec.Kernel) {
		y, a, b, c := k.Arg("y"), k.Arg("a"), k.Arg("b"), k.Arg("c")
		k.Each(k.Len("a"), 4, func(s vec.Span) { s.Store(y, k.MulAdd(s.Load(a), s.Load(b), s.Load(c))) })
	})
	f.Kernel("axpy(y, x []float32, a float32)", vec.All, func(k *vec.Kernel) {
		y, x, a := k.Arg("y"), k.Arg("x"), k.FloatArg("a")
		k.Each(k.Len("x"), 4, func(s vec.Span) { s.Store(y, k.MulAdd(s.Load(x), a, s.Load(y))) })
	})
})
