package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("peak", func(f *vec.File) {
	f.Kernel("spinFMA(rounds int) int", vec.All, func(k *vec.Kernel) {
		sums, one := make([]vec.Vec, k.Registers()*3/4), k.Hold(k.Const(1))
		for i := range sums {
			sums[i] = k.Zero()
		}
		rounds := k.Arg("rounds")
		k.Repeat(rounds, func() {
			for _, sum := range sums {
				k.Accumulate(sum, one, one)
			}
		})
		k.StoreScalar(vec.Int64, k.Result(), k.Times(rounds, 2*len(sums)*k.Lanes()))
	})
})
