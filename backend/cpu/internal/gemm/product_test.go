package gemm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/operator"
)

// trial makes a random product of small whole numbers, whose result is exact at every level.
type trial[T simd.Float] struct {
	*testing.T
	random *rand.Rand
	unit   *gemm.Unit
}

func (t trial[T]) numbers(n int) []T { return simdtest.Integers[T](t.T, t.random, n, -3, 3) }

func (t trial[T]) maybe() bool { return t.random.IntN(2) == 0 }

// rows returns A in one of its three forms, and a function that reads it.
func (t trial[T]) rows(m, taps, depth int) (gemm.Rows[T], func(r, k int) T) {
	stride := taps*depth + t.random.IntN(3)
	a := gemm.Rows[T]{Data: t.numbers((m-1)*stride + taps*depth), Stride: stride}
	start := func(r, tap int) int { return r*stride + tap*depth }
	switch t.random.IntN(3) {
	case 0:
		for _, tap := range t.random.Perm(taps) {
			a.Taps = append(a.Taps, int32(tap*depth))
		}
		start = func(r, tap int) int { return r*stride + int(a.Taps[tap]) }
	case 1:
		offsets := simdtest.Integers[int32](t.T, t.random, m*taps, 0, len(a.Data)-depth)
		for range m {
			offsets[t.random.IntN(len(offsets))] = gemm.Padding
		}
		a.Table, a.Zero = gemm.NewTable(offsets, taps), simdtest.Guarded[T](t.T, depth)
		start = func(r, tap int) int { return int(offsets[r*taps+tap]) }
	}
	return a, func(r, k int) T {
		if at := start(r, k/depth); at >= 0 {
			return a.Data[at+k%depth]
		}
		return 0
	}
}

// weights returns B in one of its forms, and the strides of its source.
func (t trial[T]) weights(source []T, k, n int) (b gemm.Packed[T], kStride, nStride int) {
	kStride, nStride = n, 1
	if t.maybe() {
		kStride, nStride = 1, k
	} else if b, ok := gemm.InPlace(source, k, n, n); ok && t.maybe() {
		return b, kStride, nStride
	}
	if singles, ok := any(source).([]float32); ok && t.random.IntN(3) == 0 {
		format, halves := simd.Float16, make([]uint16, len(source))
		simd.ToFloat16(halves, singles)
		if t.maybe() {
			format = simd.BFloat16
			simd.ToBFloat16(halves, singles)
		}
		b, _ = any(gemm.PackedHalfIn(simdtest.Guarded[uint16](t.T, gemm.PackedLen[T](k, n)), format, k, n)).(gemm.Packed[T])
		b.PackHalfPanels(halves, kStride, nStride, 0, b.Panels())
		return b, kStride, nStride
	}
	b = gemm.PackedIn(simdtest.Guarded[T](t.T, gemm.PackedLen[T](k, n)), k, n)
	b.Pack(source, kStride, nStride)
	return b, kStride, nStride
}

func (t trial[T]) run(m, taps, depth, n int) {
	k, stride := taps*depth, n+t.random.IntN(3)
	p := gemm.Product[T]{M: m, C: t.numbers((m-1)*stride + n), CStride: stride, Accumulate: t.maybe()}
	var a func(r, k int) T
	var kStride, nStride int
	source := t.numbers(k * n)
	p.A, a = t.rows(m, taps, depth)
	p.B, kStride, nStride = t.weights(source, k, n)
	if t.maybe() {
		p.Bias = t.numbers(n)
	}
	if t.maybe() {
		p.Residual, p.ResidualStride = t.numbers(m*n), n
	} else if t.maybe() {
		p.Residual, p.ResidualStride = p.C, stride
	}
	p.Activation = []simd.Activation{{}, {Kind: operator.ActClamp, Alpha: -5, Beta: 9}, {Kind: operator.ActLeakyRelu, Alpha: 0.5}}[t.random.IntN(3)]

	want, row := slices.Clone(p.C), make([]T, k)
	for r := range m {
		for i := range row {
			row[i] = a(r, i)
		}
		for c := range n {
			var sum T
			for i, v := range row {
				sum += v * source[i*kStride+c*nStride]
			}
			if p.Accumulate {
				sum += p.C[r*stride+c]
			}
			if p.Bias != nil {
				sum += p.Bias[c]
			}
			if p.Residual != nil {
				sum += p.Residual[r*p.ResidualStride+c]
			}
			want[r*stride+c] = T(p.Activation.At(float64(sum)))
		}
	}
	plan := gemm.NewPlanFor[T]([]int{0, 1, 2, 3, 16, 192}[t.random.IntN(6)], m, k, n)
	if single, ok := any(&p).(*gemm.Product[float32]); ok && t.unit != nil {
		*single = *onUnit(t.T, *single, t.unit, t.maybe())
		plan = gemm.NewUnitPlan(1+t.random.IntN(4), m, k, n)
	}
	for _, task := range t.random.Perm(plan.Tasks()) {
		p.RunTask(&plan, task)
	}
	for i, got := range p.C {
		if got != want[i] {
			t.Fatalf("%d×(%d×%d)×%d: element (%d, %d) is %v, want %v", m, taps, depth, n, i/stride, i%stride, got, want[i])
		}
	}
}

