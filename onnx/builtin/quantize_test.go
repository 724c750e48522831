package builtin_test

import (
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestQuantizedImports(t *testing.T) {
	u8, i8, f32, want := testkit.U8, testkit.I8, testkit.F32, testkit.Values
	half, one, two, zero, ten := f32().Of(0.5), f32().Of(1), f32().Of(2), u8().Of(0), u8().Of(10)
	narrow := func(dtype tensor.DType, t *tensor.Tensor) *tensor.Tensor {
		cast, _ := tensor.Cast(t, dtype) // numbers always convert
		return cast
	}
	runNodeCases(t, "", []nodeCase{
		{name: "integers are divided exactly", op: "QuantizeLinear", attrs: onnxtest.Attrs{"output_dtype": tensor.Int16},
			in: tensorList(testkit.I32(1).Of(1<<26+1<<15+1), testkit.I32().Of(1<<16)), want: want(tensor.Vector[int16](1025))},
		{name: "a stated dtype that the zero lacks", op: "QuantizeLinear", attrs: onnxtest.Attrs{"output_dtype": tensor.Int8},
			in: tensorList(f32(1).Of(1), one, zero), err: "want int8 like the codes"},
		{name: "a scale that is a power of two", op: "DequantizeLinear", attrs: onnxtest.Attrs{"output_dtype": tensor.Float32},
			in: tensorList(i8(1).Of(-3), narrow(tensor.Float8E8M0, two)), want: want(f32(1).Of(-6))},
		{name: "a vector of zeros is for rows", op: "MatMulInteger",
			in: tensorList(u8(2, 2).Of(5, 6, 7, 8), i8(2, 1).Of(1, 10), u8(2).Of(1, 2)), want: want(testkit.I32(2, 1).Of(54, 65))},
		{name: "each row has its own coding", op: "QLinearMatMul",
			in:   tensorList(u8(2, 1).Of(12, 13), f32(2).Of(1, 2), u8(2).Of(10, 11), i8(1, 1).Of(5), one, i8().Of(0), f32(2).Of(2, 1), u8(2).Of(1, 250)),
			want: want(u8(2, 1).Of(6, 255))},
		{name: "the bias counts in sums", op: "QLinearConv",
			in:   tensorList(i8(1, 1, 2).Of(-3, 9), half, i8().Of(1), i8(2, 1, 1).Of(2, -4), f32(2).Of(1, 2), i8(2).Of(0, 0), two, i8().Of(-5), testkit.I32(2).Of(4, 8)),
			want: want(i8(1, 2, 2).Of(-6, 0, 7, -17))},
	})
	runNodeCases(t, "com.microsoft.", []nodeCase{
		{name: "broadcasts", op: "QLinearAdd", in: tensorList(u8(2).Of(10, 250), two, ten, u8(1).Of(6), half, zero, one, ten), want: want(u8(2).Of(13, 255))},
		{name: "signed", op: "QLinearMul", in: tensorList(i8(2).Of(-4, 6), half, nil, i8(2).Of(3, 3), two, nil, one), want: want(i8(2).Of(-12, 18))},
		{name: "ends", op: "QLinearSigmoid", in: tensorList(u8(3).Of(0, 10, 255), two, ten, f32().Of(0.01), zero), want: want(u8(3).Of(0, 50, 100))},
		{name: "slope", op: "QLinearLeakyRelu", attrs: onnxtest.Attrs{"alpha": 0.25},
			in: tensorList(u8(2).Of(2, 14), one, ten, one, ten), want: want(u8(2).Of(8, 14))},
		{name: "before opset 13 a row is all later axes", op: "QLinearSoftmax", attrs: onnxtest.Attrs{"axis": 1, "opset": 11},
			in: tensorList(u8(1, 2, 2).Of(7, 7, 7, 7), one, zero, f32().Of(0.01), zero), want: want(u8(1, 2, 2).Of(25, 25, 25, 25))},
		{name: "recodes", op: "QLinearWhere",
			in: tensorList(testkit.Bool(2).Of(true, false), u8(1).Of(13), two, ten, u8(1).Of(8), half, zero, one, zero), want: want(u8(2).Of(6, 4))},
		{name: "recodes", op: "QLinearConcat", attrs: onnxtest.Attrs{"axis": 0},
			in: tensorList(f32(1).Of(1), ten, u8(1).Of(3), two, zero, u8(1).Of(7), one, ten), want: want(u8(2).Of(16, 7))},
		{name: "channels last", op: "QLinearAveragePool", attrs: onnxtest.Attrs{"kernel_shape": []int{2}, "channels_last": 1},
			in: tensorList(u8(1, 3, 2).Of(0, 10, 2, 20, 8, 40), one, zero, one, zero), want: want(u8(1, 2, 2).Of(1, 15, 5, 30))},
		{name: "channels first", op: "QLinearGlobalAveragePool",
			in: tensorList(u8(1, 2, 2).Of(10, 14, 20, 40), one, ten, two, zero), want: want(u8(1, 2, 1).Of(1, 10))},
		{name: "alpha scales the bias too", op: "QGemm", attrs: onnxtest.Attrs{"alpha": 0.5, "transB": 1},
			in: tensorList(u8(1, 2).Of(11, 12), two, ten, i8(1, 2).Of(3, 4), f32().Of(3), i8().Of(1), testkit.I32(1).Of(2)), want: want(f32(1, 1).Of(30))},
		{name: "a scale for each column", op: "MatMulIntegerToFloat",
			in: tensorList(u8(1, 1).Of(13), i8(1, 2).Of(1, -2), half, f32(2).Of(2, 4), ten, nil, f32(2).Of(1, 1)), want: want(f32(1, 2).Of(4, -11))},
		{name: "rounds the input", op: "DynamicQuantizeMatMul", in: tensorList(f32(1, 2).Of(255, 1.25), i8(2, 1).Of(1, 100), two), want: want(f32(1, 1).Of(710))},
		{name: "one key gives its value", op: "QAttention", attrs: onnxtest.Attrs{"num_heads": 1},
			in: tensorList(u8(1, 1, 1).Of(14), i8(1, 3).Of(1, 2, 3), f32(3).Of(0, 0, 1), half, two, nil, ten), want: want(f32(1, 1, 1).Of(13))},
		{name: "rows choose their block", op: "MatMulNBits", attrs: onnxtest.Attrs{"K": 17, "N": 1, "block_size": 16},
			in: tensorList(f32(1, 17).Of(append([]float32{1, 10}, make([]float32, 15)...)...), u8(1, 2, 8).Of(append([]uint8{0x53}, make([]uint8, 15)...)...),
				f32(2).Of(1, 2), u8(1).Of(0x21), testkit.I32(17).Of(append([]int32{1}, make([]int32, 16)...)...)),
			want: want(f32(1, 1).Of(42))},
	})
}

func TestGatherBlockQuantized(t *testing.T) {
	for name, c := range map[string]struct{ zeros, want *tensor.Tensor }{
		"packed codes centre on 8":        {nil, testkit.F32(1, 2).Of(-2, 14)},
		"each row of zeros starts a byte": {testkit.U8(2, 1).Of(1, 5), testkit.F32(1, 2).Of(4, 20)},
	} {
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New(21)
			in := []string{b.Constant(testkit.U8(2, 1).Of(0, 0xf7)), b.Input("x", tensor.Int64, "rows"), b.Constant(testkit.F32(2, 1).Of(1, 2))}
			if c.zeros != nil {
				in = append(in, b.Constant(c.zeros))
			}
			b.Output("y", b.Op("com.microsoft.GatherBlockQuantized", onnxtest.Attrs{"block_size": 16}, in...))
			testkit.Expect(t, b.Bytes(), tenon.Values{"x": testkit.I64(1).Of(-1)}, tenon.Values{"y": c.want})
		})
	}
}

func TestGatherBlockQuantizedOfFloatCodes(t *testing.T) {
	codes, err := tensor.Cast(testkit.F32(2, 2).Of(1, 2, 3, 4), tensor.Float8E4M3FN)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ scales, want *tensor.Tensor }{
		"a block of size 0 is a whole row": {testkit.F32(2, 1).Of(1, 10), testkit.F32(2, 2).Of(30, 40, 1, 2)},
		"one scale serves every row":       {testkit.F32(1, 1).Of(10), testkit.F32(2, 2).Of(30, 40, 10, 20)},
	} {
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New(21)
			b.Output("y", b.Op("com.microsoft.GatherBlockQuantized", onnxtest.Attrs{"block_size": 0},
				b.Constant(codes), b.Input("x", tensor.Int64, "rows"), b.Constant(c.scales)))
			testkit.Expect(t, b.Bytes(), tenon.Values{"x": testkit.I64(2).Of(1, 0)}, tenon.Values{"y": c.want})
		})
	}
}
