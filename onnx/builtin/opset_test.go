package builtin_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestNewerOpsetIsRefusedOnlyInItsDomain(t *testing.T) {
	for op, want := range map[string]string{"Relu": "opset 29 is not supported", "com.microsoft.Gelu": ""} {
		b := onnxtest.New(29)
		y := b.OpN(1, op, nil, b.Input("x", tensor.Float32, 2))[0]
		b.Output("y", y)
		model, err := tenon.OpenBytes(b.Bytes(), tenon.Outputs(y))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", op, err, want)
		}
		if err == nil {
			model.Close()
		}
	}
}

func TestOpset28(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i8 := testkit.F32, tensor.Vector[int8]
	image := f32(1, 2, 2, 2).Of(0, 1, 2, 3, 4, 5, 6, 7)
	checkTransformerCases(t, []transformerCase{
		{"alpha", "SwiGLU", attrs{"alpha": 2.0}, tensors(f32(3).Of(0, 1, -50), f32(3).Of(5, 3, 1)), tensors(f32(3).Of(0, 2.6423912, 0)), ""},
		{"no broadcast", "SwiGLU", nil, tensors(f32(2).Of(0, 1), f32(1).Of(5)), nil, "want the same dims"},
		{"places first", "SpaceToDepth", attrs{"blocksize": 2}, tensors(image), tensors(f32(1, 8, 1, 1).Of(0, 4, 1, 5, 2, 6, 3, 7)), ""},
		{"channels first", "SpaceToDepth", attrs{"blocksize": 2, "mode": "CRD"}, tensors(image), tensors(image.Reshape(1, 8, 1, 1)), ""},
		{"keeps the sign", "BitShift", attrs{"direction": "RIGHT"}, tensors(i8(-7, -7, 7, -7), i8(1, 8, -1, -1)), tensors(i8(-4, -1, 0, -1)), ""},
		{"wraps", "BitShift", attrs{"direction": "LEFT"}, tensors(i8(-3, 65, 1, 1), i8(2, 1, 8, -1)), tensors(i8(-12, -126, 0, 0)), ""},
		{"of floats", "Mod", nil, tensors(f32(2).Of(-7.5, 7.5), f32(2).Of(2, -2)), tensors(f32(2).Of(0.5, -0.5)), ""},
	})
}

func TestSmallReadings(t *testing.T) {
	f32, words := testkit.F32, onnxtest.Attrs{"separators": []string{" "}, "pad_value": "#"}
	checkTransformerCases(t, []transformerCase{
		{"an axis listed twice", "Squeeze", nil, tensors(f32(2, 1).Of(1, 2), testkit.I64(2).Of(1, -1)), tensors(f32(2).Of(1, 2)), ""},
		{"no strings", "com.microsoft.Tokenizer", words, tensors(tensor.New(tensor.String, 2, 0)), tensors(tensor.New(tensor.String, 2, 0)), ""},
		{"some strings", "com.microsoft.Tokenizer", words, tensors(tensor.Of([]string{"a b"}, 1, 1)), tensors(tensor.Of([]string{"a", "b"}, 1, 1, 2)), ""},
	})
}

func TestPoolWindowsBeyondTheInput(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, huge := testkit.F32, []int{1 << 30, 1 << 30}
	image, whole := f32(1, 1, 2, 2).Of(1, 2, 3, 6), attrs{"kernel_shape": huge, "strides": huge, "ceil_mode": 1}
	checkTransformerCases(t, []transformerCase{
		{"global", "AveragePool", whole, tensors(image), tensors(f32(1, 1, 1, 1).Of(3)), ""},
		{"global", "MaxPool", whole, tensors(image), tensors(f32(1, 1, 1, 1).Of(6), testkit.I64(1, 1, 1, 1).Of(3)), ""},
		{"padding counts, and overhang does not", "AveragePool",
			attrs{"kernel_shape": huge, "strides": huge, "ceil_mode": 1, "count_include_pad": 1, "pads": []int{1, 0, 0, 0}},
			tensors(image), tensors(f32(1, 1, 1, 1).Of(2)), ""},
		{"no window fits", "MaxPool", attrs{"kernel_shape": []int{3, 1}}, tensors(image), tensors(f32(1, 1, 0, 2).Of()), ""},
		{"fewer than none fit", "MaxPool", attrs{"kernel_shape": []int{4, 1}}, tensors(image), nil, "the window spans 4"},
		{"too many taps in the padding", "MaxPool", attrs{"kernel_shape": huge, "auto_pad": "SAME_UPPER"}, tensors(image), nil, "taps within the padding"},
	})
}
