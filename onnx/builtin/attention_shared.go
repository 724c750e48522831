package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// share says that the past has room for the present, and that only its first rows are in use.
func (a *paddedAttention) share(used *graph.Value) { a.used = a.Reshape(a.Cast(used, tensor.Int64), 1) }

// write returns the rows that are in use, and the buffer with the fresh ones after them.
func (a *paddedAttention) write(buffer, fresh *graph.Value) (past, present *graph.Value) {
	starts := a.Apply(operator.Expand{}, a.used, a.Dim(buffer, 0))
	present = a.Apply(operator.WriteCache{Heads: a.op.KVHeads}, buffer, fresh, starts, a.IntVector(0))
	// Reading the present makes the write check the length, even if the node does not return it.
	return a.Apply(operator.Slice{}, present, a.IntVector(0), a.used, a.IntVector(2)), present
}

// followBeams takes each row of the past from the beam that wrote it, which sources lists as [batch, beams, capacity].
// Beams part only once they decode, so a step of several tokens reads its own rows.
func (a *paddedAttention) followBeams(past, sources, q *graph.Value) *graph.Value {
	beams := a.Dim(sources, 1)
	sources = a.Apply(operator.Slice{}, a.Cast(sources, tensor.Int64), a.IntVector(0), a.used, a.IntVector(2))
	decodes := a.Apply(operator.Equal{}, a.Length(q), a.IntVector(1))
	sources = a.Apply(operator.Where{}, decodes, sources, a.Unsqueeze(a.Count(beams), 1))
	// A negative index would count from the end, so it is replaced with one that the gather refuses.
	sources = a.Apply(operator.Where{}, a.Apply(operator.Less{}, sources, a.IntVector(0)), beams, sources)

	dims := a.Apply(operator.Shape{}, past)
	byBeam := a.Apply(operator.Concat{}, a.Dim(sources, 0), beams, a.Slice(dims, 0, 1, 4))
	reshape := operator.Reshape{AllowZero: true}
	indices := a.Apply(operator.Expand{}, a.Unsqueeze(sources, 2, 4), byBeam)
	return a.Apply(reshape, a.Apply(operator.GatherElements{Axis: 1}, a.Apply(reshape, past, byBeam), indices), dims)
}
