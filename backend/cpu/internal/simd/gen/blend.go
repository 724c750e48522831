package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("blend", func(f *vec.File) {
	f.Kernel("blend(y, x []float32, size, used int, sources []int32, weights []float32, taps int)", vec.All, func(k *vec.Kernel) {
		y, x, size, used := k.Arg("y"), k.Arg("x"), k.Times(k.Arg("size"), 4), k.Arg("used")
		sources, weights, taps := k.Arg("sources"), k.Arg("weights"), k.Arg("taps")
		end := k.Plus(k.Times(k.Len("sources"), 4), sources)
		pixel := func(source vec.Mem) vec.Int {
			at := k.Times(k.LoadScalar(vec.Int32, source), size)
			k.Inc(at, x)
			return at
		}
		pair := func() {
			left, right := pixel(sources.At(0)), pixel(sources.At(4))
			a, b := k.Broadcast(weights.At(0)), k.Broadcast(weights.At(4))
			k.Each(used, 2, func(s vec.Span) { s.Store(y, k.MulAdd(s.Load(right), b, k.Mul(s.Load(left), a))) })
		}
		several := func() {
			k.Each(used, 1, func(s vec.Span) {
				sum, tap := k.Zero(), k.Int(0)
				k.DoWhile(func() {
					k.Accumulate(sum, s.Load(pixel(sources.At(0).Indexed(tap, 4))), k.Broadcast(weights.At(0).Indexed(tap, 4)))
					k.Inc(tap, 1)
				}, tap.Below(taps))
				s.Store(y, sum)
			})
		}
		k.While(sources.Below(end), func() {
			k.IfElse(taps.Is(2), pair, several)
			k.Inc(y, size)
			k.Inc(sources, k.Times(taps, 4))
			k.Inc(weights, k.Times(taps, 4))
		})
	})
})
