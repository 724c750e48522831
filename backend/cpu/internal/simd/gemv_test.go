package simd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestGemv(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 0))
		for i := range 4 * 8 {
			width, depth := (1+i%4)*simd.Current().Lanes(), []int{0, 1, 2, 3, 4, 7, 9, 5001}[i/4]
			y, x := simdtest.Integers[float32](t, random, 3*width, -9, 9), simdtest.Integers[float32](t, random, depth, -9, 9)
			panels, want := simdtest.Integers[float32](t, random, len(y)*depth, -9, 9), slices.Clone(y)
			for i, w := range panels {
				want[i/width/depth*width+i%width] += x[i/width%depth] * w
			}
			simd.Gemv(y, x, panels, width)
			if !slices.Equal(y, want) {
				t.Errorf("depth %d: got %v, want %v", depth, y, want)
			}
		}
	})
}
