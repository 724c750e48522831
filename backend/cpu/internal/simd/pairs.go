package simd

import "unsafe"

// pairColumns is the number of columns in a vector of pairs.
const pairColumns = 8

// PairVectors returns the number of vectors that two rows of B take in the form
// that [GemmPairs] reads, or 0 if so many columns gain nothing from it.
func PairVectors(cols int) int {
	if level != AVX512 || cols > 3*pairColumns {
		return 0
	}
	return (cols + pairColumns - 1) / pairColumns
}

// PairPlace returns where, among so many vectors, a column's two elements lie side by side.
func PairPlace(col, vectors int) int {
	if col >= vectors/2*2*pairColumns {
		return 2 * col
	}
	// Each quarter of the result comes from that quarter of two vectors.
	return col%4/2*2*pairColumns + col/4*4 + col%2*2
}

// GemmPairs is [Gemm] for a narrow float32 B, which leaves lanes idle and needs a
// load for each multiplication. It loads two elements of A at a time, and keeps
// the even and the odd products in neighbouring lanes until the end.
//
// Depth is even. It has no Table and does not Accumulate.
func GemmPairs(g *GemmArgs) {
	l := *g
	l.prepareLean()
	pairs(&l, PairVectors(g.Cols))
}

func pairsGo(g *GemmArgs, vectors int) {
	width := 2 * pairColumns * vectors
	b := unsafe.Slice((*float32)(g.B), g.Taps*g.Depth/2*width)
	for row := range g.Rows {
		var sums [3 * pairColumns]float32
		for col := range g.Cols {
			for tap := range g.Taps {
				for k, v := range rowAt[float32](gemmRun[float32](g, row, tap), 0, g.Depth) {
					sums[col] += v * b[(tap*g.Depth+k)/2*width+PairPlace(col, vectors)+k%2]
				}
			}
		}
		gemmStore(g, row, sums[:])
	}
}
