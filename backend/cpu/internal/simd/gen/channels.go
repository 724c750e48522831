package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("channels", func(f *vec.File) {
	f.Kernel("scaleChannels(y, x, factors []float32, pixels int)", vec.All, func(k *vec.Kernel) {
		y, x, factors, width := k.Arg("y"), k.Arg("x"), k.Arg("factors"), k.Len("factors")
		stride := k.Times(width, 4)
		k.Repeat(k.Arg("pixels"), func() {
			k.Each(width, 2, func(s vec.Span) { s.Store(y, k.Mul(s.Load(x), s.Load(factors))) })
			k.Inc(x, stride)
			k.Inc(y, stride)
		})
	})

	f.Kernel("repeatChannels(y, x []float32, lanes []int32, times int)", vec.X86, func(k *vec.Kernel) {
		y, x := k.Arg("y"), k.Arg("x")
		k.EachWhole(k.Len("x"), 1, func(s vec.Span) {
			v, lanes := s.Load(x), k.Arg("lanes")
			k.Repeat(k.Arg("times"), func() {
				k.Store(y.At(0), k.X86("VPERMPS", v, k.Load(lanes.At(0))))
				k.Inc(y, k.Bytes())
				k.Inc(lanes, k.Bytes())
			})
		})
	})

	f.Kernel("flushSubnormals(x []float32)", vec.All, func(k *vec.Kernel) {
		x, zero := k.Arg("x"), k.Zero()
		k.Each(k.Len("x"), 4, func(s vec.Span) {
			v := s.Load(x)
			s.Store(x, k.Select(k.Less(k.Abs(v), k.Const(0x1p-126)), zero, v))
		})
	})
})
