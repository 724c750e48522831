package simd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestWeave(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(9, 10))
		for _, count := range []int{1, 3, 4, 8, 15, 16, 17, 32, 45, 1<<14 + 21} {
			for ways := 2; ways <= 4; ways++ {
				planes, pixels := simdtest.Integers[float32](t, random, ways*count, 1, 1<<20), simdtest.Guarded[float32](t, ways*count)
				simd.Weave(pixels, planes, count, count, ways)
				for i, got := range pixels {
					if want := planes[i%ways*count+i/ways]; got != want {
						t.Fatalf("%d planes of %d: element %d is %v, want %v", ways, count, i, got, want)
					}
				}
				if back := simdtest.Guarded[float32](t, ways*count); ways < 4 {
					simd.Unweave(back, pixels, count, count, ways)
					if !slices.Equal(back, planes) {
						t.Fatalf("%d planes of %d do not come back", ways, count)
					}
				}
			}
			src, dst := simdtest.Integers[float32](t, random, 2*count-1, 1, 1<<20), simdtest.Guarded[float32](t, count)
			simd.Evens(dst, src)
			for i, got := range dst {
				if got != src[2*i] {
					t.Fatalf("even element %d of %d is %v, want %v", i, count, got, src[2*i])
				}
			}
		}
	})
}
