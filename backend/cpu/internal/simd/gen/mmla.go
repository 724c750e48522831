package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

// NEON's matrix instructions multiply two rows with two columns, of two words each, into a vector of 2 by 2 sums.
var _ = describe("mmla", func(f *vec.File) {
	f.Product("ByteTilesI8MM", "TileArgs", vec.NEON, func(k *vec.Kernel) { mmla(k, 0x4e80ac00, "usmmla %v.4s, %v.16b, %v.16b") })
	f.Product("BFloat16TilesBFMMLA", "TileArgs", vec.NEON, func(k *vec.Kernel) { mmla(k, 0x6e40ec00, "bfmmla %v.4s, %v.8h, %v.8h") })
	f.Product("PairRowsNEON", "TileArgs", vec.NEON, pairRows)
})

// zipHalves returns the low halves of a and b side by side, and their high halves.
func zipHalves(k *vec.Kernel, a, b vec.Vec) []vec.Vec {
	return []vec.Vec{k.NEON(0x4ec03800, "zip1 %v.2d, %v.2d, %v.2d", a, b), k.NEON(0x4ec07800, "zip2 %v.2d, %v.2d, %v.2d", a, b)}
}

// pairRows rearranges each two rows of A in place: the upper gets the low half of each vector of both, and the lower the high.
func pairRows(k *vec.Kernel) {
	t := newTiler(k)
	t.eachTile([]int{2}, func(height int) {
		rows := t.packedRows(height)
		k.Repeat(k.Quotient(t.field("Depth"), k.Bytes()), func() {
			for r, half := range zipHalves(k, k.Load(rows[0].At(0)), k.Load(rows[1].At(0))) {
				k.Store(rows[r].At(0), half)
				k.Inc(rows[r], k.Bytes())
			}
		})
	})
}

// mmla emits the product of paired rows with a panel of 8 columns.
func mmla(k *vec.Kernel, encoding uint32, text string) {
	const vectors = 2
	t := newTiler(k)
	t.eachTile([]int{12, 4, 2}, func(height int) {
		sums := make([][]vec.Vec, height/2) // for each two rows, each two columns
		for pair := range sums {
			for _, initial := range t.initialSums(1, vectors)[0] {
				sums[pair] = append(sums[pair], zipHalves(k, initial, initial)...)
			}
		}
		rows, b := t.packedRows(height), k.Int(t.field("B"))
		k.Repeat(k.Quotient(t.field("Depth"), k.Bytes()), func() {
			t.prefetchLines()
			for half := range 2 {
				var columns []vec.Vec
				for v := range vectors {
					low, high := zip(k, k.Load(b.At(v*k.Bytes())), k.Load(b.At((vectors+v)*k.Bytes())))
					columns = append(columns, low, high)
				}
				k.Inc(b, 2*vectors*k.Bytes())
				for pair := range sums {
					row, a := rows[2*pair+half], k.NewVec()
					k.Raw("FMOVQ.P %d(%v), %v", k.Bytes(), row, a.As("F"))
					for i, sum := range sums[pair] {
						k.Word(encoding, text, sum, a, columns[i])
					}
				}
			}
		})
		out := t.sumsOfTile()
		for _, pair := range sums {
			below := k.Plus(out, t.field("SumsStride"))
			for v := range vectors {
				halves := zipHalves(k, pair[2*v], pair[2*v+1])
				k.Store(out.At(v*k.Bytes()), halves[0])
				k.Store(below.At(v*k.Bytes()), halves[1])
			}
			k.SetInt(out, k.Plus(below, t.field("SumsStride")))
		}
	})
}
