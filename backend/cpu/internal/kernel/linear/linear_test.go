package linear_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var f32, f64, values = testkit.F32, testkit.F64, testkit.Values

func cast(t *testing.T, x *tensor.Tensor, to tensor.DType) *tensor.Tensor {
	t.Helper()
	y, err := tensor.Cast(x, to)
	if err != nil {
		t.Fatal(err)
	}
	return y
}

func TestFC(t *testing.T) {
	x, w, y := f32(2, 2).Of(1, 2, 3, -4), f32(2, 3).Of(1, 2, 3, 4, 5, 6), f32(2, 3).Of(9, 12, 15, -13, -14, -15)
	relu := operator.FC{Activation: operator.Relu{}.Activation()}
	testkit.Run(t, []testkit.Case{
		{Name: "plain", Op: operator.FC{}, In: values(x, w), Want: values(y)},
		{Name: "transposed weight", Op: operator.FC{TransposeW: true}, In: values(x, f32(3, 2).Of(1, 4, 2, 5, 3, 6)), Want: values(y)},
		{Name: "a vector stays one", Op: operator.FC{}, In: values(f32(2).Of(1, 2), w), Want: values(f32(3).Of(9, 12, 15))},
		{Name: "flattens", Op: operator.FC{Flatten: true}, In: values(x.Reshape(2, 2, 1), w), Want: values(y)},
		{Name: "the activation follows bias and residual", Op: relu,
			In: values(x, w, f32(3).Of(1, 2, 3), f32(2, 3).Of(-20, 0, 0, 20, 0, 0)), Want: values(f32(2, 3).Of(0, 14, 18, 8, 0, 0))},
		{Name: "rows of nothing give the bias", Op: relu, In: values(f32(1, 0).Of(), f32(0, 2).Of(), f32(2).Of(-1, 2)), Want: values(f32(1, 2).Of(0, 2))},
		{Name: "float16 weight", Op: operator.FC{}, In: values(x, cast(t, w, tensor.Float16)), Want: values(y)},
		{Name: "all bfloat16", Op: operator.FC{},
			In: values(cast(t, x, tensor.BFloat16), cast(t, w, tensor.BFloat16)), Want: values(cast(t, y, tensor.BFloat16))},
		{Name: "float64 keeps its digits", Op: operator.FC{}, Tolerance: 1e-15,
			In: values(f64(1, 2).Of(1, 1e-12), f64(2, 1).Of(1, 1)), Want: values(f64(1, 1).Of(1 + 1e-12))},
		{Name: "integers go by MatMul and Add", Op: operator.FC{Flatten: true, TransposeW: true},
			In:   values(testkit.I32(1, 2, 1).Of(1, 2), testkit.I32(1, 2).Of(3, 4), testkit.I32(1).Of(100), testkit.I32(1, 1).Of(20)),
			Want: values(testkit.I32(1, 1).Of(131))},
		{Name: "wrong depth", Op: operator.FC{TransposeW: true}, In: values(x, w), Err: "has rows of 2, but the weight float32[2 3] takes 3"},
		{Name: "wrong bias", Op: operator.FC{}, In: values(x, w, f32(2).Of(1, 2)), Err: "the bias is float32[2], want [3]"},
		{Name: "wrong residual", Op: operator.FC{}, In: values(x, w, nil, f32(3).Of(1, 2, 3)), Err: "the residual is float32[3]"},
	})
}

func TestMatMul(t *testing.T) {
	a, v := f32(2, 2).Of(1, 2, 3, 4), f32(2).Of(5, 6)
	testkit.Run(t, []testkit.Case{
		{Name: "two vectors give a scalar", Op: operator.MatMul{}, In: values(v, v), Want: values(f32().Of(61))},
		{Name: "a vector on the left", Op: operator.MatMul{}, In: values(v, a), Want: values(f32(2).Of(23, 34))},
		{Name: "a vector on the right", Op: operator.MatMul{}, In: values(a, v), Want: values(f32(2).Of(17, 39))},
		{Name: "transposes and scale", Op: operator.MatMul{TransposeA: true, TransposeB: true, Scale: 2},
			In: values(a, a), Want: values(f32(2, 2).Of(14, 30, 20, 44))},
		{Name: "both sides broadcast", Op: operator.MatMul{},
			In: values(a.Reshape(2, 1, 1, 2), f32(3, 2, 1).Of(1, 0, 0, 1, 1, 1)), Want: values(f32(2, 3, 1, 1).Of(1, 2, 3, 3, 4, 7))},
		{Name: "an empty sum is 0", Op: operator.MatMul{}, In: values(f32(2, 1, 0).Of(), f32(2, 0, 2).Of()), Want: values(f32(2, 1, 2).Of(0, 0, 0, 0))},
		{Name: "int64 is exact", Op: operator.MatMul{},
			In: values(testkit.I64(2).Of(1<<60, 1), testkit.I64(2).Of(2, 1)), Want: values(testkit.I64().Of(1<<61 + 1))},
		{Name: "wrong depth", Op: operator.MatMul{}, In: values(a, f32(3).Of(1, 2, 3)), Err: "has 2 columns, but float32[3] has 3 rows"},
		{Name: "a scalar", Op: operator.MatMul{}, In: values(a, f32().Of(1)), Err: "want no scalar"},
	})
}

