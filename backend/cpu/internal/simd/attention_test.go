package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestColumnProduct(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		small := func(n int) []float32 { return simdtest.Integers[float32](t, random, n, -4, 4) }
		for i := range 21 * simd.GemmVectors() {
			p := simd.ColumnProduct{Rows: 1 + i%21, Depth: 1 + random.IntN(9), Width: (1 + i/21) * simd.Current().Lanes()}
			p.RowStride, p.DepthStride = p.Depth+2, 1
			if random.IntN(2) == 0 {
				p.RowStride, p.DepthStride, p.Keep = 1, p.Rows+3, small(p.Width)
			}
			p.A, p.B, p.C = small((p.Rows-1)*p.RowStride+(p.Depth-1)*p.DepthStride+1), small(p.Depth*p.Width), small(p.Rows*p.Width)
			want := make([]float32, len(p.C))
			for at := range want {
				row, col := at/p.Width, at%p.Width
				if p.Keep != nil {
					want[at] = p.C[at] * p.Keep[col]
				}
				for d := range p.Depth {
					want[at] += p.A[row*p.RowStride+d*p.DepthStride] * p.B[d*p.Width+col]
				}
			}
			p.Run()
			if !slices.Equal(p.C, want) {
				t.Fatalf("%d by %d by %d: got %v, want %v", p.Rows, p.Depth, p.Width, p.C, want)
			}
		}
	})
}

func TestAddOrReplace(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		for count := range 70 {
			scores, terms, want := simdtest.Guarded[float32](t, count), simdtest.Guarded[float32](t, count), make([]float32, count)
			for i := range count {
				scores[i], terms[i], want[i] = float32(i), -7, float32(i-7)
				if i%3 == 0 {
					scores[i], terms[i], want[i] = float32(math.NaN()), float32(-8-i), float32(-8-i)
				}
			}
			simd.AddOrReplace(scores, terms, -8)
			if !slices.Equal(scores, want) {
				t.Fatalf("got %v, want %v", scores, want)
			}
		}
	})
}

func TestExpColumns(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random, width := rand.New(rand.NewPCG(3, 4)), 2*simd.Current().Lanes()
		for rows := 2; rows < 12; rows++ {
			scores := simdtest.Guarded[float32](t, rows*width)
			for i := range scores {
				scores[i] = float32(2 * random.NormFloat64())
			}
			scores[0], scores[1], scores[2] = float32(math.Inf(-1)), -math.MaxFloat32, -200
			peak, total := simdtest.Integers[float32](t, random, width, -3, 3), simdtest.Integers[float32](t, random, width, 0, 5)
			want := [4][]float32{slices.Clone(scores), slices.Clone(peak), slices.Clone(total), make([]float32, width)}
			for i, s := range scores {
				want[1][i%width] = max(want[1][i%width], s)
			}
			for c := range width {
				want[3][c] = float32(math.Exp(float64(peak[c] - want[1][c])))
				want[2][c] *= want[3][c]
			}
			for i, s := range scores {
				want[0][i] = float32(math.Exp(float64(s - want[1][i%width])))
				want[2][i%width] += want[0][i]
			}
			got := [4][]float32{scores, peak, total, simdtest.Guarded[float32](t, width)}
			simd.ExpColumns(got[0], got[1], got[2], got[3])
			if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-6, 0)); diff != "" {
				t.Fatalf("%d rows: %s", rows, diff)
			}
		}
	})
}

func TestFewVectors(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(5, 6))
		small := func(n int) []float32 { return simdtest.Integers[float32](t, random, n, -4, 4) }
		for size := 1; size < 270; size += 1 + size/20 {
			for count := 1; count <= simd.MostVectors(); count++ {
				rows := []int{1, 2, 4, 7, 9, 130}[random.IntN(6)]
				p := simd.FewVectors{Count: count, RowCount: rows, Size: size, VectorStride: size + size%2, WeightStride: rows + size%4, RowStride: size + size%3}
				p.Vectors, p.Weights, p.Rows = small((count-1)*p.VectorStride+size), small((count-1)*p.WeightStride+rows), small((rows-1)*p.RowStride+size)
				dots := p
				dots.Weights = small(len(p.Weights))
				wantDots, wantSums := slices.Clone(dots.Weights), slices.Clone(p.Vectors)
				for i := range count * rows {
					vector, weight, row := i/rows*p.VectorStride, i/rows*p.WeightStride+i%rows, p.Rows[i%rows*p.RowStride:][:size]
					wantDots[weight] = 0
					for at, element := range row {
						wantDots[weight] += element * p.Vectors[vector+at]
						wantSums[vector+at] += element * p.Weights[weight]
					}
				}
				dots.Dot()
				p.Weigh()
				if !slices.Equal(dots.Weights, wantDots) || !slices.Equal(p.Vectors, wantSums) {
					t.Fatalf("%d vectors of %d: got %v and %v, want %v and %v", count, size, dots.Weights, p.Vectors, wantDots, wantSums)
				}
			}
		}
	})
}

func TestRotate(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 8))
		small := func(n int) []float32 { return simdtest.Integers[float32](t, random, n, -4, 4) }
		for half := 1; half < 40; half++ {
			distance := half * random.IntN(2)
			x, cos, sin, want := small(2*half), small(half+distance), small(half+distance), make([]float32, 2*half)
			for i := range half {
				want[i], want[half+i] = x[i]*cos[i]-x[half+i]*sin[i], x[half+i]*cos[distance+i]+x[i]*sin[distance+i]
			}
			simd.Rotate(x, x, cos, sin, distance)
			if !slices.Equal(x, want) {
				t.Fatalf("%d pairs: got %v, want %v", half, x, want)
			}
		}
	})
}
