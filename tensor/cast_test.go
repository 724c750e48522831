package tensor

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

var inf, nan = math.Inf(1), math.NaN()

func mustCast(t rapid.TB, x *Tensor, to DType, mode CastMode) *Tensor {
	t.Helper()
	y := New(to, x.Dims()...)
	cast, err := Caster(x.DType(), to, mode)
	if err == nil {
		err = cast(y.Pointer(), x.Pointer(), x.Len())
	}
	if err != nil {
		t.Fatal(err)
	}
	return y
}

func TestNarrowFloats(t *testing.T) {
	loose := CastMode{NoSaturate: true}
	for _, c := range []struct {
		name     string
		to       DType
		mode     CastMode
		in, want []float64
	}{
		{"e4m3fn saturates", Float8E4M3FN, CastMode{}, []float64{449, 1e9, inf, -inf, nan}, []float64{448, 448, 448, -448, nan}},
		{"e4m3fn overflows to NaN", Float8E4M3FN, loose, []float64{464, 465, inf}, []float64{448, nan, nan}},
		{"e4m3fn ties go to even", Float8E4M3FN, CastMode{}, []float64{17, 19, 0x1p-10, 0x3p-10}, []float64{16, 20, 0, 0x1p-8}},
		{"e4m3fnuz saturates", Float8E4M3FNUZ, CastMode{}, []float64{250, -inf, 0x1p-10, -1e-9}, []float64{240, -240, 0x1p-10, 0}},
		{"e4m3fnuz overflows to NaN", Float8E4M3FNUZ, loose, []float64{247, 248, -inf}, []float64{240, nan, nan}},
		{"e5m2 saturates", Float8E5M2, CastMode{}, []float64{1e9, -inf, 0x1p-16, nan}, []float64{57344, -57344, 0x1p-16, nan}},
		{"e5m2 overflows to infinity", Float8E5M2, loose, []float64{61439, 61440, -inf}, []float64{57344, inf, -inf}},
		{"e5m2fnuz overflows to NaN", Float8E5M2FNUZ, loose, []float64{57344, 61440, 0x1p-17}, []float64{57344, nan, 0x1p-17}},
		{"e2m1 always saturates", Float4E2M1, loose, []float64{0.25, 0.75, 2.5, 3.5, 5, 7, -inf}, []float64{0, 1, 2, 4, 4, 6, -6}},
		{"e8m0 rounds up", Float8E8M0, CastMode{}, []float64{1, 1.1, 0, inf, nan}, []float64{1, 2, 0x1p-127, 0x1p127, nan}},
		{"e8m0 rounds down", Float8E8M0, CastMode{Round: RoundDown}, []float64{1.9, 4}, []float64{1, 4}},
		{"e8m0 ties go up", Float8E8M0, CastMode{Round: RoundNearest}, []float64{1.49, 1.5, 3}, []float64{1, 2, 4}},
		{"e8m0 out of range is NaN", Float8E8M0, loose, []float64{0, inf}, []float64{nan, nan}},
		{"float16 rounds once", Float16, CastMode{}, []float64{1 + 0x1p-11 + 0x1p-40, 65519, 65520}, []float64{1 + 0x1p-10, 65504, inf}},
		{"bfloat16 ties go to even", BFloat16, CastMode{}, []float64{257, 259, nan}, []float64{256, 260, nan}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, mustCast(t, Vector(c.in...), c.to, c.mode).Floats(), cmpopts.EquateNaNs()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCast(t *testing.T) {
	for name, c := range map[string]struct{ in, want *Tensor }{
		"integers wrap":               {Vector[int16](200, -129), Vector[int8](-56, 127)},
		"4-bit integers wrap":         {Vector[int32](7, 8, -9), Vector[I4](7, -8, 7)},
		"2-bit integers wrap":         {Vector[int8](3, 4, -1), Vector[U2](3, 0, 3)},
		"floats lose their fraction":  {Vector[float32](2.9, -2.9), Vector[int32](2, -2)},
		"uint64 keeps its top bit":    {Vector(0x1p63 + 0x1p11), Vector[uint64](1<<63 + 1<<11)},
		"uint64 is never negative":    {Vector[uint64](math.MaxUint64), Vector[float32](0x1p64)},
		"int64 avoids floats":         {Vector[int64](1<<62 + 1), Vector[uint64](1<<62 + 1)},
		"int64 rounds once":           {Vector[int64](1<<60 + 1<<52 + 1), Vector[BF16](0x5d81)},
		"anything but zero is true":   {Vector(0, math.Copysign(0, -1), 0.25, nan), Vector(false, false, true, true)},
		"true is one":                 {Vector(true, false), Vector[F16](0x3c00, 0)},
		"fnuz has no negative zero":   {Vector(math.Copysign(0, -1)), Vector[F8E5M2FNUZ](0)},
		"strings are parsed":          {Vector("1e2", "-INF", "+inf", "0.5"), Vector(100, -inf, inf, 0.5)},
		"integer strings stay exact":  {Vector("9007199254740993", "100.5"), Vector[int64](9007199254740993, 100)},
		"floats print in plain form":  {Vector(0.1, float32(inf), 1e10), Vector("0.1", "INF", "10000000000")},
		"complex parts are converted": {Vector[complex64](1 + 2i), Vector(1 + 2i)},
	} {
		if got := mustCast(t, c.in, c.want.DType(), CastMode{}); !got.Equal(c.want) {
			t.Errorf("%s: got %v % x, want % x", name, got.Floats(), got.Bytes(), c.want.Bytes())
		}
	}
	for to, in := range map[DType]*Tensor{Float32: Vector("one"), Int32: Vector(1i), Undefined: Vector(1.0)} {
		if _, err := Cast(in, to); err == nil {
			t.Errorf("cast %v to %v", in, to)
		}
	}
}

// draw returns a tensor of arbitrary bit patterns that are valid for a real dtype.
func draw(t *rapid.T, dtype DType) *Tensor {
	const n = 131 // more than one block
	x := New(dtype, n)
	copy(x.Bytes(), rapid.SliceOfN(rapid.Byte(), n*dtype.Size(), n*dtype.Size()).Draw(t, "bytes"))
	if dtype == Bool || dtype.Bits() < 8 {
		return mustCast(t, Wrap(Int8, x.Pointer(), x.Dims()), dtype, CastMode{})
	}
	return x
}

var reals = slices.DeleteFunc(DTypes(), func(d DType) bool { return !d.isReal() })

func TestWideningLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := draw(t, rapid.SampledFrom(reals).Draw(t, "dtype"))
		for _, wide := range reals {
			if !wide.Holds(x.DType()) {
				continue
			}
			mode := CastMode{NoSaturate: true}
			y := mustCast(t, x, wide, mode)
			for _, got := range []*Tensor{y, mustCast(t, y, x.DType(), mode)} {
				if !slices.EqualFunc(x.Floats(), got.Floats(), sameFloat) {
					t.Fatalf("%v through %v: got %v, want %v", x, wide, got.Floats(), x.Floats())
				}
			}
		}
	})
}

func sameFloat(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

func TestDirectCastsEqualTheGeneralOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := draw(t, rapid.SampledFrom([]DType{Float16, BFloat16, Float32, Float64, Int64, Int32, Int8, Uint8, Bool}).Draw(t, "dtype"))
		for _, to := range reals {
			if directCasts[[2]DType{x.DType(), to}] == nil {
				continue
			}
			want := New(to, x.Len())
			castReals(to, x.DType(), CastMode{}, want.Pointer(), x.Pointer(), x.Len())
			if got := mustCast(t, x, to, CastMode{}); !slices.EqualFunc(got.Floats(), want.Floats(), sameFloat) {
				t.Fatalf("%v to %v: got %v, want %v", x, to, got.Floats(), want.Floats())
			}
		}
	})
}
