package standard

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

func lookupRules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("one-hot product as a lookup", rewrite.Fuse, lookUpRows)}
}

// lookUpRows turns the product of one-hot rows with a constant, which is how Keras writes a small embedding, into a Gather.
func lookUpRows(e *rewrite.Editor, n *graph.Node, op operator.FC) {
	x, w, bias := n.In[0], n.In[1], n.Input(2)
	if op != (operator.FC{TransposeW: op.TransposeW}) || n.Input(operator.LayerResidual) != nil || w.Const == nil || w.DType != x.DType || bias != nil && bias.Const == nil {
		return
	}
	indices, wraps := hotIndices(e, x)
	// A weight that is not finite spoils every row of a product, since it meets a zero.
	if indices == nil || slices.ContainsFunc(w.Const.Floats(), func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return
	}
	if op.TransposeW {
		w = e.Fold(operator.Transpose{}, w)
	}
	// The table gets a row of zeros for the indices that are out of range. Both
	// ends of the clipped range lead to it, one by counting from the end.
	depth, lowest := w.Dims()[0], -1
	table := e.Fold(operator.Pad{}, w, e.IntVector(0, 0, 1, 0))
	if wraps {
		table, lowest = e.Fold(operator.Concat{}, table, w), -depth-1
	}
	if bias != nil {
		table = e.Fold(operator.Add{}, table, bias)
	}
	rows := e.Apply(operator.Clip{}, e.Cast(indices, tensor.Int64), e.Scalar(tensor.Int64, float64(lowest)), e.Scalar(tensor.Int64, float64(depth)))
	e.Replace(n.Out[0], e.Apply(operator.Gather{}, table, rows))
}

// hotIndices returns the indices whose one-hot rows x is, or nil, and whether negative ones count from the end.
func hotIndices(e *rewrite.Editor, x *graph.Value) (indices *graph.Value, wraps bool) {
	if n, op, ok := rewrite.MadeBy[operator.OneHot](x); ok && (op.Axis == -1 || op.Axis == x.Rank()-1) {
		if values := n.In[2].Const; values != nil && slices.Equal(values.Floats(), []float64{0, 1}) {
			return n.In[0], true
		}
	}
	cast, _, ok := rewrite.MadeBy[operator.Cast](x)
	if !ok {
		return nil, false
	}
	equal, _, ok := rewrite.MadeBy[operator.Equal](cast.In[0])
	for i := 0; ok && i < 2; i++ {
		column, row := equal.In[i], equal.In[1-i]
		if column.DType.IsInteger() && tensor.Int64.Holds(column.DType) && column.Rank() == x.Rank() && x.Rank() > 0 &&
			column.Shape[x.Rank()-1].Is(1) && countsFromZero(row) {
			return e.Apply(operator.Squeeze{}, column, e.IntVector(-1)), false
		}
	}
	return nil, false
}

// countsFromZero reports whether v is the constant 0, 1, 2 and so on along its last axis, and no more.
func countsFromZero(v *graph.Value) bool {
	return v.Const != nil && v.Rank() > 0 && v.Shape[v.Rank()-1].Is(v.Len()) && slices.Equal(v.Const.Ints(), lists.Range(0, v.Len()))
}
