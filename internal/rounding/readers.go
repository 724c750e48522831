// Package rounding tells rewrites and kernels where they may round otherwise than the graph as
// written does: from the nodes that read a value, and from the weights that make it.
package rounding

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/operator/quant"
)

// maxFollowed bounds the readers that [Shows] looks at, since a residual stream runs through a whole network.
const maxFollowed = 64

// Shows reports whether an error in the last place of v could become a large one: whether v reaches a
// Cast to integers, a Floor, a comparison, a Sqrt or the like, by steps that can keep a number exact.
func Shows(v *graph.Value) bool {
	seen := map[*graph.Node]bool{}
	for pending := []*graph.Value{v}; len(pending) > 0; pending = pending[1:] {
		for _, n := range pending[0].Readers() {
			switch {
			case len(seen) == maxFollowed:
				return false
			case seen[n] || blurs(n):
			case jumps(n) || endsAtZero(n) || endsAtOne(n) || n.Bodies != nil:
				return true
			default:
				pending = append(pending, n.Out[0])
			}
			seen[n] = true
		}
	}
	return false
}

// ShowsAtOnce reports whether a node that reads v jumps at a round number, as a Floor or a comparison does.
func ShowsAtOnce(v *graph.Value) bool {
	readers := v.Readers()
	return slices.ContainsFunc(readers[:min(len(readers), maxFollowed)], func(n *graph.Node) bool { return jumps(n) && !blurs(n) })
}

// blurs reports whether n's result is no more exact for an exact input.
func blurs(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Shape, operator.Size, operator.IsNaN, operator.IsInf, operator.ArgMax, operator.ArgMin,
		operator.Exp, operator.Erf, operator.Tanh, operator.Sigmoid, operator.Swish, operator.Gelu, operator.Softplus,
		operator.Softmax, operator.LogSoftmax, operator.LayerNorm, operator.RMSNorm, operator.GroupNorm, operator.Attention,
		operator.RNN, operator.GRU, operator.LSTM, operator.Backward,
		quant.QuantizeLinear, quant.DynamicQuantizeLinear, quant.MatMulNBits:
		return true
	case operator.FC, operator.MatMul, operator.Conv, operator.ConvTranspose:
		return !HasCoarseWeight(n)
	case operator.Add:
		return addsEpsilon(n)
	}
	return false
}

// addsEpsilon reports whether n keeps the argument of a root or a logarithm away from 0.
func addsEpsilon(n *graph.Node) bool {
	left, _ := n.In[0].Float()
	right, _ := n.In[1].Float()
	reader := n.Out[0].SoleReader()
	return max(left, right) > 0 && reader != nil && endsAtZero(reader)
}

// endsAtZero reports whether n is a function that is steep at 0 and has no value below it.
func endsAtZero(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Sqrt, operator.Log:
		return true
	case operator.Pow:
		exponent, known := n.In[1].Float()
		return !known || exponent != math.Trunc(exponent)
	}
	return false
}

// endsAtOne is [endsAtZero] for the functions whose domain ends at 1.
func endsAtOne(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Asin, operator.Acos, operator.Acosh, operator.Atanh:
		return true
	}
	return false
}

// jumps reports whether n's result may jump at an input that is a round number.
func jumps(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Floor, operator.Ceil, operator.Round, operator.Sign, operator.Mod, operator.Unique, ml.TreeEnsemble, ml.Lookup:
		return true
	}
	return !n.Out[0].DType.IsFloat()
}
