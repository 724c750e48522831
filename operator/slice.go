package operator

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(Slice{})

// Slice takes every step-th element from start up to end along each of the
// given axes. Bounds may count from the end, and are clamped to the axis.
//
// Inputs: x, starts, ends, axes (optional), steps (optional). Output: y.
type Slice struct{}

// The positions of the inputs of [Slice].
const (
	SliceInput = iota
	SliceStarts
	SliceEnds
	SliceAxes
	SliceSteps
)

// Signature implements [Operator].
func (Slice) Signature() Signature {
	return "x:T starts:int64! ends:int64! axes:int64?! steps:int64?! -> y:T"
}

// Derivative implements [Differentiable].
func (Slice) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (Slice) Infer(in []Info) ([]Info, error) {
	x, starts, ends, steps := in[0], elementsOf(in[SliceStarts]), elementsOf(in[SliceEnds]), elementsOf(in[SliceSteps])
	if !in[SliceSteps].Present() {
		steps = slices.Repeat(tensor.Shape{tensor.Fixed(1)}, len(starts))
	}
	if starts == nil || ends == nil || steps == nil {
		return []Info{UnknownDims(x.DType, x.Rank())}, nil
	}
	axes, err := axesOrFirst(in[SliceAxes], len(starts), x.Rank())
	if axes == nil || err != nil {
		return []Info{UnknownDims(x.DType, x.Rank())}, err
	}
	if len(starts) != len(axes) || len(ends) != len(axes) || len(steps) != len(axes) {
		return nil, fmt.Errorf("it has %d starts, %d ends, %d axes and %d steps, want as many of each", len(starts), len(ends), len(axes), len(steps))
	}
	shape := slices.Clone(x.Shape)
	for i, axis := range axes {
		if steps[i].Is(0) {
			return nil, fmt.Errorf("the steps are %v, want none that is 0", steps)
		}
		shape[axis] = sliceLength(x.Shape[axis], starts[i], ends[i], steps[i])
	}
	return []Info{Tensor(x.DType, shape...)}, nil
}

// InputAxes implements [Separable]. The slice must take all of the axis, in order.
func (Slice) InputAxes(in []Info, out OutputAxis) []int {
	if !in[SliceSteps].Present() {
		return out.Along(in[0])
	}
	steps, stepsKnown := in[SliceSteps].Ints()
	axes, axesKnown := listedAxes(in[SliceAxes], len(steps))
	i := slices.IndexFunc(axes, out.Is)
	return onlyIf(stepsKnown && axesKnown && len(axes) == len(steps) && (i < 0 || steps[i] == 1), out.Along(in[0]))
}

// InferValues implements [ValueInferrer].
func (Slice) InferValues(in []Info, out Info) []tensor.Dim {
	if _, known := in[SliceStarts].Ints(); !known || in[0].Values == nil || out.Len() == 0 {
		return nil
	}
	first, strides := SliceStrides(in, out.Dims())
	return appendStrided(nil, in[0].Values, first, out.Dims(), strides)
}

// sliceLength returns how many elements a slice takes of an axis.
func sliceLength(size, start, end, step tensor.Dim) tensor.Dim {
	zero, one := tensor.Fixed(0), tensor.Fixed(1)
	stride, known := step.Int()
	if !known {
		return tensor.Unknown()
	}
	var span tensor.Dim
	if stride > 0 {
		first := clampBound(start, size, zero, size)
		span = clampBound(end, size, zero, size)
		if !first.Is(0) {
			span = span.Sub(first).Max(zero)
		}
	} else {
		last := size.Sub(one)
		first := clampBound(start, size, zero, last).Min(last)
		span = first.Sub(clampBound(end, size, tensor.Fixed(-1), last)).Max(zero)
		stride = -max(stride, -math.MaxInt)
	}
	return span.Sub(one).Div(tensor.Fixed(stride)).Add(one)
}

// clampBound counts a bound from the start of an axis, and keeps it from low to high.
func clampBound(bound, size, low, high tensor.Dim) tensor.Dim {
	// Exporters write "to the end" as the largest int32 or int64.
	const endless = math.MaxInt32
	n, _ := bound.Int()
	_, sized := size.Int()
	switch {
	case bound.Is(0) && high == size:
		return bound
	case bound.Same(size) || n >= endless && !sized:
		return high
	case n <= -endless && !sized:
		return low
	case bound.NonNegative():
		return bound.Min(high)
	case tensor.Fixed(-1).Sub(bound).NonNegative():
		return bound.Add(size).Max(low)
	}
	return tensor.Unknown()
}
