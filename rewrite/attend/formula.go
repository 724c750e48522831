package attend

import (
	"cmp"
	"math"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Stages is what [operator.Attention] computes on the way to its weights. Each has rank 4.
type Stages struct {
	Keys, Values           *graph.Value // with the past
	Scaled, Capped, Masked *graph.Value // scores
}

// Decompose adds the stages of op, given its inputs.
func (b Builder) Decompose(op operator.Attention, in ...*graph.Value) (s Stages) {
	in = append(in[:len(in):len(in)], nil, nil, nil)
	q, k, mask, pastKey := b.SplitHeads(in[0], op.Heads), b.SplitHeads(in[1], op.KVHeads), in[3], in[4]
	s.Keys, s.Values = k, b.SplitHeads(in[2], op.KVHeads)
	if pastKey != nil {
		s.Keys = b.Apply(operator.Concat{Axis: 2}, pastKey, s.Keys)
		s.Values = b.Apply(operator.Concat{Axis: 2}, in[5], s.Values)
	}

	scale := b.Scalar(q.DType, float64(op.Scale))
	if op.Scale == 0 {
		scale = b.Cast(b.Apply(operator.Pow{}, b.Cast(b.Dim(q, 3), tensor.Float64), b.Scalar(tensor.Float64, -0.5)), q.DType)
	}
	s.Scaled = b.Apply(operator.MatMul{TransposeB: true}, b.Apply(operator.Mul{}, q, scale), b.repeatHeads(s.Keys, q))

	s.Capped = s.Scaled
	if op.Softcap > 0 {
		limit := b.Scalar(q.DType, float64(op.Softcap))
		s.Capped = b.Apply(operator.Mul{}, b.Apply(operator.Tanh{}, b.Apply(operator.Div{}, s.Scaled, limit)), limit)
	}
	scores := s.Capped
	if op.Replacing < 0 && mask != nil {
		replaced := b.Apply(operator.LessOrEqual{}, mask, b.Scalar(mask.DType, float64(op.Replacing)))
		scores = b.Apply(operator.Where{}, replaced, b.Scalar(q.DType, 0), scores)
	}
	if op.Causal {
		last := b.Count(b.Length(q))
		if pastKey != nil {
			last = b.Apply(operator.Add{}, last, b.Length(pastKey))
		}
		seen := b.Apply(operator.LessOrEqual{}, b.Count(b.Length(s.Keys)), b.Unsqueeze(last, 1))
		mask = b.Sum(mask, b.Mask(seen, q.DType, math.Inf(-1)))
	}
	s.Masked = b.Sum(scores, mask)
	return s
}

// Weights returns the softmax of scores, with zeros in a row that is all -Inf.
func (b Builder) Weights(scores *graph.Value) *graph.Value {
	peak := b.Apply(operator.ReduceMax{KeepDims: true}, scores, b.IntVector(-1))
	masked := b.Apply(operator.Equal{}, peak, b.Scalar(scores.DType, math.Inf(-1)))
	return b.Apply(operator.Where{}, masked, b.Scalar(scores.DType, 0), b.Apply(operator.Softmax{Axis: -1}, scores))
}

// WithSinks returns what softmax makes of scores that have one more column, of each head's sink, less that column.
// The sinks may be nil.
func (b Builder) WithSinks(softmax func(*graph.Value) *graph.Value, scores, sinks *graph.Value) *graph.Value {
	if sinks == nil {
		return softmax(scores)
	}
	column := b.Apply(operator.Expand{}, b.Reshape(sinks, -1, 1, 1), b.Apply(operator.Shape{}, b.Slice(scores, 3, 0, 1)))
	return b.Slice(softmax(b.Apply(operator.Concat{Axis: 3}, scores, column)), 3, 0, -1)
}

// Weigh returns the weighted sums of values, laid out as q is.
func (b Builder) Weigh(weights, values, q *graph.Value) *graph.Value {
	y := b.Cast(b.Apply(operator.MatMul{}, weights, b.Cast(b.repeatHeads(values, weights), weights.DType)), q.DType)
	if q.Rank() == 3 {
		return b.JoinHeads(y)
	}
	return y
}

// Mask returns a mask that is 0 where seen holds and filler elsewhere.
func (b Builder) Mask(seen *graph.Value, dtype tensor.DType, filler float64) *graph.Value {
	return b.Apply(operator.Where{}, seen, b.Scalar(dtype, 0), b.Scalar(dtype, filler))
}

// Sum adds two values, either of which may be absent.
func (b Builder) Sum(x, y *graph.Value) *graph.Value {
	if x == nil || y == nil {
		return cmp.Or(x, y)
	}
	return b.Apply(operator.Add{}, x, y)
}
