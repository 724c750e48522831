package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/operator"
)

// ulps returns how far got is from want, in units of the last place of want.
func ulps(got float32, want float64) float64 {
	if same(got, float32(want)) {
		return 0
	}
	_, exponent := math.Frexp(want)
	if want == 0 {
		exponent = math.MinInt32
	}
	distance := math.Abs(float64(got)-want) / math.Ldexp(1, max(exponent-24, -149))
	if math.IsNaN(distance) {
		return math.Inf(1)
	}
	return distance
}

// samples covers every exponent, and densely the range where functions bend.
func samples(t *testing.T) []float32 {
	t.Helper()
	const n = 1 << 17
	x := simdtest.Guarded[float32](t, 2*n+5)
	for i := range n {
		x[2*i], x[2*i+1] = math.Float32frombits(uint32(i)*(1<<32/n-1)), float32(i-n/2)*(24.0/n)
	}
	copy(x[2*n:], []float32{inf, nan, 88.72, -103.9, -inf})
	return x
}

func TestFunctionsKeepTheirStatedBounds(t *testing.T) {
	x := samples(t)
	y := simdtest.Guarded[float32](t, len(x))
	for _, c := range []struct {
		name           string
		kind           operator.ActivationKind
		apply          func(y, x []float32)
		ulps, absolute float64
	}{
		{"Exp", simd.ActExp, simd.Exp, 2, 0},
		{"Log", simd.ActLog, simd.Log, 2, 0},
		{"Tanh", operator.ActTanh, simd.Tanh, 4, 0},
		{"Sigmoid", operator.ActSigmoid, simd.Sigmoid, 4, 0x1p-125},
		{"Erf", simd.ActErf, simd.Erf, 3, 0},
		{"Gelu", operator.ActGelu, simd.Activation{Kind: operator.ActGelu}.Apply, 3, 0x1p-23},
		{"GeluTanh", operator.ActGeluTanh, simd.Activation{Kind: operator.ActGeluTanh}.Apply, 4, 0x1p-23},
		{"SiLU", operator.ActSwish, simd.Activation{Kind: operator.ActSwish, Alpha: 1}.Apply, 4, 0x1p-118},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := make([]float64, len(x))
			for i, v := range x {
				want[i] = simd.Activation{Kind: c.kind, Alpha: 1}.At(float64(v))
			}
			simdtest.Levels(t, func(t *testing.T) {
				c.apply(y, x)
				for i, got := range y {
					if distance := ulps(got, want[i]); distance > c.ulps && !(math.Abs(float64(got)-want[i]) <= c.absolute) {
						t.Fatalf("at %v: got %v, want %v, which is %.1f ULP", x[i], got, want[i], distance)
					}
				}
			})
		})
	}
}

func TestApplyRowsLeavesTheGaps(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		x := simdtest.Guarded[float32](t, 7)
		copy(x, []float32{-6, 1.5, 6, -7, -3, 0, 3})
		simd.Activation{Kind: operator.ActHardSwish, Alpha: 0.25, Beta: 0.5}.ApplyRows(x, 2, 3, 4)
		if want := []float32{0, 1.3125, 6, -7, 0, 0, 3}; !slices.Equal(x, want) {
			t.Errorf("got %v, want %v", x, want)
		}
	})
}

func TestSoftmaxAndLayerNormAreNearTheirTwins(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(5, 6))
		for _, n := range lengths[2:] {
			x, scale := simdtest.Integers[float32](t, random, n, 990, 1010), simdtest.Integers[float32](t, random, n, 1, 3)
			got, want := simdtest.Guarded[float32](t, n), make([]float32, n)
			compare := func(name string, absolute float64, kernel func(y []float32)) {
				kernel(got)
				simdtest.At(simd.Portable, func() { kernel(want) })
				for i := range got {
					if ulps(got[i], float64(want[i])) > 16 && !(math.Abs(float64(got[i]-want[i])) < absolute) {
						t.Fatalf("%s of %d: element %d is %v, want %v", name, n, i, got[i], want[i])
					}
				}
			}
			if n > simd.MaxNormWidth {
				scale = scale[:n/7] // seven rows
			}
			compare("LayerNorm", 1e-5, func(y []float32) { simd.LayerNorm(y, x, scale, scale, 1e-5, true) })
			compare("RMSNorm", 0, func(y []float32) { simd.LayerNorm(y, x, scale, nil, 1e-5, false) })
			for _, special := range []float32{-inf, inf, nan} {
				x[n-1] = special
				compare("Softmax", 0, func(y []float32) { simd.Softmax(y, x) })
			}
		}
	})
}

func TestTranspose(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 8))
		for _, rows := range []int{1, 3, 4, 7, 8, 9, 15, 16, 17, 64, 83} {
			for _, cols := range []int{1, 3, 4, 5, 8, 19, 261} {
				src := simdtest.Integers[float32](t, random, (rows-1)*(cols+2)+cols, 1, 1<<20)
				dst := simdtest.Guarded[float32](t, (cols-1)*(rows+1)+rows)
				simd.Transpose(dst, rows+1, src, cols+2, rows, cols)
				for i, got := range dst {
					var want float32
					if r, c := i%(rows+1), i/(rows+1); r < rows {
						want = src[r*(cols+2)+c]
					}
					if got != want {
						t.Fatalf("%d by %d: element %d is %v, want %v", rows, cols, i, got, want)
					}
				}
			}
		}
	})
}

func BenchmarkActivation(b *testing.B) {
	x, y := simd.Aligned[float32](4096), simd.Aligned[float32](4096)
	for i := range x {
		x[i] = float32(rand.NormFloat64())
	}
	for name, apply := range map[string]func(y, x []float32){
		"Exp": simd.Exp, "Tanh": simd.Tanh, "Sigmoid": simd.Sigmoid,
		"SiLU": simd.Activation{Kind: operator.ActSwish, Alpha: 1}.Apply, "Gelu": simd.Activation{Kind: operator.ActGelu}.Apply, "Softmax": simd.Softmax,
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(4 * len(x)))
			for b.Loop() {
				apply(y, x)
			}
		})
	}
}
