package standard

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// NarrowWeights returns rules that round the float32 weights of fully connected layers,
// convolutions and embedding tables to float16 or bfloat16. They change results, so they are not among [Rules].
func NarrowWeights(dtype tensor.DType) []rewrite.Rule {
	// A smaller table is more likely to hold sizes or positions than learned numbers.
	const minTable = 1 << 16
	return []rewrite.Rule{
		rewrite.On("narrow weights", rewrite.Finish, narrowWeight[operator.FC](dtype)),
		rewrite.On("narrow weights", rewrite.Lower, narrowWeight[operator.Conv](dtype)),
		rewrite.On("narrow table", rewrite.Finish, func(e *rewrite.Editor, n *graph.Node, op operator.Gather) {
			if table := n.In[0]; table.Rank() == 2 && table.Len() >= minTable && canNarrow(e, table, dtype) {
				e.Replace(n.Out[0], e.Cast(e.Apply(op, e.Fold(operator.Cast{To: dtype}, table), n.In[1]), tensor.Float32))
			}
		}),
	}
}

func narrowWeight[T operator.Operator](dtype tensor.DType) func(*rewrite.Editor, *graph.Node, T) {
	return func(e *rewrite.Editor, n *graph.Node, op T) {
		if in := slices.Clone(n.In); canNarrow(e, in[1], dtype) {
			in[1] = e.Fold(operator.Cast{To: dtype}, in[1])
			e.Replace(n.Out[0], e.Apply(op, in...))
		}
	}
}

func canNarrow(e *rewrite.Editor, v *graph.Value, dtype tensor.DType) bool {
	const largestFloat16 = 65504
	values, err := tensor.Data[float32](v.Const)
	if err != nil {
		return false
	}
	if dtype == tensor.Float16 && slices.ContainsFunc(values, func(w float32) bool { return math.Abs(float64(w)) > largestFloat16 }) {
		e.Decline("a weight is beyond the range of float16")
		return false
	}
	return true
}
