package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(BitwiseAnd{}, BitwiseOr{}, BitwiseXor{}, BitwiseNot{}, BitShift{})
var _ = inONNXSince(26, BitCast{})

// BitwiseAnd gives a & b.
//
// Inputs: a, b. Output: y.
type BitwiseAnd struct {
	binary
	commutative
}

// BitwiseOr gives a | b.
//
// Inputs: a, b. Output: y.
type BitwiseOr struct {
	binary
	commutative
}

// BitwiseXor gives a ^ b.
//
// Inputs: a, b. Output: y.
type BitwiseXor struct {
	binary
	commutative
}

// BitwiseNot flips every bit.
//
// Input: x. Output: y.
type BitwiseNot struct{ unary }

// BitShift gives a << b, of integers. A shift to the right keeps the sign, and one by less than 0 or by the width or more shifts all bits out.
//
// Inputs: a, b. Output: y.
type BitShift struct {
	binary
	Right bool `onnx:"direction,required,oneof=LEFT|RIGHT"` // gives a >> b
}

// BitCast reads the bits of each element as another dtype of the same width.
//
// Input: x. Output: y.
type BitCast struct {
	pointwise
	To tensor.DType `onnx:"to,required"`
}

// Signature implements [Operator].
func (BitCast) Signature() Signature { return "x:T -> y:U; fixed T U" }

// Infer implements [Operator].
func (op BitCast) Infer(in []Info) ([]Info, error) {
	if from := in[0].DType; from.Bits() != op.To.Bits() || from.Bits() == 0 {
		return nil, fmt.Errorf("got %v to read as %v, want numbers of one width", from, op.To)
	}
	return []Info{in[0].As(op.To)}, nil
}
