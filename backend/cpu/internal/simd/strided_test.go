package simd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestStridedKernelsEqualTheirTwins(t *testing.T) {
	equalsTwin(t, 300, func(t *testing.T, random *rand.Rand) []float32 {
		rows, cols := 1+random.IntN(4), 1+random.IntN(70)
		var m [4]simd.Strided
		for i := range m {
			m[i].Stride = []int{0, cols, cols + 3}[random.IntN(3)]
			m[i].Data = simdtest.Integers[float32](t, random, (rows-1)*m[i].Stride+cols, -2, 2)
		}
		m[1].Data[random.IntN(len(m[1].Data))] = nan
		terms := simdtest.Integers[float32](t, random, 4*cols, -2, 2)
		switch random.IntN(6) {
		case 0:
			simd.MulAddRows(m[0], m[1], m[2], rows, cols)
		case 1:
			simd.RaiseRows(m[0], m[1], rows, cols)
		case 2:
			simd.ClaimRows(m[0], m[1], m[2], m[3], rows, cols)
		case 3:
			simd.GateRows(m[0], m[1], rows, cols, -1, 2)
		case 4:
			simd.AddMoments(terms, m[0], m[1], m[2].Data[:cols], rows)
		default:
			simd.AffineRows(m[0], m[1], m[2], terms, rows, -3, 4)
		}
		return slices.Concat(m[0].Data, m[3].Data, terms)
	})
}
