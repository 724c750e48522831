package gradient

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// decompositions take off an operator only what keeps it from having a gradient.
func decompositions() []rewrite.Rule {
	const name = "activation apart"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.FC) {
			splitActivation(e, n, &op, &op.Activation)
		}),
		rewrite.On(name, rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
			splitActivation(e, n, &op, &op.Activation)
		}),
		rewrite.On("Clip by Min and Max", rewrite.Decompose, decomposeClip),
		rewrite.On("exponent of the base's dtype", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.Pow) {
			if a, b := n.In[0], n.In[1]; a.DType.IsFloat() && a.DType != b.DType {
				e.Replace(n.Out[0], e.Apply(op, a, e.Cast(b, a.DType)))
			}
		}),
	}
}

func splitActivation[Op operator.Operator](e *rewrite.Editor, n *graph.Node, op *Op, activation *operator.Activation) {
	if activator := activation.Operator(); activator != nil {
		*activation = operator.Activation{}
		e.Replace(n.Out[0], e.Apply(activator, e.Apply(*op, n.In...)))
	}
}

func decomposeClip(e *rewrite.Editor, n *graph.Node, _ operator.Clip) {
	y := n.In[0]
	for i, limit := range []operator.Operator{operator.Max{}, operator.Min{}} {
		if bound := n.Input(1 + i); bound != nil {
			y = e.Apply(limit, y, e.Apply(operator.Squeeze{}, bound))
		}
	}
	e.Replace(n.Out[0], y)
}
