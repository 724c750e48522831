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

// activated returns y through an activation, which may be none.
func activated(e *rewrite.Editor, y *graph.Value, act operator.Activation) *graph.Value {
	if activator := act.Operator(); activator != nil {
		return e.Apply(activator, y)
	}
	return y
}

func floatConstant(e *rewrite.Editor, dtype tensor.DType, values []float64, dims ...int) *graph.Value {
	t, err := tensor.Cast(tensor.Of(values, dims...), dtype)
	if err != nil {
		e.Failf("%w", err)
		return nil
	}
	return e.Constant(t)
}
