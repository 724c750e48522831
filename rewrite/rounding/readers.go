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

// These bound the work of [Shows].
const (
	// maxFollowed is the most readers that it looks at. What lies beyond them may show anything.
	maxFollowed = 1024
	// maxSums is the most sums of two computed values that it passes. A longer
	// run of them is a residual stream, which holds no exact numbers.
	maxSums = 32
)

// Shows reports whether an error in the last place of v, a value of g, could become a large one: whether v
// reaches a Cast to integers, a Floor, a comparison, a Sqrt or the like, by steps that can keep a number exact.
func Shows(g *graph.Graph, v *graph.Value) bool {
	seen, followed, sums := map[*graph.Node]bool{}, 0, 0
	for pending := []*graph.Value{v}; len(pending) > 0; pending = pending[1:] {
		if g.Sensitive && pending[0].IsOutput() {
			return true
		}
		for _, n := range pending[0].Readers() {
			followed++
			switch {
			case followed > maxFollowed:
				return true
			case seen[n] || blurs(n):
			case jumps(n) || endsAtZero(n) || endsAtOne(n) || n.Bodies != nil:
				return true
			case !addsComputed(n):
				pending = append(pending, n.Out...)
			case sums < maxSums:
				sums++
				pending = append(pending, n.Out...)
			}
			seen[n] = true
		}
	}
	return false
}

// MarkBodies sets Sensitive on each body of g's nodes whose outputs could show
// an error in their last place, either after the node or in a loop's next trip.
func MarkBodies(g *graph.Graph) {
	showsIn := func(g *graph.Graph, values []*graph.Value) bool {
		return slices.ContainsFunc(values, func(v *graph.Value) bool { return v.DType.IsFloat() && Shows(g, v) })
	}
	for _, n := range g.Nodes() {
		_, branches := n.Op.(operator.If)
		for _, body := range n.Bodies {
			body.Sensitive = body.Sensitive || showsIn(g, n.Out) || !branches && showsIn(body, body.Inputs)
		}
	}
}

func addsComputed(n *graph.Node) bool {
	_, adds := n.Op.(operator.Add)
	return adds && n.In[0].Const == nil && n.In[1].Const == nil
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
		operator.Softmax, operator.LogSoftmax, operator.LayerNorm, operator.RMSNorm, operator.GroupNorm,
		operator.Attention, operator.SinkAttention, operator.RNN, operator.GRU, operator.LSTM, operator.Backward,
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
	case operator.Floor, operator.Ceil, operator.Round, operator.Sign, operator.Mod, operator.Unique,
		operator.Range, operator.OneHot, ml.TreeEnsemble, ml.Lookup:
		return true
	}
	return !n.Out[0].DType.IsFloat()
}
