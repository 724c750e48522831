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
	switch PairVectors(g.Cols) {
	case 1:
		pairs1(&l)
	case 2:
		pairs2(&l)
	default:
		pairs3(&l)
	}
}

func pairs1Go(g *GemmArgs) { pairsGo(g, 1) }
func pairs2Go(g *GemmArgs) { pairsGo(g, 2) }
func pairs3Go(g *GemmArgs) { pairsGo(g, 3) }

func pairsGo(g *GemmArgs, vectors int) {
	width := 2 * pairColumns * vectors
	b := unsafe.Slice((*float32)(g.B), g.Taps*g.Depth/2*width)
	for row := range g.Rows {
		for col := range g.Cols {
			var sum float32
			for tap := range g.Taps {
				a := unsafe.Slice((*float32)(unsafe.Add(g.A, row*g.AStride+4*int(unsafe.Slice(g.TapOffsets, g.Taps)[tap]))), g.Depth)
				for k, v := range a {
					sum += v * b[(tap*g.Depth+k)/2*width+PairPlace(col, vectors)+k%2]
				}
			}
			if g.Bias != nil {
				sum += *(*float32)(unsafe.Add(g.Bias, 4*col))
			}
			if g.Residual != nil {
				sum += *(*float32)(unsafe.Add(g.Residual, row*g.ResidualStride+4*col))
			}
			if g.Clamp != 0 {
				sum = min(max(sum, g.Lo), g.Hi)
			}
			*(*float32)(unsafe.Add(g.C, row*g.CStride+4*col)) = sum
		}
	}
}
