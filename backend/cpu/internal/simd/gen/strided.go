package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("strided", func(f *vec.File) {
	// overRows emits body for each vector of each row of the named matrices, which have strides.
	overRows := func(k *vec.Kernel, names []string, body func(s vec.Span, rows []vec.Int)) {
		rows, cols := make([]vec.Int, len(names)), k.Arg("cols")
		for i, name := range names {
			rows[i] = k.Arg(name)
		}
		k.Repeat(k.Arg("rows"), func() {
			k.Each(cols, 2, func(s vec.Span) { body(s, rows) })
			for i, name := range names {
				k.Inc(rows[i], k.Times(k.Arg(name+"Stride"), 4))
			}
		})
	}
	f.Kernel("mulAddRows(y, a, b []float32, yStride, aStride, bStride, rows, cols int)", vec.All, func(k *vec.Kernel) {
		overRows(k, []string{"y", "a", "b"}, func(s vec.Span, rows []vec.Int) {
			y, a, b := rows[0], rows[1], rows[2]
			s.Store(y, k.MulAdd(s.Load(a), s.Load(b), s.Load(y)))
		})
	})
	f.Kernel("raiseRows(y, x []float32, yStride, xStride, rows, cols int)", vec.All, func(k *vec.Kernel) {
		overRows(k, []string{"y", "x"}, func(s vec.Span, rows []vec.Int) {
			y, x := rows[0], rows[1]
			s.Store(y, k.StrictMax(s.Load(x), s.Load(y)))
		})
	})
	f.Kernel("claimRows(y, x, peaks, prizes []float32, yStride, xStride, peaksStride, prizesStride, rows, cols int)", vec.All, func(k *vec.Kernel) {
		zero := k.Zero()
		overRows(k, []string{"y", "x", "peaks", "prizes"}, func(s vec.Span, rows []vec.Int) {
			y, x, peaks, prizes := rows[0], rows[1], rows[2], rows[3]
			wins, prize := k.Equal(s.Load(x), s.Load(peaks)), s.Load(prizes)
			s.Store(y, k.Add(s.Load(y), k.Select(wins, prize, zero)))
			s.Store(prizes, k.Select(wins, zero, prize))
		})
	})
	f.Kernel("addMoments(moments, x, dy, pivots []float32, xStride, dyStride, rows, cols int)", vec.All, func(k *vec.Kernel) {
		pivots, totals := k.Arg("pivots"), []vec.Int{k.Arg("moments")}
		for i := range 3 {
			totals = append(totals, k.Plus(k.Times(k.Arg("cols"), 4), totals[i]))
		}
		overRows(k, []string{"x", "dy"}, func(s vec.Span, rows []vec.Int) {
			x, dy := k.Sub(s.Load(rows[0]), s.Load(pivots)), s.Load(rows[1])
			s.Store(totals[0], k.Add(s.Load(totals[0]), x))
			s.Store(totals[1], k.MulAdd(x, x, s.Load(totals[1])))
			s.Store(totals[2], k.Add(s.Load(totals[2]), dy))
			s.Store(totals[3], k.MulAdd(dy, x, s.Load(totals[3])))
		})
	})
	f.Kernel("affineRows(y, x, z, terms []float32, yStride, xStride, zStride, rows, cols int, lo, hi float32)", vec.All, func(k *vec.Kernel) {
		lo, hi, terms := k.FloatArg("lo"), k.FloatArg("hi"), []vec.Int{k.Arg("terms")}
		for i := range 3 {
			terms = append(terms, k.Plus(k.Times(k.Arg("cols"), 4), terms[i]))
		}
		centers, factors, shifts, weights := terms[0], terms[1], terms[2], terms[3]
		overRows(k, []string{"y", "x", "z"}, func(s vec.Span, rows []vec.Int) {
			y := k.MulAdd(k.Sub(s.Load(rows[1]), s.Load(centers)), s.Load(factors), s.Load(shifts))
			s.Store(rows[0], k.Clamp(k.MulAdd(s.Load(rows[2]), s.Load(weights), y), lo, hi))
		})
	})
	f.Kernel("gateRows(y, x []float32, yStride, xStride, rows, cols int, lo, hi float32)", vec.All, func(k *vec.Kernel) {
		zero, lo, hi := k.Zero(), k.FloatArg("lo"), k.FloatArg("hi")
		overRows(k, []string{"y", "x"}, func(s vec.Span, rows []vec.Int) {
			y, x := rows[0], s.Load(rows[1])
			s.Store(y, k.Select(k.Less(lo, x), k.Select(k.Less(x, hi), s.Load(y), zero), zero))
		})
	})
})
