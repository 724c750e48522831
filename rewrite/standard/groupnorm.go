package standard

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func groupNormRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("activation into GroupNorm", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, op operator.Activator) {
			if norm, fused, ok := rewrite.SolelyMadeBy[operator.GroupNorm](n.In[0]); ok && fused.Activation.Kind == operator.ActNone {
				fused.Activation = op.Activation()
				e.Replace(n.Out[0], e.Apply(fused, norm.In...))
			}
		}),
		rewrite.On("GroupNorm", rewrite.Decompose, decomposeGroupNorm),
	}
}

func decomposeGroupNorm(e *rewrite.Editor, n *graph.Node, op operator.GroupNorm) {
	x := n.In[0]
	grouped := e.Apply(operator.Reshape{}, x, e.IntVector(0, op.Groups, -1))
	mean := func(v *graph.Value) *graph.Value {
		return e.Apply(operator.ReduceMean{KeepDims: true}, v, e.IntVector(2))
	}
	centered := e.Apply(operator.Sub{}, grouped, mean(grouped))
	variance := e.Apply(operator.Add{}, mean(e.Apply(operator.Mul{}, centered, centered)), e.Scalar(x.DType, float64(op.Epsilon)))
	y := e.Apply(operator.Div{}, centered, e.Apply(operator.Sqrt{}, variance))

	dims := e.Apply(operator.Shape{}, x)
	channels := e.Apply(operator.Concat{}, e.Apply(operator.Gather{}, dims, e.IntVector(0, 1)), e.IntVector(-1))
	column := func(v *graph.Value) *graph.Value { return e.Apply(operator.Unsqueeze{}, v, e.IntVector(1)) }
	y = e.Apply(operator.Mul{}, e.Apply(operator.Reshape{}, y, channels), column(n.In[1]))
	y = e.Apply(operator.Reshape{}, e.Apply(operator.Add{}, y, column(n.In[2])), dims)
	if activation := op.Activation.Operator(); activation != nil {
		y = e.Apply(activation, y)
	}
	e.Replace(n.Out[0], y)
}
