package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// gemv keeps up to eight sums, for alternate rows of the panel, so that only the cache limits it.
func gemv(k *vec.Kernel, vectors int) {
	y, w, depth, rows := k.Arg("y"), k.Arg("panels"), k.Len("x"), 8/vectors
	end := k.Plus(y, k.Times(k.Len("y"), 4))
	k.While(y.Below(end), func() {
		x, sums := k.Arg("x"), zeros(k, rows*vectors)
		take := func(rows int) func() {
			return func() {
				for r := range rows {
					factor := k.Factor(x.At(4 * r))
					for i := r * vectors; i < (r+1)*vectors; i++ {
						k.Accumulate(sums[i], k.Load(w.At(i*k.Bytes())), factor)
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
			for i := v; i < len(sums); i += vectors {
				total = k.Add(total, sums[i])
			}
			k.Store(y.At(v*k.Bytes()), total)
		}
		k.Inc(y, vectors*k.Bytes())
	})
	k.Return()
}

var _ = describe("gemv", func(f *vec.File) {
	f.Kernel("gemv(y, x, panels []float32, width int)", vec.All, func(k *vec.Kernel) {
		for vectors := 4; vectors > 0; vectors-- {
			k.If(k.Arg("width").Is(vectors*k.Lanes()), func() { gemv(k, vectors) })
		}
	})
})
