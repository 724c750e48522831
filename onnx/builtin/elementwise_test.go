package builtin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestArithmeticAtEveryOpset(t *testing.T) {
	type (
		attrs  = onnxtest.Attrs
		inputs = []*tensor.Tensor
	)
	f32, i32 := testkit.F32, testkit.I32
	square := f32(2, 2).Of(1, 2, 3, 4)
	for _, c := range []struct {
		name, op string
		opset    int
		attrs    attrs
		in       inputs
		want     *tensor.Tensor
		err      string
	}{
		{"lined up with an axis", "Add", 1, attrs{"broadcast": 1, "axis": 0, "consumed_inputs": []int{0}}, inputs{square, f32(2).Of(10, 20)}, f32(2, 2).Of(11, 12, 23, 24), ""},
		{"lined up past the end", "Mul", 6, attrs{"broadcast": 1, "axis": 1}, inputs{square, square}, nil, "does not fit"},
		{"no axis from opset 7", "Add", 7, attrs{"axis": 0}, inputs{square, square}, nil, "axis"},
		{"a slope for each channel", "PRelu", 6, nil, inputs{f32(1, 2, 2).Of(-1, -1, -1, -1), f32(2).Of(2, 3)}, f32(1, 2, 2).Of(-2, -2, -3, -3), ""},
		{"a slope for each column", "PRelu", 9, nil, inputs{f32(1, 2, 2).Of(-1, -1, -1, -1), f32(2).Of(2, 3)}, f32(1, 2, 2).Of(-2, -3, -2, -3), ""},
		{"a bound as an attribute", "Clip", 6, attrs{"max": 2.5}, inputs{square}, f32(2, 2).Of(1, 2, 2.5, 2.5), ""},
		{"three operands", "Mean", 13, nil, inputs{square, f32().Of(2), f32(2).Of(0, 2)}, f32(2, 2).Of(1, 2, 5.0/3, 8.0/3), ""},
		{"a bad direction", "BitShift", 11, attrs{"direction": "UP"}, inputs{testkit.U8().Of(1), testkit.U8().Of(1)}, nil, "want one of LEFT, RIGHT"},
		{"integers", "Shrink", 9, attrs{"lambd": 1.5, "bias": 1.0}, inputs{i32(3).Of(-3, 1, 2)}, i32(3).Of(-2, 0, 1), ""},
		{"axes as an attribute", "ReduceL1", 13, attrs{"axes": []int{-1}, "keepdims": 0}, inputs{i32(1, 2).Of(-3, 4)}, i32(1).Of(7), ""},
		{"integers", "ReduceLogSumExp", 18, nil, inputs{i32(3).Of(5, 5, 5)}, i32(1).Of(6), ""},
		{"all axes from the second on", "Hardmax", 11, nil, inputs{f32(1, 2, 2).Of(1, 2, 4, 3)}, f32(1, 2, 2).Of(0, 0, 1, 0), ""},
		{"k as an attribute", "TopK", 1, attrs{"k": 1}, inputs{square}, f32(2, 1).Of(2, 4), ""},
		{"zeros stay", "LpNormalization", 1, nil, inputs{f32(2, 2).Of(0, 0, 3, -4)}, f32(2, 2).Of(0, 0, 0.6, -0.8), ""},
		{"a scale for each group", "GroupNormalization", 18, attrs{"num_groups": 2, "epsilon": 0.0}, inputs{f32(1, 4).Of(0, 2, 5, 1), f32(2).Of(1, 2), f32(2).Of(0, 10)}, f32(1, 4).Of(-1, 1, 12, 8), ""},
		{"nothing is dropped", "Dropout", 7, attrs{"ratio": 0.9}, inputs{square}, square, ""},
		{"certain draws", "Bernoulli", 15, attrs{"dtype": int(tensor.Int32)}, inputs{f32(3).Of(0, 1, 0)}, i32(3).Of(0, 1, 0), ""},
		{"a bias for each channel", "ImageScaler", 7, attrs{"scale": 2.0, "bias": []float32{1, -1}}, inputs{f32(1, 2, 1, 2).Of(1, 2, 3, 4)}, f32(1, 2, 1, 2).Of(3, 5, 5, 7), ""},
		{"borders", "Crop", 7, attrs{"border": []int{1, 0, 0, 1}}, inputs{f32(1, 1, 2, 2).Of(1, 2, 3, 4)}, f32(1, 1, 1, 1).Of(2), ""},
		{"no shape", "RandomNormal", 1, nil, nil, nil, `"shape" is missing`},
		{"a class that is not there", "NegativeLogLikelihoodLoss", 13, nil, inputs{square, i32(2).Of(0, 77)}, nil, "77"},
	} {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			b, fed := onnxtest.New(c.opset), tenon.Values{}
			var names []string
			for i, v := range c.in {
				var dims []any
				for axis, d := range v.Dims() {
					dims = append(dims, d)
					if i == 0 {
						dims[axis] = fmt.Sprint("d", axis)
					}
				}
				names = append(names, b.Input(fmt.Sprint("x", i), v.DType(), dims...))
				fed[names[i]] = v
			}
			outputs := 1
			if c.op == "TopK" {
				outputs = 2
			}
			b.Output("y", b.OpN(outputs, c.op, c.attrs, names...)[0])
			var out tenon.Values
			model, err := tenon.OpenBytes(b.Bytes())
			if err == nil {
				defer model.Close()
				out, err = model.Run(t.Context(), fed)
			}
			if (err != nil) != (c.err != "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("got the error %v, want %q", err, c.err)
			}
			if err == nil {
				if diff := testkit.Diff(out["y"], c.want, 1e-6); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}
