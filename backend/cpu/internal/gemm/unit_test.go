package gemm_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
)

// eachUnit runs test on each unit that rounds, or each that splits: the processor's own, and the twins of the others.
func eachUnit(t *testing.T, rounds bool, test func(t *testing.T, u *gemm.Unit)) {
	for _, c := range gemm.Choices(true) {
		if u := c.Unit(rounds); u != nil {
			t.Run(u.Label("on"), func(t *testing.T) { test(t, u) })
		}
	}
}

// onUnit returns p as it runs on a unit, with weights that are surveyed beforehand or not.
func onUnit(t testing.TB, p gemm.Product[float32], u *gemm.Unit, constant bool) *gemm.Product[float32] {
	p.B, p.Room = p.B.On(u), simdtest.Guarded[float32](t, u.RoomLen(p.M, p.B.K))
	if constant {
		p.B = p.B.ConstantOn(u)
	}
	for i := range p.Room {
		p.Room[i] = float32(math.NaN())
	}
	return &p
}

func TestUnitsAreExactOnWholeNumbers(t *testing.T) {
	for _, rounds := range []bool{false, true} {
		eachUnit(t, rounds, func(t *testing.T, u *gemm.Unit) {
			random := rand.New(rand.NewPCG(5, 6))
			for _, s := range [][4]int{
				{1, 1, 1, 1}, {2, 3, 7, 9}, {13, 1, 32, 16}, {16, 2, 32, 32}, {17, 1, 31, 17}, {33, 3, 22, 47}, {49, 1, 64, 64}, {7, 1, 96, 130},
				{5, 9, 50, 48}, {3, 1, 800, 64}, {300, 1, 33, 20},
			} {
				for range 4 {
					trial[float32]{T: t, random: random, unit: u}.run(s[0], s[1], s[2], s[3])
				}
			}
		})
	}
}

// plain returns the product of rows of k elements with a row-major matrix.
func plain(a, b []float32, k int) gemm.Product[float32] {
	m, n := len(a)/k, len(b)/k
	p := gemm.Product[float32]{M: m, A: gemm.Rows[float32]{Data: a, Stride: k}, B: packedZeros(k, n), C: make([]float32, m*n), CStride: n}
	p.B.Pack(b, n, 1)
	return p
}

func resultOf(p *gemm.Product[float32]) []float32 {
	p.Run()
	return slices.Clone(p.C)
}

func normals(random *rand.Rand, count int, mean float64) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(mean + random.NormFloat64())
	}
	return values
}

// relativeError returns the L2 error of c against the product in float64.
func relativeError(c, a, b []float32, k int) float64 {
	var wrong, all float64
	n := len(b) / k
	for i, got := range c {
		var want float64
		for j, x := range a[i/n*k:][:k] {
			want += float64(x) * float64(b[j*n+i%n])
		}
		wrong += (float64(got) - want) * (float64(got) - want)
		all += want * want
	}
	return math.Sqrt(wrong / all)
}

func TestSplittingIsAsAccurateAsFMA(t *testing.T) {
	eachUnit(t, false, func(t *testing.T, u *gemm.Unit) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, k := range []int{64, 768} {
			for _, mean := range []float64{0, 1000} {
				a, b := normals(random, 16*k, mean), normals(random, k*32, 0)
				p := plain(a, b, k)
				byFMA, split := relativeError(resultOf(&p), a, b, k), relativeError(resultOf(onUnit(t, p, u, true)), a, b, k)
				t.Logf("depth %d, mean %g: %.2g, and FMA %.2g", k, mean, split, byFMA)
				if split > byFMA {
					t.Errorf("depth %d, mean %g: the error is %.2g, want at most FMA's %.2g", k, mean, split, byFMA)
				}
			}
		}
	})
}

func TestRoundingGivesTheProductOfRoundedOperands(t *testing.T) {
	eachUnit(t, true, func(t *testing.T, u *gemm.Unit) {
		// The nearest bfloat16 are 1+1/128, -1, 258 and 3.
		p := plain([]float32{1.005, -1.003}, []float32{257.5, 3.001}, 2)
		if got := resultOf(onUnit(t, p, u, false)); got[0] != 257.015625 {
			t.Errorf("got %v, want 257.015625", got)
		}
	})
}

