package layernorm_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var f32, values = testkit.F32, testkit.Values

func TestNorms(t *testing.T) {
	x := f32(2, 2).Of(1, 7, 10001, 10003)
	testkit.Run(t, []testkit.Case{
		{Name: "a small spread around a large mean", Op: operator.LayerNorm{Axis: -1}, In: values(x, f32(2).Of(2, 3), f32(2).Of(10, 20)),
			Want: values(f32(2, 2).Of(8, 23, 8, 23), f32(2, 1).Of(4, 10002), f32(2, 1).Of(1.0/3, 1))},
		{Name: "a residual", Op: operator.RMSNorm{Axis: 0}, In: values(f32(2).Of(0, 3), nil, nil, f32(2).Of(1, 4)),
			Want: values(f32(2).Of(0.2, 1.4), f32(1).Of(0), f32(1).Of(0.2), f32(2).Of(1, 7))},
		{Name: "a scale of other dims", Op: operator.LayerNorm{Axis: 0}, In: values(x, f32(2).Of(1, 1)), Err: "the scale is float32[2], want dims [2 2]"},
	})
}

func TestFloat32AgreesWithFloat64(t *testing.T) {
	var narrow, wide []tensor.Value
	for i, dims := range [][]int{{5, 3, 37}, {3, 37}, {3, 37}, {5, 3, 37}} {
		x := testkit.Random(uint64(i+1), dims...)
		narrow = append(narrow, x)
		wide = append(wide, tensor.Of(x.Floats(), dims...))
	}
	for _, op := range []operator.Operator{operator.LayerNorm{Axis: 1, Epsilon: 0.1}, operator.RMSNorm{Axis: -2, Epsilon: 0.1}} {
		precise := testkit.Eval(t, op, wide...)
		for i, got := range testkit.Eval(t, op, narrow...) {
			want, err := tensor.Cast(precise[i].(*tensor.Tensor), tensor.Float32)
			if diff := testkit.Diff(got, want, 2e-5); err != nil || diff != "" {
				t.Errorf("%+v: output %d: %s %v", op, i, diff, err)
			}
		}
	}
}
