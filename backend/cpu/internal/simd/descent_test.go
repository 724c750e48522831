package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestDescentEqualsTwin(t *testing.T) {
	run := func(n int) []float32 {
		random := rand.New(rand.NewPCG(1, 0))
		row := func(least int) []float32 { return simdtest.Integers[float32](t, random, n, least, 4) }
		w, m, v, velocity := row(-4), row(-4), row(1), row(-4)
		simd.AdamW(w, m, v, row(-4), simd.AdamStep[float32]{Scale: 0.5, Keep: 0.99, Beta1: 0.9, Gain1: 0.1, Beta2: 0.8, Gain2: 0.2, Rate: 0.3, Epsilon: 0.01})
		simd.Momentum(w, velocity, row(-4), simd.MomentumStep[float32]{Scale: 0.5, Decay: 0.1, Momentum: 0.9, ByGradient: 0.2, ByVelocity: 0.3})
		return slices.Concat(w, m, v, velocity)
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
		w, m, v := []float32{1}, []float32{0x1p-120}, []float32{0x1p-120}
		simd.AdamW(w, m, v, []float32{0}, simd.AdamStep[float32]{Keep: 1, Beta1: 0.5, Beta2: 0.5, Epsilon: 1})
		if m[0] != 0 || v[0] != 0 {
			t.Errorf("vanishing moments are %v and %v, want 0", m, v)
		}
	})
}
