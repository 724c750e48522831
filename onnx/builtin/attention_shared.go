package builtin

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// sharedBuffer is a past that has room for the present, and of which only the first rows are in use.
type sharedBuffer struct {
	*paddedAttention
	used *graph.Value // a vector of one element
}

func (a *paddedAttention) sharedBuffer(used *graph.Value) sharedBuffer {
	return sharedBuffer{a, a.Reshape(a.Cast(used, tensor.Int64), 1)}
}

// write returns the rows that are in use, and the buffer with the fresh ones after them.
func (s sharedBuffer) write(buffer, fresh *graph.Value) (past, present *graph.Value) {
	starts := s.Apply(operator.Expand{}, s.used, s.Dim(buffer, 0))
	present = s.Apply(operator.WriteCache{Heads: s.op.KVHeads}, buffer, fresh, starts, s.IntVector(0))
	// Reading the present makes the write check the length, even if the node does not return it.
	return s.Apply(operator.Slice{}, present, s.IntVector(0), s.used, s.IntVector(2)), present
}

// followBeams takes each row of the past from the beam that wrote it, which sources lists as [batch, beams, capacity].
// Beams part only once they decode, so a step of several tokens reads its own rows.
func (s sharedBuffer) followBeams(past, sources, q *graph.Value) *graph.Value {
	beams := s.Dim(sources, 1)
	sources = s.Apply(operator.Slice{}, s.Cast(sources, tensor.Int64), s.IntVector(0), s.used, s.IntVector(2))
	decodes := s.Apply(operator.Equal{}, s.Length(q), s.IntVector(1))
	sources = s.Apply(operator.Where{}, decodes, sources, s.Unsqueeze(s.Count(beams), 1))
	// A negative index would count from the end, so it is replaced with one that the gather refuses.
	sources = s.Apply(operator.Where{}, s.Apply(operator.Less{}, sources, s.IntVector(0)), beams, sources)

	dims := s.Apply(operator.Shape{}, past)
	byBeam := s.Apply(operator.Concat{}, s.Dim(sources, 0), beams, s.Slice(dims, 0, 1, 4))
	reshape := operator.Reshape{AllowZero: true}
	indices := s.Apply(operator.Expand{}, s.Unsqueeze(sources, 2, 4), byBeam)
	return s.Apply(reshape, s.Apply(operator.GatherElements{Axis: 1}, s.Apply(reshape, past, byBeam), indices), dims)
}
