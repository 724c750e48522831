// Package quant declares the operators on quantised numbers. A code q stands
// for the number (q - zero) * scale, and an absent zero is 0.
//
// ONNX's other quantised operators, such as QLinearConv, are imported as
// formulas of these, which a backend may fuse again.
package quant

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Granularity says which elements share a scale and a zero. If the scale has
// one element, all do. Otherwise it is a vector along Axis; or, with a
// BlockSize, it has the data's dims, except that it counts blocks along Axis.
type Granularity struct {
	Axis      int `onnx:"axis,default=1"`
	BlockSize int `onnx:"block_size"`
}

func (g Granularity) check(x, scale, zero operator.Info) error {
	if g.BlockSize < 0 {
		return fmt.Errorf("block_size is %d, want 0 or more", g.BlockSize)
	}
	if !x.Ranked() || !scale.Ranked() {
		return nil
	}
	if zero.Ranked() && !(mayBeSingle(scale) && mayBeSingle(zero)) && !operator.MayEqual(scale.Shape, zero.Shape) {
		return fmt.Errorf("the zero point is %v, want the dims of the scale %v", zero, scale)
	}
	if mayBeSingle(scale) {
		return nil
	}
	axis, err := x.Axis(g.Axis)
	if err != nil {
		return err
	}
	want := tensor.Shape{x.Shape[axis]}
	if g.BlockSize > 0 {
		want = slices.Clone(x.Shape)
		want[axis] = want[axis].Sub(tensor.Fixed(1)).Div(tensor.Fixed(g.BlockSize)).Add(tensor.Fixed(1))
	}
	if !operator.MayEqual(scale.Shape, want) {
		return fmt.Errorf("the scale is %v, want one element or %v for axis %d of %v", scale, want, g.Axis, x)
	}
	return nil
}

func mayBeSingle(v operator.Info) bool { return !operator.Differ(v.Shape.Size(), tensor.Fixed(1)) }

func checkCodes(codes tensor.DType, zero operator.Info) error {
	if !codes.IsInteger() && !codes.IsFloat() || codes.Size() > 4 {
		return fmt.Errorf("the codes are %v, want numbers of at most 32 bits", codes)
	}
	if zero.Present() && zero.DType != codes {
		return fmt.Errorf("the zero point is %v, want %v like the codes", zero, codes)
	}
	return nil
}

// QuantizeLinear gives the code nearest to x/scale + zero. For integer codes the quotient is rounded to even first.
//
// Inputs: x, scale, zero (optional). Output: y.
type QuantizeLinear struct {
	Granularity
	To tensor.DType // of the codes
	// Precision, if it is a 16-bit float, is what the quotient is rounded to before anything else.
	Precision tensor.DType
	// NoSaturate makes a number beyond the range of 8-bit float codes infinite or NaN.
	NoSaturate bool
}

// Signature implements [operator.Operator].
func (QuantizeLinear) Signature() operator.Signature {
	return "x:T scale:T zero:Q? -> y:Q; fixed Q; any rank"
}

// Infer implements [operator.Operator].
func (op QuantizeLinear) Infer(in []operator.Info) ([]operator.Info, error) {
	if err := checkCodes(op.To, in[2]); err != nil {
		return nil, err
	}
	return []operator.Info{in[0].As(op.To)}, op.check(in[0], in[1], in[2])
}

// InputAxes implements [operator.Separable].
func (op QuantizeLinear) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return op.inputAxes(in[0], in[1], out)
}

// DequantizeLinear gives (x - zero) * scale.
//
// Inputs: x, scale, zero (optional). Output: y.
type DequantizeLinear struct{ Granularity }

// Signature implements [operator.Operator].
func (DequantizeLinear) Signature() operator.Signature {
	return "x:Q scale:T zero:Q? -> y:T; fixed Q; any rank"
}

// FoldsLate implements [operator.LateFolder].
func (DequantizeLinear) FoldsLate() {}

// Infer implements [operator.Operator].
func (op DequantizeLinear) Infer(in []operator.Info) ([]operator.Info, error) {
	if err := checkCodes(in[0].DType, in[2]); err != nil {
		return nil, err
	}
	return []operator.Info{in[0].As(in[1].DType)}, op.check(in[0], in[1], in[2])
}

// InputAxes implements [operator.Separable].
func (op DequantizeLinear) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return op.inputAxes(in[0], in[1], out)
}

// DynamicQuantizeLinear quantises x with the one scale and zero whose codes
// just span its elements and 0. If those are all 0, the scale is 1.
//
// Input: x. Outputs: y, scale, zero.
type DynamicQuantizeLinear struct{}

// Signature implements [operator.Operator].
func (DynamicQuantizeLinear) Signature() operator.Signature {
	return "x:float32 -> y:uint8 scale:float32 zero:uint8; any rank"
}

// Infer implements [operator.Operator].
func (DynamicQuantizeLinear) Infer(in []operator.Info) ([]operator.Info, error) {
	return []operator.Info{in[0].As(tensor.Uint8), operator.Tensor(tensor.Float32), operator.Tensor(tensor.Uint8)}, nil
}

// inputAxes keeps an axis apart if the scale is the same all along it.
func (g Granularity) inputAxes(x, scale operator.Info, out operator.OutputAxis) []int {
	switch {
	case scale.Ranked() && scale.Shape.Size().Is(1):
		return out.Along(x)
	case g.BlockSize == 0:
		return out.Except(g.Axis, x)
	}
	return nil
}
