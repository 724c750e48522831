package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

func TestCurvesKeepTheirStatedBounds(t *testing.T) {
	x := slices.Clone(samples(t))
	slices.Sort(x) // so that huge angles do not send every block to the twin
	y := simdtest.Guarded[float32](t, len(x))
	for _, c := range []struct {
		name           string
		apply          func(y, x []float32)
		want           func(float64) float64
		ulps, absolute float64
	}{
		{"Abs", simd.Abs, math.Abs, 0, 0},
		{"Neg", simd.Neg, func(x float64) float64 { return -x }, 0, 0},
		{"Floor", simd.Floor, math.Floor, 0, 0},
		{"Ceil", simd.Ceil, math.Ceil, 0, 0},
		{"Round", simd.Round, math.RoundToEven, 0, 0},
		{"Sign", simd.Sign, func(x float64) float64 { return min(max(x*1e50, -1), 1) }, 0, 0},
		{"Atan", simd.Atan, math.Atan, 3, 0},
		{"Sin", simd.Sin, math.Sin, 3, 0},
		{"Cos", simd.Cos, math.Cos, 3, 0},
		{"Elu", func(y, x []float32) { simd.Elu(y, x, 1.5) }, func(x float64) float64 { return max(x, 0) + 1.5*math.Expm1(min(x, 0)) }, 4, 0},
		{"Softplus", simd.Softplus, func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }, 6, 0x1p-124},
	} {
		t.Run(c.name, func(t *testing.T) {
			simdtest.Levels(t, func(t *testing.T) {
				c.apply(y, x)
				for i, got := range y {
					want := c.want(float64(x[i]))
					if distance := ulps(got, want); distance > c.ulps && !(math.Abs(float64(got)-want) <= c.absolute) {
						t.Fatalf("at %v: got %v, want %v, which is %.1f ULP", x[i], got, want, distance)
					}
				}
			})
		})
	}
}

func TestChoicesAreExact(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, n := range lengths[1:] {
			a, b := simdtest.Integers[float32](t, random, n, -2, 2), simdtest.Integers[float32](t, random, n, -2, 2)
			condition := simdtest.Integers[uint8](t, random, n, 0, 1)
			a[random.IntN(n)] = nan
			selected, rectified := simdtest.Guarded[float32](t, n), simdtest.Guarded[float32](t, n)
			equal, less, atMost := make([]bool, n), make([]bool, n), make([]bool, n)
			simd.Select(selected, condition, a, b)
			simd.PRelu(rectified, a, b)
			simd.Equal(equal, a, b)
			simd.Less(less, a, b)
			simd.LessOrEqual(atMost, a, b)
			for i, v := range a {
				if !same(selected[i], []float32{b[i], v}[condition[i]]) || !same(rectified[i], max(v, 0)+min(v, 0)*b[i]) ||
					equal[i] != (v == b[i]) || less[i] != (v < b[i]) || atMost[i] != (v <= b[i]) {
					t.Fatalf("element %d of %d, from %v and %v: Select %v, PRelu %v, Equal %v, Less %v, LessOrEqual %v",
						i, n, v, b[i], selected[i], rectified[i], equal[i], less[i], atMost[i])
				}
			}
		}
	})
}

func TestFillRowsThatTouch(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		for _, times := range lengths[1:] {
			x, y := []float32{1, 2, 3}, simdtest.Guarded[float32](t, 3*times)
			simd.FillRows(y, times, x, 1, len(x), times)
			for i, got := range y {
				if got != x[i/times] {
					t.Fatalf("%d times: element %d is %v, want %v", times, i, got, x[i/times])
				}
			}
		}
	})
}

func TestColumnsEqualTheirTwins(t *testing.T) {
	kernels := map[string]func(y, x []float32, rows, stride int){
		"Sum": simd.SumColumns, "SumSquares": simd.SumSquaresColumns, "Max": simd.MaxColumns, "Min": simd.MinColumns,
	}
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(5, 6))
		for _, cols := range lengths[1:] {
			for _, rows := range []int{1, 2, 7} {
				x := simdtest.Integers[float32](t, random, rows*(cols+3)-3, -9, 9)
				x[random.IntN(len(x))] = nan
				got, want := simdtest.Guarded[float32](t, cols), make([]float32, cols)
				for name, kernel := range kernels {
					kernel(got, x, rows, cols+3)
					simdtest.At(simd.Portable, func() { kernel(want, x, rows, cols+3) })
					if !slices.EqualFunc(got, want, same) {
						t.Fatalf("%s of %d by %d: got %v, want %v", name, rows, cols, got, want)
					}
				}
			}
		}
	})
}

