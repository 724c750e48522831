package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// gemv keeps eight sums, for alternate rows of the panel, so that only the cache limits it.
func gemv(k *vec.Kernel) {
	const sums = 8
	vectors := 4
	if k.Target == vec.AVX2 {
		vectors = 2
	}
	y, w, depth, rows := k.Arg("y"), k.Arg("panels"), k.Len("x"), sums/vectors
	k.Repeat(k.Quotient(k.Len("y"), vectors*k.Lanes()), func() {
		x := k.Arg("x")
		var sum [sums]vec.Vec
		for i := range sum {
			sum[i] = k.Zero()
		}
		k.Prefetch(1, y.At(0))
		k.Prefetch(1, y.At(vectors*k.Bytes()/2))
		take := func(rows int) func() {
			return func() {
				for r := range rows {
					factor := k.Factor(x.At(4 * r))
					for i := r * vectors; i < (r+1)*vectors; i++ {
						k.Accumulate(sum[i], k.Load(w.At(i*k.Bytes())), factor)
					}
				}
				k.Inc(x, 4*rows)
				k.Inc(w, rows*vectors*k.Bytes())
			}
		}
		k.Repeat(k.Quotient(depth, rows), take(rows))
		rest := k.Int(depth)
		k.Keep(rest, rows-1)
		k.Repeat(rest, take(1))
		for v := range vectors {
			total := k.Load(y.At(v * k.Bytes()))
			for i := v; i < sums; i += vectors {
				total = k.Add(total, sum[i])
			}
			k.Store(y.At(v*k.Bytes()), total)
		}
		k.Inc(y, vectors*k.Bytes())
	})
}

var _ = describe("gemv", func(f *vec.File) { f.Kernel("gemv(y, x, panels []float32)", vec.All, gemv) })
