package elementwise_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	f32, f64, i32, i64 = testkit.F32, testkit.F64, testkit.I32, testkit.I64
	i8, u8, bools      = testkit.I8, testkit.U8, testkit.Bool
	values             = testkit.Values
	nan, inf           = float32(math.NaN()), float32(math.Inf(1))
)

func TestArithmetic(t *testing.T) {
	testkit.Run(t, []testkit.Case{
		{Name: "a column meets a row", Op: operator.Sub{}, In: values(f32(2, 1).Of(10, 20), f32(3).Of(1, 2, 3)), Want: values(f32(2, 3).Of(9, 8, 7, 19, 18, 17))},
		{Name: "a scalar on the left", Op: operator.Div{}, In: values(f32().Of(6), f32(3).Of(2, 0, -3)), Want: values(f32(3).Of(3, inf, -2))},
		{Name: "no rows", Op: operator.Add{}, In: values(f32(0, 2).Of(), f32(2).Of(1, 2)), Want: values(f32(0, 2).Of())},
		{Name: "dims clash", Op: operator.Add{}, In: values(f32(2).Of(1, 2), f32(3).Of(1, 2, 3)), Err: "do not broadcast"},
		{Name: "dtypes clash", Op: operator.Add{}, In: values(f32().Of(1), i64().Of(1)), Err: "want one dtype"},
		{Name: "bytes wrap", Op: operator.Mul{}, In: values(u8(2).Of(200, 3), u8().Of(2)), Want: values(u8(2).Of(144, 6))},
		{Name: "integers truncate, exactly", Op: operator.Div{}, In: values(i64(3).Of(-7, 1<<62+1, math.MinInt64), i64(3).Of(2, 1, -1)), Want: values(i64(3).Of(-3, 1<<62+1, math.MinInt64))},
		{Name: "Div by zero", Op: operator.Div{}, In: values(i32(2).Of(1, 2), i32(2).Of(1, 0)), Err: "divisor holds 0"},
		{Name: "Mod by zero", Op: operator.Mod{}, In: values(u8(1).Of(1), u8().Of(0)), Err: "divisor holds 0"},
		{Name: "Mod takes the divisor's sign", Op: operator.Mod{}, In: values(i64(3).Of(-7, 7, 6), i64(3).Of(3, -3, -3)), Want: values(i64(3).Of(2, -2, 0))},
		{Name: "fmod takes the dividend's", Op: operator.Mod{Truncate: true}, In: values(f32(3).Of(-7.5, 7, 1), f32(3).Of(2, inf, 0)), Want: values(f32(3).Of(-1.5, 7, nan))},
		{Name: "Max keeps NaN", Op: operator.Max{}, In: values(f32(3).Of(nan, 1, 1), f32(3).Of(0, nan, 2)), Want: values(f32(3).Of(nan, nan, 2))},
		{Name: "special powers", Op: operator.Pow{}, In: values(f32(6).Of(-2, -2, 0, 1, inf, 9), f32(6).Of(3, 0.5, 0, inf, 0, -0.5)), Want: values(f32(6).Of(-8, nan, 1, 1, 1, 1.0/3))},
		{Name: "whole roots are exact", Op: operator.Pow{}, In: values(i64(3).Of(9, 10000, 625), f64(3).Of(1.5, 0.25, 0.75)), Want: values(i64(3).Of(27, 10, 125))},
		{Name: "an integer exponent", Op: operator.Pow{}, In: values(f32(2).Of(-2, 4), i64().Of(-3)), Want: values(f32(2).Of(-0.125, 1.0/64))},
		{Name: "integer powers are exact", Op: operator.Pow{}, In: values(i64(4).Of(3, -1, 2, 0), i32(4).Of(39, -3, -1, 0)), Want: values(i64(4).Of(4052555153018976267, -1, 0, 1))},
		{Name: "the root of an integer", Op: operator.Pow{}, In: values(i32(2).Of(9, 10), f32().Of(0.5)), Want: values(i32(2).Of(3, 3))},
		{Name: "zero to a negative power", Op: operator.Pow{}, In: values(i64(1).Of(0), i64().Of(-1)), Err: "negative power"},
		{Name: "crossed bounds give the upper", Op: operator.Clip{}, In: values(f32(2).Of(0, 9), f32().Of(5), f32().Of(2)), Want: values(f32(2).Of(2, 2))},
		{Name: "one bound", Op: operator.Clip{}, In: values(i8(2).Of(-128, 9), nil, i8().Of(2)), Want: values(i8(2).Of(-128, 2))},
		{Name: "a bound that float32 lacks", Op: operator.Clip{}, In: values(f64(1).Of(0), f64().Of(0.1)), Want: values(f64(1).Of(0.1)), Tolerance: 1e-15},
		{Name: "many bounds", Op: operator.Clip{}, In: values(f32(2).Of(0, 9), f32(2).Of(1, 2)), Err: "want one element"},
		{Name: "a slope for each row", Op: operator.PRelu{}, In: values(f32(2, 2).Of(-2, 2, -4, 4), f32(2, 1).Of(0.5, -1)), Want: values(f32(2, 2).Of(-1, 2, 4, 4))},
		{Name: "a slope larger than x", Op: operator.PRelu{}, In: values(f32(1).Of(1), f32(2).Of(1, 2)), Err: "the slope is"},
		{Name: "Sign keeps NaN", Op: operator.Sign{}, In: values(f32(4).Of(-3, 0, inf, nan)), Want: values(f32(4).Of(-1, 0, 1, nan))},
		{Name: "Abs of integers", Op: operator.Abs{}, In: values(i8(3).Of(-128, -3, 4)), Want: values(i8(3).Of(-128, 3, 4))},
		{Name: "Relu of integers", Op: operator.Relu{}, In: values(i32(2).Of(-3, 4)), Want: values(i32(2).Of(0, 4))},
	})
}

