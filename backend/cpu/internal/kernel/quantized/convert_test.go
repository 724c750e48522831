package quantized_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

func as(dtype tensor.DType, t *tensor.Tensor) *tensor.Tensor {
	cast, _ := tensor.Cast(t, dtype) // numbers always convert
	return cast
}

func TestConversions(t *testing.T) {
	inf := float32(math.Inf(1))
	rows, columns := quant.Granularity{Axis: 0}, quant.Granularity{Axis: -1}
	testkit.Run(t, []testkit.Case{
		{Name: "ties go to even before the zero is added", Op: quant.QuantizeLinear{To: tensor.Uint8},
			In:   testkit.Values(testkit.F32(8).Of(1, 3, 5, -1, -3, 1000, -inf, inf), testkit.F32().Of(2), testkit.U8().Of(1)),
			Want: testkit.Values(testkit.U8(8).Of(1, 3, 3, 1, 0, 255, 0, 255))},
		{Name: "a scale for each column", Op: quant.QuantizeLinear{Granularity: columns, To: tensor.Int8},
			In: testkit.Values(testkit.F32(2, 2).Of(4, 4, -900, 8), testkit.F32(2).Of(1, 4), testkit.I8(2).Of(-1, 1)), Want: testkit.Values(testkit.I8(2, 2).Of(3, 2, -128, 3))},
		{Name: "the last block is short", Op: quant.QuantizeLinear{Granularity: quant.Granularity{Axis: 1, BlockSize: 2}, To: tensor.Int4},
			In:   testkit.Values(testkit.F32(2, 3).Of(1, 9, 9, -40, 4, 8), testkit.F32(2, 2).Of(1, 3, 2, 4)),
			Want: testkit.Values(as(tensor.Int4, testkit.I8(2, 3).Of(1, 7, 3, -8, 2, 2)))},
		{Name: "16-bit codes saturate", Op: quant.QuantizeLinear{To: tensor.Uint16},
			In: testkit.Values(testkit.F32(3).Of(-1, 300, 1e9), testkit.F32().Of(0.5)), Want: testkit.Values(tensor.Vector[uint16](0, 600, 65535))},
		{Name: "a half-precision quotient is rounded twice", Op: quant.QuantizeLinear{To: tensor.Uint8, Precision: tensor.Float16},
			In: testkit.Values(testkit.F32(1).Of(100.51), testkit.F32().Of(1)), Want: testkit.Values(testkit.U8(1).Of(100))},
		{Name: "float codes keep their fraction", Op: quant.QuantizeLinear{To: tensor.Float8E4M3FN},
			In: testkit.Values(testkit.F32(2).Of(1, 1e6), testkit.F32().Of(2)), Want: testkit.Values(as(tensor.Float8E4M3FN, testkit.F32(2).Of(0.5, 448)))},
		{Name: "too few scales", Op: quant.QuantizeLinear{Granularity: rows, To: tensor.Uint8},
			In: testkit.Values(testkit.F32(3).Of(1, 2, 3), testkit.F32(2).Of(1, 1)), Err: "want one element or [3]"},
		{Name: "a zero of another dtype", Op: quant.QuantizeLinear{To: tensor.Uint8},
			In: testkit.Values(testkit.F32(1).Of(1), testkit.F32().Of(1), testkit.I8().Of(0)), Err: "want uint8 like the codes"},

		{Name: "a scale for each row", Op: quant.DequantizeLinear{Granularity: rows},
			In: testkit.Values(testkit.I8(2, 2).Of(-128, 127, 1, 2), testkit.F32(2).Of(1, 0.5), testkit.I8(2).Of(127, 0)), Want: testkit.Values(testkit.F32(2, 2).Of(-255, 0, 0.5, 1))},
		{Name: "blocks of rows", Op: quant.DequantizeLinear{Granularity: quant.Granularity{BlockSize: 2}},
			In:   testkit.Values(as(tensor.Uint2, testkit.U8(3, 2).Of(0, 1, 2, 3, 1, 2)), testkit.F32(2, 2).Of(1, 2, 3, 4), as(tensor.Uint2, testkit.U8(2, 2).Of(1, 0, 0, 3))),
			Want: testkit.Values(testkit.F32(3, 2).Of(-1, 2, 1, 6, 3, -4))},
		{Name: "a bias", Op: quant.DequantizeLinear{}, In: testkit.Values(testkit.I32(1).Of(-70000), testkit.F32().Of(0.5)), Want: testkit.Values(testkit.F32(1).Of(-35000))},
		{Name: "too few zeros", Op: quant.DequantizeLinear{Granularity: rows},
			In: testkit.Values(testkit.U8(2).Of(1, 2), testkit.F32(2).Of(1, 1), testkit.U8().Of(0)), Err: "want the dims of the scale"},

		{Name: "a dynamic range holds 0", Op: quant.DynamicQuantizeLinear{},
			In: testkit.Values(testkit.F32(2).Of(-510, -2)), Want: testkit.Values(testkit.U8(2).Of(0, 254), testkit.F32().Of(2), testkit.U8().Of(255))},
		{Name: "a dynamic range of nothing", Op: quant.DynamicQuantizeLinear{},
			In: testkit.Values(testkit.F32(2).Of(0, 0)), Want: testkit.Values(testkit.U8(2).Of(0, 0), testkit.F32().Of(1), testkit.U8().Of(0))},
		{Name: "an empty dynamic range", Op: quant.DynamicQuantizeLinear{},
			In: testkit.Values(testkit.F32(0).Of()), Want: testkit.Values(testkit.U8(0).Of(), testkit.F32().Of(1), testkit.U8().Of(0))},
	})
}

