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
	f.Kernel("layerNorm(y, x, scale, bias []float32, centers int, epsilon, count float32)", vec.All, layerNorm)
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

func layerNorm(k *vec.Kernel) {
	y, x, scale, bias, width, left := k.Arg("y"), k.Arg("x"), k.Arg("scale"), k.Arg("bias"), k.Len("scale"), k.Len("x")
	share := k.Div(k.Hold(k.Const(1)), k.FloatArg("count"))
	k.While(left.Above(0), func() {
		mean := k.Zero()
		k.If(k.Arg("centers").IsNot(0), func() {
			sum := reduced(k, width, 0, k.Add, func(s vec.Span, sum vec.Vec) { k.Set(sum, k.Add(sum, s.Load(x))) })
			k.Set(mean, k.Div(sum, k.FloatArg("count"))) // a product would not give a row of equal numbers back exactly
		})
		squares := reduced(k, width, 0, k.Add, func(s vec.Span, sum vec.Vec) { addSquares(k, sum, s, x, mean) })
		factor := k.Div(k.Hold(k.Const(1)), k.Sqrt(k.MulAdd(squares, share, k.FloatArg("epsilon"))))
		standard := func(s vec.Span) vec.Vec { return k.Mul(k.Sub(s.Load(x), mean), factor) }
		k.IfElse(k.Len("bias").Is(0), func() {
			k.Each(width, 4, func(s vec.Span) { s.Store(y, k.Mul(standard(s), s.Load(scale))) })
		}, func() {
			k.Each(width, 4, func(s vec.Span) { s.Store(y, k.MulAdd(standard(s), s.Load(scale), s.Load(bias))) })
		})
		k.Inc(x, k.Times(width, 4))
		k.Inc(y, k.Times(width, 4))
		k.Dec(left, width)
	})
}
