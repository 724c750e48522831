package simd_test

import (
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestOverlapsFindsTheLastBox(t *testing.T) {
	box, half, apart := simd.Box{-1, -1, 1, 1, 4}, simd.Box{-1, 0, 1, 1, 2}, simd.Box{3, 3, 5, 5, 4}
	simdtest.Levels(t, func(t *testing.T) {
		for count := 1; count < 140; count++ {
			var others simd.Boxes
			for part := range others {
				others[part] = simdtest.Guarded[float32](t, count)
				for i := range count {
					others[part][i] = apart[part]
				}
				others[part][count-1] = half[part]
			}
			got := [...]bool{simd.Overlaps(&box, &others, count, 0.49), simd.Overlaps(&box, &others, count, 0.5), simd.Overlaps(&box, &others, count-1, 0)}
			if want := [...]bool{true, false, false}; got != want {
				t.Fatalf("with %d boxes got %v, want %v", count, got, want)
			}
		}
	})
}
