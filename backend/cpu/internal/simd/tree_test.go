package simd_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestBinCountsCuts(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 0))
		for _, count := range []int{0, 1, 31, 32, 100, 128, 255} {
			var edges []float32
			for i := range count {
				edges = append(edges, float32(i+1))
			}
			cuts := new(simd.TreeCuts)
			cuts.Set(edges)
			x := (*[simd.TreeRows]float32)(simdtest.Integers[float32](t, random, simd.TreeRows, -2, count+2))
			x[5] = float32(math.NaN())
			var bins simd.TreeBytes
			simd.Bin(&bins, x, cuts)
			for i, v := range x {
				want := 0
				if v > 0 {
					want = min(int(v), count)
				}
				if int(bins[i]) != want {
					t.Fatalf("with %d cuts, %v is in bin %d, want %d", count, v, bins[i], want)
				}
			}
		}
	})
}

func TestTreeFindsAndWeighsLeaves(t *testing.T) {
	var tree simd.Tree
	tree.Split(0, 1, 199, 0, 200)
	tree.Split(1, 7, 7, 0, 40)
	tree.Split(1, 0, 130, 200, 255)
	columns := make([]simd.TreeBytes, 2)
	rows := [][3]uint8{{1, 7, 0}, {199, 8, 40}, {128, 6, 40}, {0, 130, 200}, {200, 131, 255}, {255, 0, 200}, {0, 255, 255}}
	for i := range simd.TreeRows {
		columns[0][i], columns[1][i] = rows[i%len(rows)][0], rows[i%len(rows)][1]
	}
	var weights [256]float32
	for i := range weights {
		weights[i] = float32(i)
	}
	simdtest.Levels(t, func(t *testing.T) {
		for _, count := range []int{32, 33, 64, 65, 128} {
			var leaves, few simd.TreeBytes
			var sums [simd.TreeRows]float32
			for i := range few {
				few[i] = uint8(i % count)
			}
			tree.Leaves(&leaves, columns)
			simd.AddLeaves(&sums, &leaves, &weights, 256)
			simd.AddLeaves(&sums, &few, &weights, count)
			for i, leaf := range leaves {
				if want := rows[i%len(rows)][2]; leaf != want || sums[i] != float32(int(want)+i%count) {
					t.Fatalf("row %d has leaf %d and sum %v, want %d and %d", i, leaf, sums[i], want, int(want)+i%count)
				}
			}
		}
	})
}
