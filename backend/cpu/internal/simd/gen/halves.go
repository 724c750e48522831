package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// These kernels multiply bytes as int16: they broadcast a pair from each packed row, and multiply it with a pair from each column.
var _ = describe("halves", func(f *vec.File) {
	f.Product("ByteTilesAVX2Int16", "TileArgs", vec.AVX2, int16Tiles)
	f.Product("WidenRowsAVX2", "TileArgs", vec.AVX2, widenRows)
})

func int16Tiles(k *vec.Kernel) {
	t := newTiler(k)
	for vectors := 2; vectors > 0; vectors-- {
		k.If(k.Int(t.field("Cols")).Is(vectors*k.Lanes()), func() {
			t.eachTile([]int{6, 4, 2, 1}, func(height int) {
				sums, rows := t.initialSums(height, vectors), t.packedRows(height)
				offset, b := k.Int(0), k.Int(t.field("B"))
				k.DoWhile(func() {
					t.prefetchLine()
					int16Step(&t, sums, rows, offset, b)
					k.Inc(offset, 4)
				}, offset.Below(t.field("Depth")))
				t.storeSums(sums)
			})
		})
	}
}

// widenRows makes int16 of the bytes of each row: the even ones stay in place, and the odd ones follow Depth bytes later.
func widenRows(k *vec.Kernel) {
	t := newTiler(k)
	lowBytes := k.Hold(k.Bits(0x00ff00ff))
	t.eachTile([]int{1}, func(int) {
		even := t.packedRows(1)[0]
		odd := k.Plus(even, t.field("Depth"))
		k.Each(k.Quotient(t.field("Depth"), 4), 2, func(s vec.Span) {
			bytes := s.Load(even)
			s.Store(even, k.And(bytes, lowBytes))
			s.Store(odd, k.X86("VPSRLW", 8, bytes))
		})
	})
}

// int16Step multiplies widened rows. Unlike products of bytes, those of int16 are added in 32 bits, and cannot saturate.
func int16Step(t *tiler, sums [][]vec.Vec, rows []vec.Int, offset, b vec.Int) {
	vectors := len(sums[0])
	for odd, at := range []vec.Int{offset, t.Plus(offset, t.field("Depth"))} {
		weights := several(vectors, func(v int) vec.Vec {
			pairs := t.Load(b.At(v * t.Bytes()))
			if odd == 0 {
				pairs = t.X86("VPSLLW", 8, pairs)
			}
			return t.X86("VPSRAW", 8, pairs)
		})
		for r, row := range sums {
			pair := t.Broadcast(rows[r].At(0).Indexed(at, 1))
			for v, sum := range row {
				addHalves(t.Kernel, sum, weights[v], pair)
			}
		}
	}
	t.Inc(b, vectors*t.Bytes())
}