func testShapes[T simd.Float](t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, m := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 14, 17, 29} {
			t.Run(fmt.Sprint(m, " rows"), func(t *testing.T) {
				for _, n := range []int{1, 2, 3, 4, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 47, 48, 49, 63, 64, 65, 128, 130} {
					for _, depth := range []int{0, 1, 4, 7} {
						trial[T]{T: t, random: random}.run(m, 1+random.IntN(3), depth, n)
					}
				}
			})
		}
		rounds := 3
		if testing.Short() {
			rounds = 1
		}
		for range rounds {
			for _, s := range [][4]int{
				{7, 1, 2500, 70}, {30, 9, 150, 64}, {3, 2, 1100, 128}, {1, 1, 2100, 128}, {5, 1, 133, 70}, {1, 1, 301, 300},
				{700, 1, 130, 20}, {50, 1, 300, 200},
			} {
				trial[T]{T: t, random: random}.run(s[0], s[1], s[2], s[3])
			}
		}
	})
}

func TestProductIsExactOnWholeNumbers(t *testing.T) {
	t.Run("float32", testShapes[float32])
	t.Run("float64", testShapes[float64])
}

func randomProduct(m, k, n int) gemm.Product[float32] {
	fill := func(n int) []float32 {
		s := simd.Aligned[float32](n)
		for i := range s {
			s[i] = rand.Float32() - 0.5
		}
		return s
	}
	b := gemm.PackedIn(fill(gemm.PackedLen[float32](k, n)), k, n)
	return gemm.Product[float32]{M: m, A: gemm.Rows[float32]{Data: fill(m * k), Stride: k}, B: b, C: fill(m * n), CStride: n, Bias: fill(n)}
}

func TestResultDoesNotDependOnTheSplit(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		for _, m := range []int{1, 4, 31} {
			p := randomProduct(m, 1500, 150)
			p.Run()
			want := slices.Clone(p.C)
			clear(p.C)
			for row := range m {
				for panel := range p.B.Panels() {
					p.RunBlock(row, row+1, panel, panel+1)
				}
			}
			if !slices.Equal(p.C, want) {
				t.Errorf("%d rows: a row and a panel at a time differs from all at once", m)
			}
		}
	})
}

func TestOperandsThatAreTooShortPanic(t *testing.T) {
	for name, spoil := range map[string]func(p *gemm.Product[float32]){
		"A":        func(p *gemm.Product[float32]) { p.A.Data = p.A.Data[1:] },
		"C":        func(p *gemm.Product[float32]) { p.C = p.C[1:] },
		"bias":     func(p *gemm.Product[float32]) { p.Bias = p.Bias[1:] },
		"residual": func(p *gemm.Product[float32]) { p.Residual, p.ResidualStride = p.C[1:], p.CStride },
		"taps":     func(p *gemm.Product[float32]) { p.A.Taps = []int32{0, 3} },
		"table": func(p *gemm.Product[float32]) {
			p.A.Table, p.A.Zero = gemm.NewTable([]int32{0, 9, gemm.Padding}, 1), make([]float32, 4)
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if cause, _ := recover().(string); !strings.HasPrefix(cause, "gemm: ") {
					t.Errorf("got %q, want a panic from the check", cause)
				}
			}()
			p := randomProduct(3, 4, 5)
			spoil(&p)
			p.Run()
		})
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	p := randomProduct(30, 20, 10)
	p.Activation.Kind = operator.ActGelu
	for _, p.B = range []gemm.Packed[float32]{p.B, gemm.PackedHalfIn(make([]uint16, gemm.PackedLen[float32](20, 10)), simd.Float16, 20, 10)} {
		if n := testing.AllocsPerRun(3, p.Run); n != 0 {
			t.Errorf("got %v allocations", n)
		}
	}
}
