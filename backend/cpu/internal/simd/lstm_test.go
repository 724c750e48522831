package simd_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestLSTMCellEqualsTwin(t *testing.T) {
	run := func(n int) []float32 {
		random := rand.New(rand.NewPCG(1, 0))
		row := func() []float32 { return simdtest.Integers[float32](t, random, n, -4, 4) }
		h, c := row(), row()
		simd.LSTMCell(h, c, row(), row(), row(), row())
		return append(h, c...)
	}
	simdtest.Levels(t, func(t *testing.T) {
		for n := range 35 {
			var want []float32
			simdtest.At(simd.Portable, func() { want = run(n) })
			for i, got := range run(n) {
				if off := math.Abs(float64(got - want[i])); !(off < 2e-6) {
					t.Fatalf("length %d: element %d is %v, want %v", n, i, got, want[i])
				}
			}
		}
	})
}