func TestLogic(t *testing.T) {
	testkit.Run(t, []testkit.Case{
		{Name: "NaN is not ordered", Op: operator.GreaterOrEqual{}, In: values(f32(3).Of(nan, 1, 0), f32().Of(1)), Want: values(bools(3).Of(false, true, false))},
		{Name: "large integers differ", Op: operator.Equal{}, In: values(i64(2).Of(1<<60, 1<<60+1), i64().Of(1<<60)), Want: values(bools(2).Of(true, false))},
		{Name: "equal bools", Op: operator.Equal{}, In: values(bools(2).Of(true, false), bools().Of(false)), Want: values(bools(2).Of(false, true))},
		{Name: "Xor", Op: operator.Xor{}, In: values(bools(2, 1).Of(false, true), bools(2).Of(false, true)), Want: values(bools(2, 2).Of(false, true, true, false))},
		{Name: "Where of strings", Op: operator.Where{}, In: values(bools(2, 1).Of(true, false), testkit.Text(2).Of("a", "b"), testkit.Text().Of("c")), Want: values(testkit.Text(2, 2).Of("a", "b", "c", "c"))},
		{Name: "Where of int64", Op: operator.Where{}, In: values(bools(2).Of(true, false), i64().Of(-1), i64(2, 1).Of(5, 6)), Want: values(i64(2, 2).Of(-1, 5, -1, 6))},
		{Name: "only one infinity", Op: operator.IsInf{Negative: true}, In: values(f32(3).Of(inf, -inf, nan)), Want: values(bools(3).Of(false, true, false))},
		{Name: "bits fall off", Op: operator.BitShift{}, In: values(u8(3).Of(255, 1, 1), u8(3).Of(4, 8, 200)), Want: values(u8(3).Of(240, 0, 0))},
		{Name: "BitwiseNot of bytes", Op: operator.BitwiseNot{}, In: values(u8(2).Of(0, 15)), Want: values(u8(2).Of(255, 240))},
		{Name: "the bits of a float", Op: operator.BitCast{To: tensor.Int32}, In: values(f32(1).Of(1)), Want: values(i32(1).Of(0x3f800000))},
		{Name: "the bits of a nibble", Op: operator.BitCast{To: tensor.Int4}, In: values(tensor.Vector[tensor.U4](15, 7)), Want: values(tensor.Vector[tensor.I4](-1, 7))},
		{Name: "bits of another width", Op: operator.BitCast{To: tensor.Int64}, In: values(f32(1).Of(1)), Err: "one width"},
	})
}

func TestFloat32AgreesWithFloat64(t *testing.T) {
	check := func(op operator.Operator, in ...*tensor.Tensor) {
		t.Run(fmt.Sprint(operator.Name(op), in), func(t *testing.T) {
			var narrow, wide []tensor.Value
			for _, v := range in {
				narrow, wide = append(narrow, v), append(wide, tensor.Of(v.Floats(), v.Dims()...))
			}
			got := testkit.Eval(t, op, narrow...)[0].(*tensor.Tensor)
			want, err := tensor.Cast(testkit.Eval(t, op, wide...)[0].(*tensor.Tensor), got.DType())
			if diff := testkit.Diff(got, want, 1e-6); err != nil || diff != "" {
				t.Error(diff, err)
			}
		})
	}
	for _, op := range []operator.Operator{
		operator.Neg{}, operator.Abs{}, operator.Floor{}, operator.Ceil{}, operator.Round{}, operator.Reciprocal{}, operator.Sqrt{},
		operator.Exp{}, operator.Log{}, operator.Erf{}, operator.Sin{}, operator.Cos{}, operator.Softplus{}, operator.Elu{Alpha: 2},
		operator.Gelu{}, operator.Gelu{Tanh: true}, operator.Swish{Alpha: 1.7}, operator.HardSwish{Alpha: 2, Beta: 0.5},
	} {
		check(op, testkit.Random(1, 9001))
	}
	for _, op := range []operator.Operator{operator.Sub{}, operator.Mul{}, operator.Min{}, operator.PRelu{}, operator.Pow{}, operator.Greater{}} {
		for _, dims := range [][]int{{3, 70, 49}, {49}, {70, 1}, {3, 1, 49}, {3, 1, 1}, {1}} {
			check(op, testkit.Random(2, 3, 70, 49), testkit.Random(3, dims...))
		}
	}
}

func TestLogicOnLongRows(t *testing.T) {
	bitsOf := func(bits string) *tensor.Tensor {
		var x []bool
		for _, c := range strings.Repeat(bits, 13) {
			x = append(x, c == '1')
		}
		return tensor.Vector(x...)
	}
	a, b := bitsOf("001100110011"), bitsOf("010101010101")
	simdtest.Levels(t, func(t *testing.T) {
		testkit.Run(t, []testkit.Case{
			{Name: "And", Op: operator.And{}, In: values(a, b), Want: values(bitsOf("000100010001"))},
			{Name: "Or", Op: operator.Or{}, In: values(a, b), Want: values(bitsOf("011101110111"))},
			{Name: "Xor", Op: operator.Xor{}, In: values(a, b), Want: values(bitsOf("011001100110"))},
			{Name: "Not", Op: operator.Not{}, In: values(a), Want: values(bitsOf("110011001100"))},
		})
	})
}
