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

// axisCut is what a [Slice] takes of one axis.
type axisCut struct {
	axis               int
	start, step, count tensor.Dim
}

// Derivative implements [Differentiable].
func (Slice) Derivative([]Info) Derivative { return reads() }

// Infer implements [Operator].
func (op Slice) Infer(in []Info) ([]Info, error) {
	cuts, err := op.cuts(in)
	if cuts == nil {
		return []Info{UnknownDims(in[0].DType, in[0].Rank())}, err
	}
	shape := slices.Clone(in[0].Shape)
	for _, c := range cuts {
		shape[c.axis] = c.count
	}
	return []Info{Tensor(in[0].DType, shape...)}, nil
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
func (op Slice) InferValues(in []Info, out Info) []tensor.Dim {
	if in[0].Values == nil || out.Len() == 0 {
		return nil
	}
	cuts, _ := op.cuts(in) // Infer has passed them
	offset, strides := 0, rowMajorStrides(in[0].Dims())
	for _, c := range cuts {
		start, known := c.start.Int()
		if !known {
			return nil
		}
		step, _ := c.step.Int()
		offset += start * strides[c.axis]
		strides[c.axis] *= step
	}
	return appendStrided(nil, in[0].Values, offset, out.Dims(), strides)
}

// cuts returns nil if the axes are unknown.
func (Slice) cuts(in []Info) ([]axisCut, error) {
	starts, ends, steps := elementsOf(in[1]), elementsOf(in[2]), elementsOf(in[4])
	if !in[4].Present() {
		steps = slices.Repeat(tensor.Shape{tensor.Fixed(1)}, len(starts))
	}
	if starts == nil || ends == nil || steps == nil {
		return nil, nil
	}
	axes, err := axesOrFirst(in[3], len(starts), in[0].Rank())
	if axes == nil || err != nil {
		return nil, err
	}
	if len(starts) != len(axes) || len(ends) != len(axes) || len(steps) != len(axes) {
		return nil, fmt.Errorf("it has %d starts, %d ends, %d axes and %d steps, want as many of each", len(starts), len(ends), len(axes), len(steps))
	}
	cuts := make([]axisCut, len(axes))
	for i, axis := range axes {
		if steps[i].Is(0) {
			return nil, fmt.Errorf("the steps are %v, want none that is 0", steps)
		}
		cuts[i] = axisCut{axis: axis, step: steps[i]}
		cuts[i].start, cuts[i].count = cutAxis(in[0].Shape[axis], starts[i], ends[i], steps[i])
	}
	return cuts, nil
}

func cutAxis(size, start, end, step tensor.Dim) (first, count tensor.Dim) {
	zero, one := tensor.Fixed(0), tensor.Fixed(1)
	stride, known := step.Int()
	if !known {
		return tensor.Unknown(), tensor.Unknown()
	}
	var span tensor.Dim
	if stride > 0 {
		first, span = clampBound(start, size, zero, size), clampBound(end, size, zero, size)
		if !first.Is(0) {
			span = span.Sub(first).Max(zero)
		}
	} else {
		last := size.Sub(one)
		first = clampBound(start, size, zero, last).Min(last)
		span = first.Sub(clampBound(end, size, tensor.Fixed(-1), last)).Max(zero)
		stride = -max(stride, -math.MaxInt)
	}
	return first, span.Sub(one).Div(tensor.Fixed(stride)).Add(one)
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