func TestPowKeepsItsStatedBound(t *testing.T) {
	x := slices.DeleteFunc(slices.Clone(samples(t)), func(v float32) bool { return !(v >= 0 && v < inf) })
	y, exponents := simdtest.Guarded[float32](t, len(x)), simdtest.Guarded[float32](t, len(x))
	for _, exponent := range []float32{0.3, -0.75, 0, 7, -33.3, 250, 6e4, inf} {
		for i := range exponents {
			exponents[i] = exponent
		}
		simdtest.Levels(t, func(t *testing.T) {
			simd.Pow(y, x, exponents)
			for i, got := range y {
				if want := math.Pow(float64(x[i]), float64(exponent)); ulps(got, want) > 8 {
					t.Fatalf("%v to the %v: got %v, want %v, which is %.1f ULP", x[i], exponent, got, want, ulps(got, want))
				}
			}
		})
	}
}

func TestEachRowEqualsItsTwin(t *testing.T) {
	kernels := map[string]func(y, x, list []float32, size int){
		"Sum":       func(_, x, list []float32, size int) { simd.SumEachRow(list, x, size) },
		"Max":       func(_, x, list []float32, size int) { simd.MaxEachRow(list, x, size) },
		"Min":       func(_, x, list []float32, size int) { simd.MinEachRow(list, x, size) },
		"Squares":   func(_, x, list []float32, size int) { simd.SquaresEachRow(list, x, size) },
		"First":     func(_, x, list []float32, size int) { simd.FindEachRow(list, x, size, false) },
		"Last":      func(_, x, list []float32, size int) { simd.FindEachRow(list, x, size, true) },
		"Columns":   func(_, x, list []float32, size int) { simd.FindColumns(list, x, size, len(list), size%2 == 0) },
		"Scale":     simd.ScaleEachRow,
		"Normalize": func(y, x, list []float32, size int) { simd.NormalizeEachRow(y, x, list, list, list, size) },
		"Exp": func(y, x, list []float32, size int) {
			simd.PeakEachRow(list, x, size)
			simd.ExpEachRow(y, x, list, size)
			simd.ScaleEachRow(y, y, list, size)
		},
	}
	near := func(a, b float32) bool { return ulps(a, float64(b)) < 64 }
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 8))
		for _, size := range lengths[1:] {
			rows := min(150, 1<<16/size)
			x, given := simdtest.Integers[float32](t, random, rows*size, -9, 9), simdtest.Integers[float32](t, random, rows, -9, 9)
			x[random.IntN(len(x))] = nan
			got, gotList := simdtest.Guarded[float32](t, len(x)), simdtest.Guarded[float32](t, rows)
			for name, kernel := range kernels {
				want, wantList := slices.Clone(got), slices.Clone(given)
				copy(gotList, given)
				kernel(got, x, gotList, size)
				simdtest.At(simd.Portable, func() { kernel(want, x, wantList, size) })
				if !slices.EqualFunc(got, want, near) || !slices.EqualFunc(gotList, wantList, near) {
					t.Fatalf("%s of rows of %d differs from its twin: the list is %v, want %v", name, size, gotList, wantList)
				}
			}
		}
	})
}

func TestRowsOnTheStackStayThere(t *testing.T) {
	allocations := testing.AllocsPerRun(3, func() {
		var x [40]float32
		var halves [40]uint16
		var less [40]bool
		simd.Abs(x[:], x[:])
		simd.Add(x[:], x[:], x[:])
		simd.MulScalar(x[:], x[:], 2)
		simd.ToFloat16(halves[:], x[:])
		simd.Less(less[:], x[:], x[:])
	})
	if allocations != 0 {
		t.Errorf("got %v allocations, want none", allocations)
	}
}
