package quant

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func checkBytes(codes, zero operator.Info) error {
	if codes.DType != tensor.Uint8 && codes.DType != tensor.Int8 {
		return fmt.Errorf("an operand is %v, want uint8 or int8", codes)
	}
	return checkCodes(codes.DType, zero)
}

// MatMulInteger is the exact [operator.MatMul] of a - a_zero and b - b_zero,
// which are 8-bit. Each zero broadcasts to its operand.
//
// Inputs: a, b, a_zero (optional), b_zero (optional). Output: y.
type MatMulInteger struct{}

// Signature implements [operator.Operator].
func (MatMulInteger) Signature() operator.Signature {
	return "a:A b:B a_zero:A? b_zero:B? -> y:int32; fixed A B"
}

// Infer implements [operator.Operator].
func (MatMulInteger) Infer(in []operator.Info) ([]operator.Info, error) {
	for i, codes := range in[:2] {
		zero := in[2+i]
		if err := checkBytes(codes, zero); err != nil {
			return nil, err
		}
		if shape, err := operator.Broadcast(codes.Shape, zero.Shape); err != nil || !operator.MayEqual(shape, codes.Shape) {
			return nil, fmt.Errorf("the zero point is %v, want one that broadcasts to %v", zero, codes)
		}
	}
	return operator.MatMul{}.Infer([]operator.Info{in[0].As(tensor.Int32), in[1].As(tensor.Int32)})
}

// InputAxes implements [operator.Separable], for the rows of a product with one matrix.
func (MatMulInteger) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	if zero := in[2]; in[1].Rank() != 2 || zero.Present() && zero.Len() != 1 {
		return nil
	}
	return out.Except(-1, in[0])
}

// Operations implements [operator.Coster].
func (MatMulInteger) Operations(in, out []operator.Info) float64 {
	return operator.MatMul{}.Operations(in, out)
}

// ConvInteger is the exact [operator.Conv] of x - x_zero and w - w_zero, which
// are 8-bit. Each zero has one element, or for w one for each output channel.
//
// Inputs: x, w, x_zero (optional), w_zero (optional). Output: y.
type ConvInteger struct {
	operator.Window
	Group int `onnx:"group"` // 0 means 1
}

// Signature implements [operator.Operator].
func (ConvInteger) Signature() operator.Signature {
	return "x:X w:W x_zero:X? w_zero:W? -> y:int32; fixed X W; any rank"
}

// Infer implements [operator.Operator].
func (op ConvInteger) Infer(in []operator.Info) ([]operator.Info, error) {
	x, w, xZero, wZero := in[0], in[1], in[2], in[3]
	if err := cmp.Or(checkBytes(x, xZero), checkBytes(w, wZero)); err != nil {
		return nil, err
	}
	if !mayBeSingle(xZero) {
		return nil, fmt.Errorf("the input's zero point is %v, want one element", xZero)
	}
	if !mayBeSingle(wZero) && w.Rank() > 0 && !operator.MayEqual(wZero.Shape, w.Shape[:1]) {
		return nil, fmt.Errorf("the weight's zero point is %v, want one element or %v", wZero, w.Shape[:1])
	}
	return operator.Infer(operator.Conv{Window: op.Window, Group: op.Group}, []operator.Info{x.As(tensor.Int32), w.As(tensor.Int32)})
}

// InputAxes implements [operator.Separable].
func (ConvInteger) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Batch(in[0])
}

// Operations implements [operator.Coster].
func (ConvInteger) Operations(in, out []operator.Info) float64 {
	return operator.Conv{}.Operations(in, out)
}
