package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var _ = describe("columns", func(f *vec.File) {
	// Four vectors of columns go down together, each with its own total; then single ones.
	columns := func(name string, start float64, step func(k *vec.Kernel, total, v vec.Vec)) {
		f.Kernel(name+"Columns(y, x []float32, rows, stride int)", vec.All, func(k *vec.Kernel) {
			y, x, left, rows, rowBytes := k.Arg("y"), k.Arg("x"), k.Len("y"), k.Arg("rows"), k.Times(k.Arg("stride"), 4)
			strip := func(vectors int, tail *vec.Tail) {
				totals := several(vectors, func(int) vec.Vec { return k.Copy(k.Const(start)) })
				row := k.Int(x)
				k.Repeat(rows, func() {
					for i, total := range totals {
						step(k, total, k.LoadTail(row.At(i*k.Bytes()), tail))
					}
					k.Inc(row, rowBytes)
				})
				for i, total := range totals {
					k.StoreTail(y.At(i*k.Bytes()), total, tail)
				}
			}
			for _, vectors := range []int{4, 2, 1} {
				k.While(left.AtLeast(vectors*k.Lanes()), func() {
					strip(vectors, nil)
					k.Inc(x, vectors*k.Bytes())
					k.Inc(y, vectors*k.Bytes())
					k.Dec(left, vectors*k.Lanes())
				})
			}
			k.If(left.Above(0), func() { strip(1, k.Tail(left)) })
		})
	}
	columns("sum", 0, func(k *vec.Kernel, total, v vec.Vec) { k.Set(total, k.Add(total, v)) })
	columns("sumSquares", 0, func(k *vec.Kernel, total, v vec.Vec) { k.Accumulate(total, v, v) })
	columns("max", math.Inf(-1), func(k *vec.Kernel, total, v vec.Vec) { k.Set(total, k.StrictMax(v, total)) })
	columns("min", math.Inf(1), func(k *vec.Kernel, total, v vec.Vec) { k.Set(total, k.StrictMin(v, total)) })
})
