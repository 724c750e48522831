package builtin_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
)

func TestFormsOfEarlyOpsets(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32 := testkit.F32
	ones, zeros := f32(2).Of(1, 1), f32(2).Of(0, 0)
	gru := operands{f32(1, 1, 1).Of(1), f32(1, 3, 1).Of(0, 0, 100), f32(1, 3, 1).Of(0, 0, 0)}
	misspelled := attrs{"direction": "foward", "hidden_size": 1} //nolint:misspell // as in the schema
	for _, c := range []fedNode{
		{name: "saved statistics are the batch's", op: "BatchNormalization", opset: 9, attrs: attrs{"epsilon": 0.0, "momentum": 0.5},
			in:   operands{f32(2, 2).Of(1, 0, 5, 6), ones, zeros, zeros, ones},
			want: operands{f32(2, 2).Of(-1, -1, 1, 1), f32(2).Of(1.5, 1.5), f32(2).Of(2.5, 5), f32(2).Of(3, 3), f32(2).Of(4, 9)}},
		{name: "saved statistics for each pixel", op: "BatchNormalization", opset: 7, attrs: attrs{"epsilon": 0.0, "momentum": 0.5, "spatial": 0},
			in: operands{f32(2, 1, 2).Of(1, 0, 5, 6), ones.Reshape(1, 2), zeros.Reshape(1, 2), zeros.Reshape(1, 2), ones.Reshape(1, 2)},
			want: operands{
				f32(2, 1, 2).Of(-1, -1, 1, 1), f32(1, 2).Of(1.5, 1.5), f32(1, 2).Of(2.5, 5), f32(1, 2).Of(3, 3), f32(1, 2).Of(4, 9),
			}},
		{name: "an empty attribute squeezes every axis", op: "Squeeze", opset: 11, attrs: attrs{"axes": []int{}}, in: operands{ones.Reshape(1, 2)}, want: operands{ones}},
		{name: "an empty input squeezes none", op: "Squeeze", opset: 13, in: operands{ones.Reshape(1, 2), testkit.I64(0).Of()}, want: operands{ones.Reshape(1, 2)}},
		{name: "the misspelled default direction", op: "GRU", opset: 1, attrs: misspelled, in: gru, want: operands{f32(1, 1, 1, 1).Of(0.5)}},
		{name: "later opsets spell the direction right", op: "GRU", opset: 7, attrs: misspelled, in: gru, err: "want one of forward"},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, false) })
	}
}
