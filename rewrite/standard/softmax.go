package standard

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func softmaxRules() []rewrite.Rule {
	x := rewrite.Var()
	exponentials := rewrite.Op[operator.Exp](x)
	total := rewrite.Op[operator.ReduceSum](exponentials, rewrite.Const())
	return []rewrite.Rule{
		rewrite.Formula("softmax", rewrite.Canonical, rewrite.Op[operator.Div](exponentials, total), func(e *rewrite.Editor, m *rewrite.Match) *graph.Value {
			sum := m.Of(total).Producer
			axis, ok := keptAxis(sum, operator.Reduction(sum.Op.(operator.ReduceSum)))
			if !ok {
				return nil
			}
			return e.Apply(operator.Softmax{Axis: axis}, m.Of(x))
		}),
		rewrite.On("peak before softmax", rewrite.Canonical, dropPeak),
	}
}

// keptAxis returns the one axis that n reduces and keeps.
func keptAxis(n *graph.Node, r operator.Reduction) (int, bool) {
	if !r.KeepDims || len(n.In) != 2 {
		return 0, false
	}
	axes, ok := r.Axes(n.In[0].Info, n.In[1].Info)
	if !ok || len(axes) != 1 {
		return 0, false
	}
	return axes[0], true
}

// dropPeak removes a subtraction of the largest element, which Softmax makes anyway.
func dropPeak(e *rewrite.Editor, n *graph.Node, op operator.Softmax) {
	shifted, _, ok := rewrite.MadeBy[operator.Sub](n.In[0])
	if !ok {
		return
	}
	x := shifted.In[0]
	peak, largest, ok := rewrite.MadeBy[operator.ReduceMax](shifted.In[1])
	if !ok || peak.In[0] != x {
		return
	}
	if axis, ok := keptAxis(peak, operator.Reduction(largest)); ok && (axis == op.Axis || axis == op.Axis+x.Rank()) {
		e.Replace(n.Out[0], e.Apply(op, x))
	}
}
