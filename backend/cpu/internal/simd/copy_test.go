package simd_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestCopyAndFillRows(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(11, 12))
		for _, rows := range []int{1, 3, 400} {
			for _, cols := range []int{1, 2, 3, 4, 7, 8, 15, 16, 17, 32, 53} {
				src := simdtest.Integers[float32](t, random, (rows-1)*(cols+2)+cols, 1, 1<<20)
				copied, filled := simdtest.Guarded[float32](t, rows*(cols+1)-1), simdtest.Guarded[float32](t, rows*(cols+1)-1)
				simd.CopyRows(copied, cols+1, src, cols+2, rows, cols)
				simd.FillRows(filled, cols+1, src, cols+2, rows, cols)
				for i := range copied {
					var want [2]float32
					if r, c := i/(cols+1), i%(cols+1); c < cols {
						want = [2]float32{src[r*(cols+2)+c], src[r*(cols+2)]}
					}
					if got := [2]float32{copied[i], filled[i]}; got != want {
						t.Fatalf("%d by %d: element %d is copied and filled as %v, want %v", rows, cols, i, got, want)
					}
				}
			}
		}
	})
}
