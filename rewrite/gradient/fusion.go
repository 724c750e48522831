package gradient

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Fusions returns the rules that do for weights that have become inputs what
// the standard rules do for constants. Apply both before [Add].
func Fusions() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("MatMul by a trained weight", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, op operator.MatMul) {
			if w := n.In[1]; isWeight(w) && w.Rank() == 2 && !op.TransposeA && op.Scale == 0 {
				e.Replace(n.Out[0], e.Apply(operator.FC{TransposeW: op.TransposeB}, n.In...))
			}
		}),
		rewrite.On("BatchNorm of a trained weight", rewrite.Canonical, normalizeWeight),
		rewrite.On("trained bias", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) { absorbWeight(e, n, operator.NormBias) }),
		rewrite.On("trained scale", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) { absorbWeight(e, n, operator.NormScale) }),
	}
}

func isWeight(v *graph.Value) bool {
	return v.Producer == nil && v.Const == nil && v.Sized() && v.DType.IsFloat()
}

// absorbWeight makes a vector that n applies along the last axis an input of the FC or the norm before it.
func absorbWeight(e *rewrite.Editor, n *graph.Node, place int) {
	for i, y := range n.In {
		layer, w := y.Producer, n.In[1-i]
		if layer == nil || y.SoleReader() == nil || y != layer.Out[0] || layer.Input(place) != nil || layer.Input(operator.NormBias) != nil ||
			!isWeight(w) || y.Rank() < 1 || !w.Shape.Same(y.Shape[y.Rank()-1:]) || !takes(layer, place) {
			continue
		}
		in := []*graph.Value{layer.In[0], layer.Input(1), nil, layer.Input(operator.LayerResidual)}
		in[place] = w
		e.Replace(n.Out[0], e.Apply(layer.Op, in...))
		return
	}
}

func takes(layer *graph.Node, place int) bool {
	if slices.ContainsFunc(layer.Out[1:], (*graph.Value).Used) {
		return false
	}
	last := func(axis int) bool { return axis == -1 || axis == layer.In[0].Rank()-1 }
	switch op := layer.Op.(type) {
	case operator.FC:
		return place == operator.LayerBias && op.Activation.Kind == operator.ActNone
	case operator.LayerNorm:
		return last(op.Axis)
	case operator.RMSNorm:
		return last(op.Axis)
	}
	return false
}