func TestSingleProductsOnASplittingUnit(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	eachUnit(t, false, func(t *testing.T, u *gemm.Unit) {
		for _, c := range []struct {
			name       string
			a, b, want float32
		}{
			{"the largest odd whole number", 1<<24 - 1, 1, 1<<24 - 1},
			{"two parts by two", 4095, 4093, 16760835},
			{"a rounded product that is whole", 3, 1.0 / 3, 1},
			{"a tenth of ten", 0.1, 10, 1},
			{"infinity", inf, -1.1, -inf},
			{"infinity by 0", inf, 0, nan},
			{"NaN with every bit set", math.Float32frombits(0x7fffffff), 2, nan},
			{"NaN with only its last bit set", math.Float32frombits(0x7f800001), 2, nan},
			{"the largest number", math.MaxFloat32, 0.5, math.MaxFloat32 / 2},
			{"overflow", 0x1p100, 0x1p100, inf},
			{"a subnormal operand", 0x1p-149, 0x1p40, 0x1p-109},
			{"a subnormal product", 0x1p-70, 0x1.8p-70, 0x1.8p-140},
			{"a subnormal part", 0x1.000002p-110, 0x1p40, 0x1.000002p-70},
			{"a subnormal product of parts", 0x1.000002p-60, 0x1p-60, 0x1.000002p-120},
		} {
			for i, operands := range [][2]float32{{c.a, c.b}, {c.b, c.a}, {c.a, c.b}, {c.b, c.a}} {
				got := resultOf(onUnit(t, plain(operands[:1], operands[1:], 1), u, i < 2))[0]
				if got != c.want && (got == got || c.want == c.want) {
					t.Errorf("%s: %v by %v is %v, want %v", c.name, operands[0], operands[1], got, c.want)
				}
			}
		}
	})
}

func TestARowOnAUnitDependsOnNoOther(t *testing.T) {
	const m, k, n = 9, 200, 70
	for _, rounds := range []bool{false, true} {
		eachUnit(t, rounds, func(t *testing.T, u *gemm.Unit) {
			random := rand.New(rand.NewPCG(1, 2))
			a, b := normals(random, m*k, 0), normals(random, k*n, 0)
			b[40] = 1e-35
			clean := resultOf(onUnit(t, plain(a, b, k), u, true))
			a[2*k+5], a[3*k+150], a[7*k] = float32(math.NaN()), 1e38, 1e-40
			p := onUnit(t, plain(a, b, k), u, true)
			whole := resultOf(p)
			for row := range m {
				for panel := range p.B.Panels() {
					p.RunBlock(row, row+1, panel, panel+1)
				}
			}
			for i, got := range whole {
				if math.Float32bits(got) != math.Float32bits(p.C[i]) {
					t.Fatalf("element %d is %v, but %v a row and a panel at a time", i, got, p.C[i])
				}
				if row := i / n; row != 2 && row != 3 && row != 7 && got != clean[i] || row == 2 && got == got {
					t.Fatalf("element %d is %v, and %v without the odd numbers in rows 2, 3 and 7", i, got, clean[i])
				}
			}
		})
	}
}

func TestAUnitAllocatesNothing(t *testing.T) {
	eachUnit(t, true, func(t *testing.T, u *gemm.Unit) {
		p := onUnit(t, randomProduct(5, 40, 20), u, false)
		p.A.Data[0] = float32(math.Inf(1))
		if n := testing.AllocsPerRun(3, p.Run); n != 0 {
			t.Errorf("got %v allocations", n)
		}
	})
}

// stored returns a product whose weights are stored as bfloat16, as a layer's are.
func stored(t *testing.T, a, b []float32, k int, u *gemm.Unit) *gemm.Product[float32] {
	p, n := plain(a, b, k), len(b)/k
	p.B = gemm.PackedHalfIn(simdtest.Guarded[uint16](t, gemm.PackedLen[float32](k, n)), simd.BFloat16, k, n)
	p.B.PackRoundedPanels(b, n, 1, 0, p.B.Panels())
	return onUnit(t, p, u, true)
}

func TestExtremeProductsOnARoundingUnit(t *testing.T) {
	inf := float32(math.Inf(1))
	eachUnit(t, true, func(t *testing.T, u *gemm.Unit) {
		for _, c := range []struct {
			name       string
			a, b, want float32
		}{
			{"infinity", inf, -3, -inf},
			{"overflow", 0x1p100, 0x1p100, inf},
			{"the largest bfloat16", 0x1.fep127, 0.5, 0x1.fep126},
			{"a subnormal operand", 0x1p-130, 0x1p40, 0x1p-90},
			{"a subnormal product", 0x1p-70, 0x1.8p-70, 0x1.8p-140},
		} {
			for _, operands := range [][2]float32{{c.a, c.b}, {c.b, c.a}} {
				a, b := []float32{0, operands[0]}, []float32{0, operands[1]}
				for _, p := range []*gemm.Product[float32]{stored(t, a, b, 2, u), onUnit(t, plain(a, b, 2), u, false)} {
					if got := resultOf(p)[0]; got != c.want {
						t.Errorf("%s: %v by %v is %v, want %v", c.name, operands[0], operands[1], got, c.want)
					}
				}
			}
		}
	})
}

func TestWeightsOnAUnitUnpack(t *testing.T) {
	eachUnit(t, true, func(t *testing.T, u *gemm.Unit) {
		const k, n = 70, 83
		b := simdtest.Integers[float32](t, rand.New(rand.NewPCG(1, 2)), k*n, -200, 200)
		want, got := make([]uint16, k*n), make([]uint16, k*n)
		simd.ToBFloat16(want, b)
		stored(t, make([]float32, k), b, k, u).B.Unpack(unsafe.Slice((*byte)(unsafe.Pointer(&got[0])), 2*k*n), n, 1)
		if !slices.Equal(got, want) {
			t.Error("they differ from those that were packed")
		}
	})
}
