package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("peak", func(f *vec.File) {
	f.Kernel("spinFMA(rounds int) int", vec.All, func(k *vec.Kernel) {
		one, sums := k.Hold(k.Const(1)), zeros(k, k.Registers()*3/4)
		rounds := k.Arg("rounds")
		k.Repeat(rounds, func() {
			for _, sum := range sums {
				k.Accumulate(sum, one, one)
			}
		})
		k.StoreScalar(vec.Int64, k.Result(), k.Times(rounds, 2*len(sums)*k.Lanes()))
	})

	f.Kernel("readStrands(x []float32, strands, length, ahead int)", vec.All, func(k *vec.Kernel) {
		const cacheLine = 64
		x, strands, apart := k.Arg("x"), k.Arg("strands"), k.Times(k.Arg("length"), 4)
		ahead := k.Arg("ahead")
		k.Repeat(k.Quotient(apart, cacheLine), func() {
			at := k.Int(x)
			k.Repeat(strands, func() {
				k.Prefetch(1, at.At(0).Indexed(ahead, 1))
				k.Load(at.At(0))
				k.Inc(at, apart)
			})
			k.Inc(x, cacheLine)
		})
	})
})
