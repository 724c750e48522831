package builtin_test

import (
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestOlderAndFusedImageOperators(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32 := testkit.F32
	pair, one := f32(1, 1, 1, 2).Of(-4, 8), f32(1, 1, 1, 1).Of(1)
	for _, c := range []struct {
		name, op string
		opset    int
		attrs    attrs
		in       []*tensor.Tensor
		want     *tensor.Tensor
	}{
		{"scales by name", "Upsample", 1, attrs{"height_scale": 1.0, "width_scale": 2.0, "mode": "bilinear"}, tensors(pair), f32(1, 1, 1, 4).Of(-4, 2, 8, 8)},
		{"scales as an attribute", "Upsample", 7, attrs{"scales": []float32{1, 1, 1, 1.5}}, tensors(pair), f32(1, 1, 1, 3).Of(-4, -4, 8)},
		{"no roi yet", "Resize", 10, nil, tensors(f32(4).Of(1, 2, 3, 4), f32(1).Of(0.6)), f32(2).Of(1, 3)},
		{"integers are rounded and saturate", "Resize", 13, attrs{"mode": "cubic", "coordinate_transformation_mode": "asymmetric"},
			tensors(testkit.U8(2).Of(0, 255), f32(0).Of(), f32(1).Of(2)), testkit.U8(4).Of(0, 128, 255, 255)},
		{"p as a float", "LpPool", 1, attrs{"kernel_shape": []int{1, 2}, "p": 1.0}, tensors(pair), f32(1, 1, 1, 1).Of(12)},
		{"statistics for each pixel", "BatchNormalization", 7, attrs{"spatial": 0, "epsilon": 0.0},
			tensors(pair, f32(1, 1, 2).Of(1, 2), f32(1, 1, 2).Of(0, 1), f32(1, 1, 2).Of(0, 2), f32(1, 1, 2).Of(4, 9)), f32(1, 1, 1, 2).Of(-2, 5)},
		{"a shape with the batch and channels", "ConvTranspose", 11, attrs{"output_shape": []int{1, 1, 1, 3}, "strides": []int{1, 2}},
			tensors(pair, one), f32(1, 1, 1, 3).Of(-4, 0, 8)},
		{"Relu after a sum", "com.microsoft.FusedConv", 13, attrs{"activation": "Relu"}, tensors(pair, one, f32(1).Of(1), pair), f32(1, 1, 1, 2).Of(0, 17)},
		{"Clip", "com.microsoft.FusedConv", 13, attrs{"activation": "Clip", "activation_params": []float32{-1, 6}}, tensors(pair, one), f32(1, 1, 1, 2).Of(-1, 6)},
	} {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			b := onnxtest.New(c.opset)
			var dims []any
			for _, d := range c.in[0].Dims() {
				dims = append(dims, d)
			}
			names := []string{b.Input("x", c.in[0].DType(), dims...)}
			for _, constant := range c.in[1:] {
				names = append(names, b.Constant(constant))
			}
			b.Output("y", b.Op(c.op, c.attrs, names...))
			testkit.Expect(t, b.Bytes(), tenon.Values{"x": c.in[0]}, tenon.Values{"y": c.want})
		})
	}
}

func TestUnpoolingAnOddImagePutsMaximaBackInTheirPlaces(t *testing.T) {
	b, window := onnxtest.New(21), onnxtest.Attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 2}}
	pooled := b.OpN(2, "MaxPool", window, b.Input("x", tensor.Float32, 1, 1, 3, 3))
	b.Output("y", b.Op("MaxUnpool", window, pooled[0], pooled[1], b.Constant(tensor.Vector[int64](1, 1, 3, 3))))
	image := testkit.F32(1, 1, 3, 3)
	testkit.Expect(t, b.Bytes(), tenon.Values{"x": image.Of(1, 2, 0, 7, 4, 0, 0, 0, 0)}, tenon.Values{"y": image.Of(0, 0, 0, 7, 0, 0, 0, 0, 0)})
}
