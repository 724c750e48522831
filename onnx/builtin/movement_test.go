package builtin_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestMovementAtEveryOpset(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, x := testkit.F32, testkit.F32(2, 3).Of(1, 2, 3, 4, 5, 6)
	for _, c := range []struct {
		opset int
		op    string
		attrs attrs
		rest  []*tensor.Tensor // the inputs after x
		want  *tensor.Tensor
		err   string
	}{
		{opset: 1, op: "Reshape", attrs: attrs{"shape": []int{3, -1}, "consumed_inputs": []int{0}}, want: x.Reshape(3, 2)},
		{opset: 13, op: "Reshape", err: `"shape" is missing`},
		{opset: 1, op: "Concat", rest: []*tensor.Tensor{f32(2, 1).Of(7, 8)}, want: f32(2, 4).Of(1, 2, 3, 7, 4, 5, 6, 8)},
		{opset: 4, op: "Concat", err: `"axis" is missing`},
		{opset: 1, op: "Split", rest: []*tensor.Tensor{f32(1).Of(2)}, want: x},
		{opset: 18, op: "Split", attrs: attrs{"num_outputs": 2}, err: "want the node's 1 outputs"},
		{opset: 1, op: "Slice", attrs: attrs{"starts": []int{-2}, "ends": []int{99}, "axes": []int{1}}, want: f32(2, 2).Of(2, 3, 5, 6)},
		{opset: 1, op: "Tile", rest: []*tensor.Tensor{f32().Of(2), f32().Of(1)}, want: f32(2, 6).Of(1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6)},
		{opset: 1, op: "Pad", attrs: attrs{"paddings": []int{0, 1, -1, 0}, "value": 9.0}, want: f32(1, 4).Of(9, 1, 2, 3)},
		{opset: 19, op: "Pad", attrs: attrs{"mode": "mirror"}, err: `"mirror", want one of`},
		{opset: 11, op: "Unsqueeze", attrs: attrs{"axes": []int{-1}}, want: x.Reshape(2, 3, 1)},
		{opset: 13, op: "com.microsoft.ExpandDims", rest: []*tensor.Tensor{testkit.I32().Of(3)}, err: "axis 3 is outside"},
		{opset: 15, op: "Shape", attrs: attrs{"start": -1, "end": 7}, want: testkit.I64(1).Of(3)},
		{opset: 18, op: "CenterCropPad", rest: []*tensor.Tensor{testkit.I32(2).Of(3, 2)}, want: f32(3, 2).Of(1, 2, 4, 5, 0, 0)},
		{opset: 9, op: "EyeLike", attrs: attrs{"k": 1, "dtype": tensor.Int32}, want: testkit.I32(2, 3).Of(0, 1, 0, 0, 0, 1)},
		{opset: 9, op: "Compress", rest: []*tensor.Tensor{testkit.Bool(4).Of(false, true, false, true)}, want: f32(2).Of(2, 4)},
		{opset: 11, op: "Compress", attrs: attrs{"axis": 0}, rest: []*tensor.Tensor{testkit.Bool(3).Of(false, false, true)}, err: "index 2 is outside"},
		{opset: 9, op: "OneHot", rest: []*tensor.Tensor{f32().Of(2), testkit.U8(2).Of(0, 7)}, want: testkit.U8(2, 3, 2).Of(0, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)},
		{opset: 13, op: "com.microsoft.ExpandDims", rest: []*tensor.Tensor{testkit.I32().Of(-2)}, want: x.Reshape(2, 1, 3)},
		{opset: 13, op: "com.microsoft.Pad", attrs: attrs{"mode": "edge"}, rest: []*tensor.Tensor{testkit.I64(1, 4).Of(-1, 1, 0, 0)}, want: f32(1, 4).Of(4, 4, 5, 6)},
		{opset: 13, op: "com.microsoft.Range", err: "input 1 is missing"},
		{opset: 10, op: "ReverseSequence", attrs: attrs{"batch_axis": 0}, err: "in either order"},
	} {
		t.Run(c.op, func(t *testing.T) {
			b := onnxtest.New(c.opset)
			in := []string{b.Input("x", tensor.Float32, "rows", 3)}
			for _, constant := range c.rest {
				in = append(in, b.Constant(constant))
			}
			b.Output("y", b.Op(c.op, c.attrs, in...))
			var got tenon.Values
			model, err := tenon.OpenBytes(b.Bytes())
			if err == nil {
				defer model.Close()
				got, err = model.Run(t.Context(), tenon.Values{"x": x})
			}
			if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Fatalf("got error %v, want %q", err, c.err)
			}
			if c.want != nil {
				if diff := testkit.Diff(got["y"], c.want, 0); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}
