package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// These take whole vectors only, since only AVX-512 can mask 16-bit lanes.
var _ = describe("half", func(f *vec.File) {
	convert := func(declaration string, body func(k *vec.Kernel, s vec.Span, y, x vec.Int)) {
		f.Kernel(declaration, vec.All, func(k *vec.Kernel) {
			y, x := k.Arg("y"), k.Arg("x")
			k.EachWhole(k.Len("x"), 2, func(s vec.Span) { body(k, s, y, x) })
		})
	}
	convert("fromFloat16(y []float32, x []uint16)", func(k *vec.Kernel, s vec.Span, y, x vec.Int) {
		s.Store(y, k.Widen(vec.Float16, s.At(x, 2)))
	})
	convert("fromBFloat16(y []float32, x []uint16)", func(k *vec.Kernel, s vec.Span, y, x vec.Int) {
		s.Store(y, k.Widen(vec.BFloat16, s.At(x, 2)))
	})
	convert("toFloat16(y []uint16, x []float32)", func(k *vec.Kernel, s vec.Span, y, x vec.Int) {
		k.Narrow(vec.Float16, s.At(y, 2), s.Load(x))
	})
	convert("toBFloat16(y []uint16, x []float32)", func(k *vec.Kernel, s vec.Span, y, x vec.Int) {
		const quietNaN = 0x7fc0
		v := s.Load(x)
		odd := k.And(k.ShiftRight(v, 16), k.Bits(1))
		rounded := k.ShiftRight(k.AddInt(k.AddInt(v, k.Bits(0x7fff)), odd), 16)
		k.Narrow(vec.Uint16, s.At(y, 2), k.Select(k.Equal(v, v), rounded, k.Bits(quietNaN)))
	})
})
