package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// matMulRules move transposes and constant factors into a MatMul.
func matMulRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("MatMul of a transpose", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, op operator.MatMul) {
			a, swapsA := beforeSwap(n.In[0])
			b, swapsB := beforeSwap(n.In[1])
			if swapsA || swapsB {
				op.TransposeA, op.TransposeB = op.TransposeA != swapsA, op.TransposeB != swapsB
				e.Replace(n.Out[0], e.Apply(op, a, b))
			}
		}),
		rewrite.On("MatMul and factor", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) {
			for i, y := range n.In {
				if factor, ok := n.In[1-i].Float(); ok {
					scaleMatMul(e, n.Out[0], y, factor)
				}
			}
		}),
		rewrite.On("MatMul and divisor", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Div) {
			// A product with any other reciprocal may miss a whole quotient.
			if divisor, ok := n.In[1].Float(); ok && rounding.PowerOfTwo(divisor) {
				scaleMatMul(e, n.Out[0], n.In[0], 1/divisor)
			}
		}),
	}
}

// beforeSwap returns what v is made from by swapping the last two axes, or else v and false.
func beforeSwap(v *graph.Value) (*graph.Value, bool) {
	n, op, ok := rewrite.MadeBy[operator.Transpose](v)
	if !ok || v.Rank() < 2 || len(op.Perm) == 0 && v.Rank() != 2 {
		return v, false
	}
	if rank := v.Rank(); len(op.Perm) > 0 && !slices.Equal(op.Perm, append(lists.Range(0, rank-2), rank-1, rank-2)) {
		return v, false
	}
	return n.In[0], true
}

// scaleMatMul replaces result, which is y times factor, if a MatMul makes y.
func scaleMatMul(e *rewrite.Editor, result, y *graph.Value, factor float64) {
	n, op, ok := rewrite.SolelyMadeBy[operator.MatMul](y)
	// Scale has the precision of float32.
	if ok && op.Scale == 0 && y.DType.IsFloat() && y.DType != tensor.Float64 && y.Ranked() && y.Rank() == result.Rank() && !isExtremeFactor(factor) {
		op.Scale = float32(factor)
		e.Replace(result, e.Apply(op, n.In...))
	}
}
