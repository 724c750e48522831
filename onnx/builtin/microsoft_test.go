package builtin_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// The hashes, the crops and the singular matrix have ONNX Runtime's answers.
func TestSmallMicrosoftOperators(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i32, inf := testkit.F32, testkit.I32, float32(math.Inf(1))
	const hash, crop, inverse, product = "com.microsoft.MurmurHash3", "com.microsoft.CropAndResize", "com.microsoft.Inverse", "com.microsoft.MatMulInteger16"
	images := f32(2, 1, 2, 3).Of(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	boxes := f32(2, 4).Of(0, 0, 1, 1, 0.5, 1.25, 0.5, 0.25)
	checkTransformerCases(t, []transformerCase{
		{"integers", hash, nil, tensors(i32(3).Of(0, 1, 3)), tensors(tensor.Vector[uint32](593689054, 4226891818, 847579505)), ""},
		{"a seed and a sign", hash, attrs{"seed": 42, "positive": 0}, tensors(i32(2).Of(0, 1)), tensors(i32(2).Of(933211791, -559580957)), ""},
		{"64 bits", hash, nil, tensors(testkit.I64(1).Of(4)), tensors(tensor.Vector[uint32](3491892518)), ""},
		{"floats", hash, nil, tensors(f32(1).Of(3)), tensors(tensor.Vector[uint32](6814352)), ""},
		{"strings", hash, nil, tensors(tensor.Vector("", "a", "foo", "hello", "日本語abc")),
			tensors(tensor.Vector[uint32](0, 1009084850, 4138058784, 613153351, 4132327116)), ""},
		{"bytes", hash, nil, tensors(tensor.Vector[uint8](1)), nil, "numbers of 32 or 64 bits"},

		{"blends, and extrapolates", crop, attrs{"extrapolation_value": -1.0}, tensors(images, boxes, i32(2).Of(1, 0), i32(2).Of(1, 3)),
			tensors(f32(2, 1, 1, 3).Of(7.5, 8.5, 9.5, -1, 3, 2)), ""},
		{"halves round up", crop, attrs{"mode": "nearest"}, tensors(images, boxes, i32(2).Of(1, 0), i32(2).Of(1, 3)),
			tensors(f32(2, 1, 1, 3).Of(9, 10, 11, 0, 5, 4)), ""},
		{"an image outside the batch", crop, nil, tensors(images, boxes, i32(2).Of(2, 0), i32(2).Of(1, 3)), nil, "want one of the batch of 2"},
		{"no samples", crop, nil, tensors(images, boxes, i32(2).Of(1, 0), i32(2).Of(0, 3)), nil, "want at least one"},

		{"a batch, one needing a pivot", inverse, nil, tensors(f32(2, 2, 2).Of(4, 7, 2, 6, 0, 2, 4, 0)),
			tensors(f32(2, 2, 2).Of(0.6, -0.7, -0.2, 0.4, 0, 0.25, 0.5, 0)), ""},
		{"singular", inverse, nil, tensors(f32(2, 2).Of(1, 2, 2, 4)), tensors(f32(2, 2).Of(-inf, inf, inf, -inf)), ""},
		{"not square", inverse, nil, tensors(f32(1, 2).Of(1, 2)), nil, "want square matrices"},

		{"sums wrap", product, nil, tensors(tensor.Of([]int16{32767, 32767, 32767}, 1, 3), tensor.Of([]int16{32767, 32767, 32767}, 3, 1)),
			tensors(i32(1, 1).Of(-1073938429)), ""},
		{"unsigned", product, nil, tensors(tensor.Of([]uint16{65535}, 1, 1), tensor.Of([]uint16{65535}, 1, 1)), tensors(tensor.Of([]uint32{4294836225}, 1, 1)), ""},
	})
}

func TestQuantizedEmbedLayerNorm(t *testing.T) {
	f32, i32 := testkit.F32, testkit.I32
	table, one, zero := tensor.Of([]uint8{10, 12, 14, 10}, 2, 2), f32().Of(1), tensor.Scalar[uint8](10)
	gain, bias := tensor.Vector[uint8](11, 12), tensor.Vector[uint8](20, 30)
	// The words are [0 6] and [12 0], and the positions [0 2] and [4 0].
	checkTransformerCases(t, []transformerCase{{"no segments", "com.microsoft.QEmbedLayerNormalization", nil,
		tensors(i32(1, 2).Of(1, 0), nil, table, table, nil, gain, bias, i32(1, 2).Of(1, 0), f32(1).Of(3), one, nil, one, f32().Of(0.5), zero, zero, nil, zero, zero),
		tensors(f32(1, 2, 2).Of(6, 8, 4, 12), i32(1).Of(1)), "",
	}})
}
