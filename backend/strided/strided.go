// Package strided says where the operators that only rearrange a tensor find its elements, so that one kernel serves them all.
package strided

import (
	"slices"

	"github.com/tenon/tenon/operator"
)

// Operators returns those that [Of] knows.
func Operators() []operator.Operator {
	return []operator.Operator{
		operator.Transpose{}, operator.DepthToSpace{}, operator.SpaceToDepth{}, operator.Slice{}, operator.Expand{}, operator.Tile{},
	}
}

// Walk visits elements of a tensor in nested loops, outermost first.
type Walk struct {
	First        int
	Sizes, Steps []int // of each loop; a step of 0 repeats
}

// Of returns the walk over an operator's first input that gives its output, which has the given dims and is not empty.
func Of(op operator.Operator, in []operator.Info, out []int) (w Walk) {
	dims := in[0].Dims()
	switch op := op.(type) {
	case operator.Transpose:
		return permuted(dims, op.Perm...)
	case operator.DepthToSpace:
		if op.ChannelsFirst {
			return permuted([]int{dims[0], out[1], op.Block, op.Block, dims[2], dims[3]}, 0, 1, 4, 2, 5, 3)
		}
		return permuted([]int{dims[0], op.Block, op.Block, out[1], dims[2], dims[3]}, 0, 3, 4, 1, 5, 2)
	case operator.SpaceToDepth:
		return permuted([]int{dims[0], dims[1], out[2], op.Block, out[3], op.Block}, 0, 3, 5, 1, 2, 4)
	case operator.Slice:
		w.Sizes = out
		w.First, w.Steps = operator.SliceStrides(in, out)
	case operator.Expand, operator.Tile: // to broadcast is to tile an axis of one element
		dims = append(slices.Repeat([]int{1}, len(out)-len(dims)), dims...)
		for i, step := range Dense(dims) {
			w.Sizes = append(w.Sizes, out[i]/dims[i], dims[i])
			w.Steps = append(w.Steps, 0, step)
		}
	}
	return w
}

// permuted returns the walk that transposes a tensor. No perm reverses its dims.
func permuted(dims []int, perm ...int) Walk {
	steps, w := Dense(dims), Walk{Sizes: make([]int, len(dims)), Steps: make([]int, len(dims))}
	for i := range dims {
		from := len(dims) - 1 - i
		if len(perm) > 0 {
			from = perm[i]
		}
		w.Sizes[i], w.Steps[i] = dims[from], steps[from]
	}
	return w
}

// Dense returns the steps along the axes of a tensor.
func Dense(dims []int) []int {
	steps, step := make([]int, len(dims)), 1
	for i, size := range slices.Backward(dims) {
		steps[i] = step
		step *= size
	}
	return steps
}
