package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// elementsOf returns the elements of a small integer tensor, each unknown if
// need be, or nil if even their number is. The caller must not change them.
func elementsOf(v Info) tensor.Shape {
	switch {
	case v.Values != nil:
		return v.Values
	case v.Const != nil:
		return tensor.ShapeOf(v.Const.Ints()...)
	case v.Sized() && v.fewElements():
		return UnknownDims(v.DType, v.Len()).Shape
	}
	return nil
}

// listOf is [elementsOf] for an input that has an element or two for each axis.
func listOf(name string, v Info) (tensor.Shape, error) {
	if v.Rank() > 1 || v.Len() > MaxValues {
		return nil, fmt.Errorf("the %s is %v, want a vector of at most %d elements", name, v, MaxValues)
	}
	return elementsOf(v), nil
}

// distinctAxes counts axes from the start, in place, and refuses one that is outside rank or repeated.
func distinctAxes(axes []int, rank int) error {
	for i, axis := range axes {
		if axis < -rank || axis >= rank {
			return fmt.Errorf("axis %d is outside a tensor of %d axes", axis, rank)
		}
		axes[i] = (axis + rank) % rank
		if slices.Contains(axes[:i], axes[i]) {
			return fmt.Errorf("axis %d is named twice, want each axis once", axes[i])
		}
	}
	return nil
}

// axesOrFirst returns the axes that v names, or the first count if it is absent, or nil if they are unknown.
func axesOrFirst(v Info, count, rank int) ([]int, error) {
	axes, known := elementsOf(v).Ints()
	switch {
	case !v.Present():
		axes = lists.Range(0, count)
	case !known || elementsOf(v) == nil:
		return nil, nil
	case axes == nil:
		axes = []int{}
	}
	return axes, distinctAxes(axes, rank)
}

// rowMajorStrides returns the distance between neighbours along each axis.
func rowMajorStrides(dims []int) []int {
	strides := make([]int, len(dims))
	for i, stride := len(dims)-1, 1; i >= 0; i-- {
		strides[i], stride = stride, stride*dims[i]
	}
	return strides
}

// appendStrided appends the values that a walk from offset over dims meets.
func appendStrided(out, values []tensor.Dim, offset int, dims, strides []int) []tensor.Dim {
	if len(dims) == 0 {
		return append(out, values[offset])
	}
	for i := range dims[0] {
		out = appendStrided(out, values, offset+i*strides[0], dims[1:], strides[1:])
	}
	return out
}

// overflowed reports whether arithmetic on operands that are all numbers gave no number.
func overflowed(result tensor.Dim, operands ...tensor.Dim) bool {
	if !result.IsUnknown() {
		return false
	}
	_, numbers := tensor.Shape(operands).Ints()
	return numbers
}
