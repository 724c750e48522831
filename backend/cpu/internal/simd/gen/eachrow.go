package main

import (
	"math"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// eachRow runs body for each element of the slice named count. After each, it
// moves the matrices on by a row of size elements, and the lists by one element.
func eachRow(k *vec.Kernel, count string, matrices, lists []vec.Int, body func(size vec.Int)) {
	size := k.Arg("size")
	rowBytes := k.Times(size, 4)
	k.Repeat(k.Len(count), func() {
		body(size)
		for _, p := range matrices {
			k.Inc(p, rowBytes)
		}
		for _, p := range lists {
			k.Inc(p, 4)
		}
	})
}

// rankIfFound returns rank where v is wanted or NaN, and +Inf elsewhere.
func rankIfFound(k *vec.Kernel, v, wanted, rank vec.Vec) vec.Vec {
	return k.Select(k.Equal(v, v), k.Select(k.Equal(v, wanted), rank, k.Const(math.Inf(1))), rank)
}

var _ = describe("eachrow", func(f *vec.File) {
	plain := func(name string, start float64, op binaryOp) {
		f.Kernel(name+"EachRow(y, x []float32, size int)", vec.All, func(k *vec.Kernel) {
			y, x, merge := k.Arg("y"), k.Arg("x"), func(a, b vec.Vec) vec.Vec { return op(k, a, b) }
			eachRow(k, "y", []vec.Int{x}, []vec.Int{y}, func(size vec.Int) {
				total := k.Copy(k.Const(start))
				k.Each(size, 1, func(s vec.Span) { k.Set(total, merge(s.Pad(s.Load(x), k.Const(start)), total)) })
				k.StoreFirst(y.At(0), k.Fold(total, merge))
			})
		})
	}
	plain("sum", 0, (*vec.Kernel).Add)
	plain("max", math.Inf(-1), (*vec.Kernel).StrictMax)
	plain("min", math.Inf(1), (*vec.Kernel).StrictMin)
	plain("peak", math.Inf(-1), (*vec.Kernel).Max)

	f.Kernel("squaresEachRow(centers, x []float32, size int)", vec.All, func(k *vec.Kernel) {
		centers, x := k.Arg("centers"), k.Arg("x")
		eachRow(k, "centers", []vec.Int{x}, []vec.Int{centers}, func(size vec.Int) {
			center, sum := k.Broadcast(centers.At(0)), k.Zero()
			k.Each(size, 1, func(s vec.Span) { addSquares(k, sum, s, x, center) })
			k.StoreFirst(centers.At(0), k.Fold(sum, k.Add))
		})
	})
	f.Kernel("expEachRow(y, x, peaks []float32, size int)", vec.All, func(k *vec.Kernel) {
		y, x, peaks := k.Arg("y"), k.Arg("x"), k.Arg("peaks")
		eachRow(k, "peaks", []vec.Int{y, x}, []vec.Int{peaks}, func(size vec.Int) {
			peak, sum := k.Broadcast(peaks.At(0)), k.Zero()
			k.Each(size, 1, func(s vec.Span) {
				e := expNegative(k, s.Pad(k.Sub(s.Load(x), peak), k.Const(-100)))
				s.Store(y, e)
				k.Set(sum, k.Add(sum, e))
			})
			k.StoreFirst(peaks.At(0), k.Fold(sum, k.Add))
		})
	})
	f.Kernel("scaleEachRow(y, x, factors []float32, size int)", vec.All, func(k *vec.Kernel) {
		y, x, factors := k.Arg("y"), k.Arg("x"), k.Arg("factors")
		eachRow(k, "factors", []vec.Int{y, x}, []vec.Int{factors}, func(size vec.Int) {
			factor := k.Broadcast(factors.At(0))
			k.Each(size, 2, func(s vec.Span) { s.Store(y, k.Mul(s.Load(x), factor)) })
		})
	})
	f.Kernel("normalizeEachRow(y, x, centers, factors, shifts []float32, size int)", vec.All, func(k *vec.Kernel) {
		y, x, centers, factors, shifts := k.Arg("y"), k.Arg("x"), k.Arg("centers"), k.Arg("factors"), k.Arg("shifts")
		eachRow(k, "centers", []vec.Int{y, x}, []vec.Int{centers, factors, shifts}, func(size vec.Int) {
			center, factor, shift := k.Broadcast(centers.At(0)), k.Broadcast(factors.At(0)), k.Broadcast(shifts.At(0))
			k.Each(size, 2, func(s vec.Span) { s.Store(y, k.MulAdd(k.Sub(s.Load(x), center), factor, shift)) })
		})
	})

	// An element's rank is its index times the direction, and the least rank wins.
	f.Kernel("findEachRow(wanted, x []float32, size int, direction float32)", vec.All, func(k *vec.Kernel) {
		wanted, x, direction := k.Arg("wanted"), k.Arg("x"), k.FloatArg("direction")
		lanes := make([]uint32, k.Lanes())
		for i := range lanes {
			lanes[i] = math.Float32bits(float32(i))
		}
		first, step := k.Mul(k.Load(k.Data(lanes...)), direction), k.Mul(direction, k.Const(float64(k.Lanes())))
		eachRow(k, "wanted", []vec.Int{x}, []vec.Int{wanted}, func(size vec.Int) {
			target, rank, least := k.Broadcast(wanted.At(0)), k.Copy(first), k.Copy(k.Const(math.Inf(1)))
			k.Each(size, 1, func(s vec.Span) {
				k.Set(least, k.Min(s.Pad(rankIfFound(k, s.Load(x), target, rank), k.Const(math.Inf(1))), least))
				k.Set(rank, k.Add(rank, step))
			})
			k.StoreFirst(wanted.At(0), k.Abs(k.Fold(least, k.Min)))
		})
	})
	f.Kernel("findColumns(wanted, x []float32, rows, stride int, direction float32)", vec.All, func(k *vec.Kernel) {
		wanted, x, direction := k.Arg("wanted"), k.Arg("x"), k.FloatArg("direction")
		rows, rowBytes := k.Arg("rows"), k.Times(k.Arg("stride"), 4)
		k.Each(k.Len("wanted"), 1, func(s vec.Span) {
			target, rank, least, row := s.Load(wanted), k.Zero(), k.Copy(k.Const(math.Inf(1))), k.Int(x)
			k.Repeat(rows, func() {
				k.Set(least, k.Min(rankIfFound(k, s.Load(row), target, rank), least))
				k.Set(rank, k.Add(rank, direction))
				k.Inc(row, rowBytes)
			})
			s.Store(wanted, k.Abs(least))
		})
	})
})
