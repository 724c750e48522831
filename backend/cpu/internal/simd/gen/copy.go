package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("copy", func(f *vec.File) {
	const parameters = "(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)"
	f.Kernel("copyRows"+parameters, vec.All, func(k *vec.Kernel) { moveRows(k, false) })
	f.Kernel("fillRows"+parameters, vec.All, func(k *vec.Kernel) { moveRows(k, true) })
})

// moveRows works out the tail of a row once for all of them.
func moveRows(k *vec.Kernel, fill bool) {
	dst, src, cols := k.Arg("dst"), k.Arg("src"), k.Arg("cols")
	dstStride, srcStride := k.Times(k.Arg("dstStride"), 4), k.Times(k.Arg("srcStride"), 4)
	rows := func(tail *vec.Tail) {
		k.Repeat(k.Arg("rows"), func() {
			load := k.LoadTail
			if fill {
				value := k.Broadcast(src.At(0))
				load = func(vec.Mem, *vec.Tail) vec.Vec { return value }
			}
			done := k.EachWhole(cols, 2, func(s vec.Span) { s.Store(dst, load(s.At(src, 4), nil)) })
			if tail != nil {
				k.StoreTail(dst.At(0).Indexed(done, 4), load(src.At(0).Indexed(done, 4), tail), tail)
			}
			k.Inc(dst, dstStride)
			k.Inc(src, srcStride)
		})
	}
	left := k.Int(cols)
	k.Keep(left, k.Lanes()-1)
	k.IfElse(left.Is(0), func() { rows(nil) }, func() { rows(k.Tail(left)) })
}
