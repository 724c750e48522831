package standard

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// replaceOutputs puts the values in the place of the first outputs of n.
func replaceOutputs(e *rewrite.Editor, n *graph.Node, values ...*graph.Value) {
	for i, v := range values {
		e.Replace(n.Out[i], v)
	}
}

// addTerms adds each term that is not nil to y.
func addTerms(e *rewrite.Editor, y *graph.Value, terms ...*graph.Value) *graph.Value {
	for _, term := range terms {
		if term != nil {
			y = e.Apply(operator.Add{}, y, term)
		}
	}
	return y
}

func floatConstant(e *rewrite.Editor, dtype tensor.DType, values []float64, dims ...int) *graph.Value {
	return e.ConstantAs(tensor.Of(values, dims...), dtype)
}

// absorbActivation returns the rule that moves an activation into the Op before it, if that has none.
func absorbActivation[Op operator.Operator](name string, field func(*Op) *operator.Activation) rewrite.Rule {
	return rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, activator operator.Activator) {
		if layer, op, ok := rewrite.SolelyMadeBy[Op](n.In[0]); ok && field(&op).Kind == operator.ActNone {
			*field(&op) = activator.Activation()
			e.Replace(n.Out[0], e.Apply(op, layer.In...))
		}
	})
}

// absorbResidual returns the rule that makes the other term of a sum the residual of the Op before it, if that is linear.
func absorbResidual[Op operator.Operator](name string, isLinear func(*graph.Node) bool) rewrite.Rule {
	return rewrite.On(name, rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
		for i, y := range n.In {
			layer, op, ok := rewrite.SolelyMadeBy[Op](y)
			if other := n.In[1-i]; ok && isLinear(layer) && sameDims(other, y) && other.DType == y.DType {
				e.Replace(n.Out[0], e.Apply(op, layer.In[0], layer.In[1], layer.Input(operator.LayerBias), other))
				return
			}
		}
	})
}