// wholeNumbers returns int32 values from -3 to 3, on which float products are exact.
func wholeNumbers(seed uint64, dims []int) *tensor.Tensor {
	var whole []int32
	for _, v := range testkit.Random(seed, dims...).Floats() {
		whole = append(whole, int32(4*v))
	}
	return tensor.Of(whole, dims...)
}

func TestFloatMatMulEqualsTheIntegerOne(t *testing.T) {
	gemmtest.Floats(t, func(t *testing.T) {
		for _, s := range [][3]int{{1, 100, 70}, {70, 100, 1}, {5, 9, 64}, {13, 520, 70}, {300, 17, 130}} {
			for variant := range 4 {
				op := operator.MatMul{TransposeA: variant&1 != 0, TransposeB: variant&2 != 0}
				aDims, bDims := []int{2, 2, s[0], s[1]}, []int{2, 1, s[1], s[2]}
				if op.TransposeA {
					aDims[2], aDims[3] = s[1], s[0]
				}
				if op.TransposeB {
					bDims[2], bDims[3] = s[2], s[1]
				}
				a, b := wholeNumbers(1, aDims), wholeNumbers(2, bDims)
				want := testkit.Eval(t, op, a, b)[0].(*tensor.Tensor)
				for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
					got := testkit.Eval(t, op, cast(t, a, dtype), cast(t, b, dtype))[0]
					if diff := testkit.Diff(got, cast(t, want, dtype), 0); diff != "" {
						t.Errorf("%v %+v %v: %s", dtype, op, s, diff)
					}
				}
			}
		}
	})
}

func TestPackedFCEqualsTheUnpackedOne(t *testing.T) {
	gemmtest.Floats(t, func(t *testing.T) {
		var cases []testkit.Case
		for _, s := range [][3]int{{1, 2051, 190}, {3, 1100, 64}, {100, 300, 260}} {
			for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
				random := func(seed uint64, dims ...int) *tensor.Tensor {
					return cast(t, wholeNumbers(seed, dims), tensor.Float32)
				}
				op := operator.FC{Activation: operator.LeakyRelu{Alpha: 0.5}.Activation()}
				in := values(random(1, s[0], s[1]), cast(t, random(2, s[1], s[2]), dtype), random(3, s[2]), random(4, s[0], s[2]))
				cases = append(cases, testkit.Case{Name: fmt.Sprint(s, dtype), Op: op, In: in, Want: testkit.Eval(t, op, in...)})
			}
		}
		testkit.Run(t, cases)
	})
}

func TestDet(t *testing.T) {
	nan := float32(math.NaN())
	testkit.Run(t, []testkit.Case{
		{Name: "a swap of rows turns the sign", Op: operator.Det{}, In: values(f64(3, 3).Of(0, 2, 0, 3, 0, 0, 1, 1, 4)), Want: values(f64().Of(-24))},
		{Name: "a batch, one singular and one NaN", Op: operator.Det{},
			In: values(f32(3, 2, 2).Of(1, 2, 3, 4, 0, 2, 0, 4, 0, 1, nan, 1)), Want: values(f32(3).Of(-2, 0, nan))},
		{Name: "no rows", Op: operator.Det{}, In: values(f32(0, 0).Of()), Want: values(f32().Of(1))},
		{Name: "not square", Op: operator.Det{}, In: values(f32(1, 2).Of(1, 2)), Err: "want square matrices"},
	})
}