func TestProducts(t *testing.T) {
	nibbles := testkit.U8(1, 1, 8).Of(0x10, 0xf8, 0, 0, 0, 0, 0, 0)
	testkit.Run(t, []testkit.Case{
		{Name: "pairs of products pass int16", Op: quant.MatMulInteger{},
			In: testkit.Values(testkit.U8(1, 2).Of(255, 255), testkit.I8(2, 2).Of(127, -128, 127, -128)), Want: testkit.Values(testkit.I32(1, 2).Of(64770, -65280))},
		{Name: "a zero for each row and each column", Op: quant.MatMulInteger{},
			In: testkit.Values(testkit.I8(2, 1).Of(3, 5), testkit.U8(1, 2).Of(10, 20), testkit.I8(2, 1).Of(1, -1), testkit.U8(2).Of(0, 255)), Want: testkit.Values(testkit.I32(2, 2).Of(20, -470, 60, -1410))},
		{Name: "nothing to add up", Op: quant.MatMulInteger{}, In: testkit.Values(testkit.U8(1, 0).Of(), testkit.U8(0, 1).Of()), Want: testkit.Values(testkit.I32(1, 1).Of(0))},
		{Name: "wide operands", Op: quant.MatMulInteger{}, In: testkit.Values(testkit.I32(1, 1).Of(1), testkit.U8(1, 1).Of(1)), Err: "want uint8 or int8"},
		{Name: "padding stands for 0", Op: quant.ConvInteger{Window: operator.Window{Pads: []int{1, 1}}},
			In: testkit.Values(testkit.U8(1, 1, 2).Of(11, 12), testkit.U8(1, 1, 2).Of(4, 5), testkit.U8().Of(10), testkit.U8().Of(1)), Want: testkit.Values(testkit.I32(1, 1, 3).Of(4, 11, 6))},
		{Name: "the low nibble comes first", Op: quant.MatMulNBits{K: 4, N: 1, Bits: 4, BlockSize: 16},
			In: testkit.Values(testkit.F32(1, 4).Of(1, 10, 100, 1000), nibbles, testkit.F32(1).Of(2)), Want: testkit.Values(testkit.F32(1, 1).Of(13844))},
		{Name: "a fractional zero", Op: quant.MatMulNBits{K: 2, N: 1, Bits: 4, BlockSize: 16},
			In: testkit.Values(testkit.F32(2).Of(1, 10), nibbles, testkit.F32(1).Of(2), testkit.F32(1).Of(0.5), nil, testkit.F32(1).Of(1)), Want: testkit.Values(testkit.F32(1).Of(10))},
		{Name: "too few codes", Op: quant.MatMulNBits{K: 2, N: 2, Bits: 4, BlockSize: 16},
			In: testkit.Values(testkit.F32(2).Of(1, 10), nibbles, testkit.F32(2).Of(2, 2)), Err: `"codes" is uint8[1 1 8], want 16 elements`},
	})
}
