package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(CumSum{})
var _ = inONNXSince(26, CumProd{})

// CumSum gives running sums along the axis that its second input names.
//
// Inputs: x, axis. Output: y.
type CumSum struct {
	Exclusive bool `onnx:"exclusive"` // each result leaves out its own element
	Reverse   bool `onnx:"reverse"`   // runs from the end
}

// Signature implements [Operator].
func (CumSum) Signature() Signature { return "x:T axis:int64! -> y:T" }

// Infer implements [Operator].
func (CumSum) Infer(in []Info) ([]Info, error) {
	if Differ(in[1].Shape.Size(), tensor.Fixed(1)) {
		return nil, fmt.Errorf("the axis is %v, want one element", in[1])
	}
	var err error
	if axis, known := in[1].Ints(); known {
		_, err = in[0].Axis(axis[0])
	}
	return in[:1], err
}

// InputAxes implements [Separable].
func (CumSum) InputAxes(in []Info, out OutputAxis) []int {
	axis, known := in[1].Ints()
	if !known || len(axis) != 1 {
		return nil
	}
	return out.Except(axis[0], in[0])
}

// CumProd is [CumSum] for products.
//
// Inputs: x, axis. Output: y.
type CumProd CumSum

// Signature implements [Operator].
func (CumProd) Signature() Signature { return CumSum{}.Signature() }

// Infer implements [Operator].
func (op CumProd) Infer(in []Info) ([]Info, error) { return CumSum(op).Infer(in) }

// InputAxes implements [Separable].
func (op CumProd) InputAxes(in []Info, out OutputAxis) []int { return CumSum(op).InputAxes(in, out) }
