package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("normalize", func(f *vec.File) {
	f.Kernel("expSum(y, x []float32, scale, peak float32) float32", vec.All, func(k *vec.Kernel) {
		y, x, scale, peak := k.Arg("y"), k.Arg("x"), k.FloatArg("scale"), k.FloatArg("peak")
		reduce(k, k.Len("x"), 0, k.Add, func(s vec.Span, sum vec.Vec) {
			e := expNegative(k, k.Mul(k.Sub(s.Load(x), peak), scale))
			s.Store(y, e)
			k.Set(sum, k.Add(sum, s.Pad(e, k.Const(0))))
		})
	})
	f.Kernel("normalize(y, x, scale []float32, mean, factor float32)", vec.All, func(k *vec.Kernel) {
		y, x, scale, mean, factor := k.Arg("y"), k.Arg("x"), k.Arg("scale"), k.FloatArg("mean"), k.FloatArg("factor")
		k.Each(k.Len("x"), 2, func(s vec.Span) { s.Store(y, k.Mul(k.Mul(k.Sub(s.Load(x), mean), factor), s.Load(scale))) })
	})
	f.Kernel("normalizeBias(y, x, scale, bias []float32, mean, factor float32)", vec.All, func(k *vec.Kernel) {
		y, x, scale, bias := k.Arg("y"), k.Arg("x"), k.Arg("scale"), k.Arg("bias")
		mean, factor := k.FloatArg("mean"), k.FloatArg("factor")
		k.Each(k.Len("x"), 2, func(s vec.Span) {
			s.Store(y, k.MulAdd(k.Mul(k.Sub(s.Load(x), mean), factor), s.Load(scale), s.Load(bias)))
		})
	})
})
