package simd_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

// lengths lie around the edges of vectors, unrolled loops and assembly calls.
var lengths = []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 81, 127, 128, 131, 1<<14 + 3}

func same(a, b float32) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }

// first stores a reduction's result where the test looks.
func first(y []float32, result float32) {
	if len(y) > 0 {
		y[0] = result
	}
}

// On small whole numbers all these are exact, so every level must equal the twin.
var exactRows = map[string]func(y, a, b []float32){
	"Add": simd.Add, "Sub": simd.Sub, "Mul": simd.Mul, "Div": simd.Div, "Min": simd.Min, "Max": simd.Max,
	"AddScalar":       func(y, a, _ []float32) { simd.AddScalar(y, a, 3) },
	"SubScalar":       func(y, a, _ []float32) { simd.SubScalar(y, a, 3) },
	"MulScalar":       func(y, a, _ []float32) { simd.MulScalar(y, a, 3) },
	"DivScalar":       func(y, a, _ []float32) { simd.DivScalar(y, a, 3) },
	"MinScalar":       func(y, a, _ []float32) { simd.MinScalar(y, a, 3) },
	"MaxScalar":       func(y, a, _ []float32) { simd.MaxScalar(y, a, 3) },
	"MaxScalar NaN":   func(y, a, _ []float32) { simd.MaxScalar(y, a, nan) },
	"ScalarSub":       func(y, a, _ []float32) { simd.ScalarSub(y, 3, a) },
	"ScalarDiv":       func(y, a, _ []float32) { simd.ScalarDiv(y, 3, a) },
	"ScaleShift":      func(y, a, _ []float32) { simd.ScaleShift(y, a, 3, -2) },
	"MulAdd":          func(y, a, b []float32) { simd.MulAdd(y, a, b, y) },
	"Axpy":            func(y, a, _ []float32) { simd.Axpy(y, 3, a) },
	"Sum":             func(y, a, _ []float32) { first(y, simd.Sum(a)) },
	"Dot":             func(y, a, b []float32) { first(y, simd.Dot(a, b)) },
	"SumSquaresAbout": func(y, a, _ []float32) { first(y, simd.SumSquaresAbout(a, 2)) },
	"ReduceMax":       func(y, a, _ []float32) { simd.SubScalar(y, a, 20); first(y, simd.ReduceMax(y)) },
	"ReduceMin":       func(y, a, _ []float32) { simd.AddScalar(y, a, 20); first(y, simd.ReduceMin(y)) },
	"Normalize":       func(y, a, b []float32) { simd.Normalize(y, a, b, nil, 2, 0.5) },
	"Normalize bias":  func(y, a, b []float32) { simd.Normalize(y, a, b, y, 2, 0.5) },
	"Clamp":           func(y, a, _ []float32) { simd.Clamp(y, a, -2, 3) },
	"LeakyRelu":       func(y, a, _ []float32) { simd.LeakyRelu(y, a, 0.25) },
	"HardSigmoid":     func(y, a, _ []float32) { simd.HardSigmoid(y, a, 0.25, 0.5) },
	"Sqrt":            func(y, a, _ []float32) { simd.Sqrt(y, a) },
}

func TestRowsEqualTheirTwins(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, n := range lengths {
			a, b := simdtest.Integers[float32](t, random, n, -9, 9), simdtest.Integers[float32](t, random, n, -9, 9)
			got, want := simdtest.Guarded[float32](t, n), make([]float32, n)
			for _, special := range []float32{1, -inf, nan} {
				if n > 0 {
					a[random.IntN(n)], b[random.IntN(n)] = special, special
				}
				for name, kernel := range exactRows {
					copy(got, b)
					copy(want, b)
					kernel(got, a, b)
					simdtest.At(simd.Portable, func() { kernel(want, a, b) })
					for i := range got {
						if !same(got[i], want[i]) {
							t.Fatalf("%s of %d with %v: element %d is %v, want %v", name, n, special, i, got[i], want[i])
						}
					}
				}
			}
		}
	})
}

func TestHalvesEqualTheirTwins(t *testing.T) {
	formats := map[string]struct {
		widen  func([]float32, []uint16)
		narrow func([]uint16, []float32)
	}{"float16": {simd.FromFloat16, simd.ToFloat16}, "bfloat16": {simd.FromBFloat16, simd.ToBFloat16}}
	simdtest.Levels(t, func(t *testing.T) {
		const n = 1<<16 + 7
		bits, wide := simdtest.Guarded[uint16](t, n), simdtest.Guarded[float32](t, n)
		wantBits, wantWide := make([]uint16, n), make([]float32, n)
		for name, format := range formats {
			for i := range bits {
				bits[i] = uint16(i)
			}
			format.widen(wide, bits)
			simdtest.At(simd.Portable, func() { format.widen(wantWide, bits) })
			for i, v := range wide {
				if !same(v, wantWide[i]) {
					t.Fatalf("%s %#x widens to %v, want %v", name, bits[i], v, wantWide[i])
				}
				// Land on, below and above the ties of both formats.
				wide[i] = math.Float32frombits(math.Float32bits(v) + []uint32{0, 0xfff, 0x1000, 0x1001, 0x7fff, 0x8000, 0x8001}[i%7])
			}
			format.narrow(bits, wide)
			simdtest.At(simd.Portable, func() { format.narrow(wantBits, wide) })
			for i, v := range bits {
				if v != wantBits[i] {
					t.Fatalf("%v narrows to %s %#x, want %#x", wide[i], name, v, wantBits[i])
				}
			}
		}
	})
}
