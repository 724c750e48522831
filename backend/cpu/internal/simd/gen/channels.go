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
})
