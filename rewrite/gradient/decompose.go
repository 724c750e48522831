package gradient

import (
	"slices"
	"sync"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
)

var builtInRules = sync.OnceValue(func() []rewrite.Rule { return slices.Concat(decompositions(), standard.Rules()) })

// decompositions come before the standard ones, and take off an operator only what keeps it from having a gradient.
func decompositions() []rewrite.Rule {
	const name = "activation apart"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.FC) {
			splitActivation(e, n, &op, &op.Activation)
		}),
		rewrite.On(name, rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
			splitActivation(e, n, &op, &op.Activation)
		}),
		rewrite.On("LRN by a pool", rewrite.Decompose, decomposeLRN),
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

// decomposeLRN averages the squares with a window that slides over the channels.
func decomposeLRN(e *rewrite.Editor, n *graph.Node, op operator.LRN) {
	x := n.In[0]
	number := func(v float32) *graph.Value { return e.Scalar(x.DType, float64(v)) }
	squares := e.Apply(operator.Unsqueeze{}, e.Apply(operator.Reshape{}, e.Apply(operator.Mul{}, x, x), e.IntVector(0, 0, -1)), e.IntVector(1))
	window := operator.Window{Kernel: []int{op.Size, 1}, Pads: []int{(op.Size - 1) / 2, 0, op.Size / 2, 0}}
	means := e.Apply(operator.Reshape{}, e.Apply(operator.AveragePool{Window: window, CountPadding: true}, squares), e.Dims(x))
	base := e.Apply(operator.Add{}, e.Apply(operator.Mul{}, means, number(op.Alpha)), number(op.Bias))
	e.Replace(n.Out[0], e.Apply(operator.Mul{}, x, e.Apply(operator.Pow{}, base, number(-op.Beta))))
}
