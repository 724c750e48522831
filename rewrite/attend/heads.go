// Package attend builds the parts of attention from simpler operators. It
// serves the importers of its many variants, and the rewrites that fuse and decompose it.
package attend

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Builder adds the parts of attention to a graph.
type Builder struct{ *graph.Builder }

// Dim returns one of v's dims as a vector of one element.
func (b Builder) Dim(v *graph.Value, axis int) *graph.Value {
	return b.Apply(operator.Gather{}, b.Apply(operator.Shape{}, v), b.IntVector(axis))
}

// Reshape is [operator.Reshape] to constant dims.
func (b Builder) Reshape(v *graph.Value, dims ...int) *graph.Value {
	return b.Apply(operator.Reshape{}, v, b.IntVector(dims...))
}

// Unsqueeze is [operator.Unsqueeze] at constant axes.
func (b Builder) Unsqueeze(v *graph.Value, axes ...int) *graph.Value {
	return b.Apply(operator.Unsqueeze{}, v, b.IntVector(axes...))
}

// Slice takes elements lo to hi along an axis.
func (b Builder) Slice(v *graph.Value, axis, lo, hi int) *graph.Value {
	return b.Apply(operator.Slice{}, v, b.IntVector(lo), b.IntVector(hi), b.IntVector(axis))
}

// Count returns the numbers from 0 up to the one element of limit.
func (b Builder) Count(limit *graph.Value) *graph.Value {
	return b.Apply(operator.Range{}, b.Scalar(tensor.Int64, 0), b.Reshape(limit), b.Scalar(tensor.Int64, 1))
}

// PadTo lengthens an axis of v, at its end, to the one element of length.
func (b Builder) PadTo(v *graph.Value, axis int, length *graph.Value, filler float64) *graph.Value {
	pads := b.Apply(operator.Concat{}, b.IntVector(0), b.Apply(operator.Sub{}, length, b.Dim(v, axis)))
	return b.Apply(operator.Pad{}, v, pads, b.Scalar(v.DType, filler), b.IntVector(axis))
}

// Length returns, as [Builder.Dim] does, the length of a sequence that is laid out as attention's inputs are.
func (b Builder) Length(v *graph.Value) *graph.Value { return b.Dim(v, -2) }

// SplitHeads turns [batch, sequence, heads*size] into [batch, heads, sequence, size], which it leaves as it is.
func (b Builder) SplitHeads(v *graph.Value, heads int) *graph.Value {
	if !v.Ranked() {
		b.Failf("the rank of %q is unknown, want 3 or 4", v.Name)
	}
	if v.Rank() != 3 {
		return v
	}
	return b.Apply(operator.Transpose{Perm: []int{0, 2, 1, 3}}, b.Reshape(v, 0, 0, heads, -1))
}

// JoinHeads undoes [Builder.SplitHeads].
func (b Builder) JoinHeads(v *graph.Value) *graph.Value {
	return b.Reshape(b.Apply(operator.Transpose{Perm: []int{0, 2, 1, 3}}, v), 0, 0, -1)
}

// repeatHeads gives v, of rank 4, as many heads as q, by repeating each.
func (b Builder) repeatHeads(v, q *graph.Value) *graph.Value {
	if v.Rank() == 4 && q.Rank() == 4 && v.Shape[1].Same(q.Shape[1]) {
		return v
	}
	heads := b.Dim(q, 1)
	return b.Apply(operator.Gather{Axis: 1}, v, b.Apply(operator.Div{}, b.Count(heads), b.Apply(operator.Div{}, heads, b.Dim(v, 1))))
}
