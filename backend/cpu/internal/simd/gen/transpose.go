package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var _ = describe("transpose", func(f *vec.File) {
	const parameters = "(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)"
	f.Kernel("transpose"+parameters, vec.All, transposeTiles)
	f.Kernel("transposeEights"+parameters, []vec.Target{vec.AVX2}, transposeTiles)
})

// transposeTiles takes tiles of as many rows as a vector has lanes, by four
// columns. The loads put rows side by side, which leaves only shuffles within 128 bits.
func transposeTiles(k *vec.Kernel) {
	dst, src := k.Arg("dst"), k.Arg("src")
	dstStride, srcStride := k.Times(k.Arg("dstStride"), 4), k.Times(k.Arg("srcStride"), 4)
	k.Repeat(k.Quotient(k.Arg("rows"), k.Lanes()), func() {
		to, column := k.Int(dst), k.Int(src)
		k.Repeat(k.Quotient(k.Arg("cols"), 4), func() {
			var quads [4]vec.Vec
			from := k.Int(column)
			for r := range k.Lanes() {
				if r < 4 {
					quads[r] = k.NewVec()
				}
				loadQuad(k, quads[r%4], r/4, from.At(0))
				k.Inc(from, srcStride)
			}
			for _, v := range transposeQuads(k, quads) {
				k.Store(to.At(0), v)
				k.Inc(to, dstStride)
			}
			k.Inc(column, 16)
		})
		k.Inc(dst, k.Bytes())
		k.Inc(src, k.Times(srcStride, k.Lanes()))
	})
}

// loadQuad loads four floats into the given 128 bits of v.
func loadQuad(k *vec.Kernel, v vec.Vec, position int, m vec.Mem) {
	switch {
	case k.IsNEON():
		k.Set(v, k.Load(m))
	case position == 0:
		k.Raw("VMOVUPS %v, %v", m, v.As("X"))
	case k.IsAVX512():
		k.Raw("VINSERTF32X4 $%d, %v, %v, %v", position, m, v, v)
	default:
		k.Raw("VINSERTF128 $1, %v, %v, %v", m, v, v)
	}
}

// zip alternates the lanes of a and b, within each 128 bits.
func zip(k *vec.Kernel, a, b vec.Vec) (low, high vec.Vec) {
	if k.IsNEON() {
		return k.NEON(0x4e803800, "zip1 %v.4s, %v.4s, %v.4s", a, b), k.NEON(0x4e807800, "zip2 %v.4s, %v.4s, %v.4s", a, b)
	}
	return k.X86("VUNPCKLPS", b, a), k.X86("VUNPCKHPS", b, a)
}

// transposeQuads transposes the 4 by 4 matrix in each 128 bits of four vectors.
func transposeQuads(k *vec.Kernel, v [4]vec.Vec) [4]vec.Vec {
	for range 2 {
		var next [4]vec.Vec
		next[0], next[1] = zip(k, v[0], v[2])
		next[2], next[3] = zip(k, v[1], v[3])
		v = next
	}
	return v
}
