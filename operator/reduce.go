package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(ReduceSum{}, ReduceMean{}, ReduceProd{}, ReduceMax{}, ReduceMin{}, ReduceSumSquare{}, ReduceL2{}, ReduceLogSumExp{})

// Reduction holds the attributes of the operators that combine elements along
// the axes that their second input lists. With none listed, they combine all.
//
// Inputs: x, axes (optional). Output: y.
type Reduction struct {
	reducer
	KeepDims          bool `onnx:"keepdims,default=true"` // a reduced axis stays, with size 1
	NoopWithEmptyAxes bool `onnx:"noop_with_empty_axes"`  // with no axis listed, none is reduced
}

type reducer struct{}

// Signature implements [Operator].
func (reducer) Signature() Signature { return "x:T axes:int64?! -> y:T" }

// Operations implements [Coster].
func (reducer) Operations(in, _ []Info) float64 { return float64(in[0].Len()) }

// Axes returns the axes of x that are reduced, counted from the start and in
// order. It reports false if they are not known yet, or not valid.
func (r Reduction) Axes(x, axes Info) ([]int, bool) {
	listed, known := axes.Ints()
	if !x.Ranked() || axes.Present() && !known && !axes.Shape.Size().Is(0) {
		return nil, false
	}
	for i, axis := range listed {
		var err error
		listed[i], err = x.Axis(axis)
		if err != nil {
			return nil, false
		}
	}
	if len(listed) == 0 && !r.NoopWithEmptyAxes {
		listed = lists.Range(0, x.Rank())
	}
	slices.Sort(listed)
	return slices.Compact(listed), true
}

func (r Reduction) infer(in []Info) ([]Info, error) {
	x := in[0]
	if axes, ok := r.Axes(x, in[1]); ok {
		return []Info{reducedAlong(x, r.KeepDims, axes...)}, nil
	}
	if listed, known := in[1].Ints(); known {
		return nil, fmt.Errorf("the axes are %v, but %v has %d", listed, x, x.Rank())
	}
	if r.KeepDims {
		return []Info{UnknownDims(x.DType, x.Rank())}, nil
	}
	if count := in[1].Len(); count > 0 && count <= x.Rank() {
		return []Info{UnknownDims(x.DType, x.Rank()-count)}, nil
	}
	return []Info{Unranked(x.DType)}, nil
}

func reducedAlong(x Info, keepDims bool, axes ...int) Info {
	shape := make(tensor.Shape, 0, x.Rank())
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
		} else if keepDims {
			shape = append(shape, tensor.Fixed(1))
		}
	}
	return Tensor(x.DType, shape...)
}

// reduceValues follows a reduction of all elements to one.
func reduceValues(x, out Info, combine func(a, b tensor.Dim) tensor.Dim) []tensor.Dim {
	if len(x.Values) == 0 || out.Len() != 1 {
		return nil
	}
	result := x.Values[0]
	for _, v := range x.Values[1:] {
		result = combine(result, v)
	}
	return []tensor.Dim{unlessWrapped(result, out.DType)}
}

// ReduceSum adds the elements.
//
// Inputs: x, axes (optional). Output: y.
type ReduceSum Reduction

// Derivative implements [Differentiable].
func (ReduceSum) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (op ReduceSum) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceSum) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// InferValues implements [ValueInferrer].
func (ReduceSum) InferValues(in []Info, out Info) []tensor.Dim {
	return reduceValues(in[0], out, tensor.Dim.Add)
}

// ReduceMean averages the elements. Integers round towards zero.
//
// Inputs: x, axes (optional). Output: y.
type ReduceMean Reduction

// Derivative implements [Differentiable].
func (ReduceMean) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (op ReduceMean) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceMean) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// ReduceProd multiplies the elements.
//
// Inputs: x, axes (optional). Output: y.
type ReduceProd Reduction

// Derivative implements [Differentiable].
func (ReduceProd) Derivative([]Info) Derivative { return reads("x") }

// Infer implements [Operator].
func (op ReduceProd) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceProd) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// InferValues implements [ValueInferrer].
func (ReduceProd) InferValues(in []Info, out Info) []tensor.Dim {
	return reduceValues(in[0], out, tensor.Dim.Mul)
}

// ReduceMax gives the largest element, NaN if there is one, or the dtype's lowest value if there is no element.
//
// Inputs: x, axes (optional). Output: y.
type ReduceMax Reduction

// Derivative implements [Differentiable].
func (ReduceMax) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op ReduceMax) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceMax) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// InferValues implements [ValueInferrer].
func (ReduceMax) InferValues(in []Info, out Info) []tensor.Dim {
	return reduceValues(in[0], out, tensor.Dim.Max)
}

// ReduceMin gives the smallest element, NaN if there is one, or the dtype's highest value if there is no element.
//
// Inputs: x, axes (optional). Output: y.
type ReduceMin Reduction

// Derivative implements [Differentiable].
func (ReduceMin) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op ReduceMin) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceMin) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// InferValues implements [ValueInferrer].
func (ReduceMin) InferValues(in []Info, out Info) []tensor.Dim {
	return reduceValues(in[0], out, tensor.Dim.Min)
}

// ReduceSumSquare adds the squares of the elements.
//
// Inputs: x, axes (optional). Output: y.
type ReduceSumSquare Reduction

// Derivative implements [Differentiable].
func (ReduceSumSquare) Derivative([]Info) Derivative { return reads("x") }

// Infer implements [Operator].
func (op ReduceSumSquare) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceSumSquare) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// ReduceL2 gives the square root of [ReduceSumSquare].
//
// Inputs: x, axes (optional). Output: y.
type ReduceL2 Reduction

// Derivative implements [Differentiable].
func (ReduceL2) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op ReduceL2) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceL2) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

// ReduceLogSumExp gives the logarithm of the sum of the exponentials, without overflow.
//
// Inputs: x, axes (optional). Output: y.
type ReduceLogSumExp Reduction

// Derivative implements [Differentiable].
func (ReduceLogSumExp) Derivative([]Info) Derivative { return reads("x", "y") }

// Infer implements [Operator].
func (op ReduceLogSumExp) Infer(in []Info) ([]Info, error) { return Reduction(op).infer(in) }

// InputAxes implements [Separable].
func (op ReduceLogSumExp) InputAxes(in []Info, out OutputAxis) []int {
	return Reduction(op).inputAxes(in, out)
}

func (r Reduction) inputAxes(in []Info, out OutputAxis) []int {
	axes, known := r.Axes(in[0], in[1])
	return onlyIf(known, unreducedAxes(out, r.KeepDims, axes...))
}

// unreducedAxes finds the input's axis that became the output's, given the reduced ones in order.
func unreducedAxes(out OutputAxis, keepDims bool, reduced ...int) []int {
	axis := out.Axis
	for _, gone := range reduced {
		if !keepDims && gone <= axis {
			axis++
		}
	}
	return onlyIf(!slices.Contains(reduced, axis), []int{axis})
}
