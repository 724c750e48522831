package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("lstm", func(f *vec.File) {
	f.Kernel("lstmCell(h, c, input, output, forget, candidate []float32)", vec.All, func(k *vec.Kernel) {
		h, c, n := k.Arg("h"), k.Arg("c"), k.Len("h")
		input, output, forget, candidate := k.Arg("input"), k.Arg("output"), k.Arg("forget"), k.Arg("candidate")
		// Two loops halve the chain of dependent instructions, so that more vectors are in flight.
		k.Each(n, 1, func(s vec.Span) {
			added := k.Mul(sigmoid(k, s.Load(input)), tanh(k, s.Load(candidate)))
			s.Store(c, k.MulAdd(sigmoid(k, s.Load(forget)), s.Load(c), added))
		})
		k.Each(n, 1, func(s vec.Span) { s.Store(h, k.Mul(sigmoid(k, s.Load(output)), tanh(k, s.Load(c)))) })
	})
})
