package gradient

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// normalizeWeight applies a BatchNorm with fixed statistics to the trained weight of the convolution
// before it, if that is smaller than the result, which then need be neither kept nor read again.
func normalizeWeight(e *rewrite.Editor, n *graph.Node, norm operator.BatchNorm) {
	y := n.In[0]
	conv, op, ok := rewrite.SolelyMadeBy[operator.Conv](y)
	if !ok || norm.Training || !isWeight(conv.In[1]) || conv.Input(operator.LayerResidual) != nil || op.Activation.Kind != operator.ActNone || !y.Ranked() {
		return
	}
	const usualBatch = 4
	w, scale, bias, mean, variance := conv.In[1], n.In[1], n.In[2], n.In[3], n.In[4]
	if size, known := y.Shape[1:].Size().Int(); known && w.Len() > usualBatch*size || !y.DType.Holds(tensor.Float32) ||
		slices.ContainsFunc(n.In, func(v *graph.Value) bool { return v.DType != y.DType }) {
		return
	}
	factor := e.Fold(operator.Div{}, scale, e.Fold(operator.Sqrt{}, e.Fold(operator.Add{}, variance, e.Scalar(y.DType, float64(norm.Epsilon)))))
	if earlier := conv.Input(2); earlier != nil {
		mean = e.Fold(operator.Sub{}, mean, earlier)
	}
	perOutput := e.Fold(operator.Reshape{}, factor, e.IntVector(append([]int{-1}, slices.Repeat([]int{1}, w.Rank()-1)...)...))
	e.Replace(n.Out[0], e.Apply(op, conv.In[0], e.Apply(operator.Mul{}, w, perOutput), e.Fold(operator.Sub{}, bias, e.Fold(operator.Mul{}, mean, factor))))
}
