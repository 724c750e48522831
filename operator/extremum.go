package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(ArgMax{}, ArgMin{})

// ArgMax gives the index of the first largest element along Axis. NaN beats every number.
//
// Input: x. Output: index.
type ArgMax struct {
	Axis     int  `onnx:"axis"`
	KeepDims bool `onnx:"keepdims,default=true"`
	Last     bool `onnx:"select_last_index"` // the last of equal elements wins
}

// Signature implements [Operator].
func (ArgMax) Signature() Signature { return "x:T -> index:int64" }

// Infer implements [Operator].
func (op ArgMax) Infer(in []Info) ([]Info, error) {
	axis, err := in[0].Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	out := reducedAlong(in[0], op.KeepDims, axis).As(tensor.Int64)
	if in[0].Shape[axis].Is(0) && out.Len() > 0 {
		return nil, fmt.Errorf("axis %d of %v is empty, want an element to choose", op.Axis, in[0])
	}
	return []Info{out}, nil
}

// InputAxes implements [Separable].
func (op ArgMax) InputAxes(in []Info, out OutputAxis) []int {
	axis, _ := in[0].Axis(op.Axis)
	return unreducedAxes(out, op.KeepDims, axis)
}

// ArgMin is [ArgMax] for the smallest element.
//
// Input: x. Output: index.
type ArgMin ArgMax

// Signature implements [Operator].
func (ArgMin) Signature() Signature { return ArgMax{}.Signature() }

// Infer implements [Operator].
func (op ArgMin) Infer(in []Info) ([]Info, error) { return ArgMax(op).Infer(in) }

// InputAxes implements [Separable].
func (op ArgMin) InputAxes(in []Info, out OutputAxis) []int { return ArgMax(op).InputAxes(in, out) }

// TopK gives the k largest elements along Axis, largest first, and their
// indices. Equal elements keep their order, and NaN counts as the largest.
//
// Inputs: x, k. Outputs: values, indices.
type TopK struct {
	Axis     int  `onnx:"axis,default=-1"`
	Smallest bool // gives the k smallest, smallest first
}

// Signature implements [Operator].
func (TopK) Signature() Signature { return "x:T k:int64! -> values:T indices:int64" }

// Infer implements [Operator].
func (op TopK) Infer(in []Info) ([]Info, error) {
	axis, err := in[0].Axis(op.Axis)
	if err != nil {
		return nil, err
	}
	if Differ(in[1].Shape.Size(), tensor.Fixed(1)) {
		return nil, fmt.Errorf("k is %v, want one element", in[1])
	}
	k := tensor.Unknown()
	if in[1].Values != nil {
		k = in[1].Values[0]
	}
	size := in[0].Shape[axis]
	if provenAtMost(tensor.Fixed(0), k).Is(0) || provenAtMost(k, size).Is(0) {
		return nil, fmt.Errorf("k is %v, want 0 to %v, the size of axis %d of %v", k, size, op.Axis, in[0])
	}
	values := Tensor(in[0].DType, slices.Clone(in[0].Shape)...)
	values.Shape[axis] = k
	return []Info{values, values.As(tensor.Int64)}, nil
}

// InputAxes implements [Separable].
func (op TopK) InputAxes(in []Info, out OutputAxis) []int { return out.Except(op.Axis, in[0]) }
