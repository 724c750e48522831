package linear

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Rules returns the rewrites that spare the gradient of an FC some passes over memory.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("FC's gradient in parts", rewrite.Lower, splitBackward),
		rewrite.On("FC's gradient and residual", rewrite.Lower, absorbSum),
	}
}

// splitBackward leaves the backward node only the weight and the bias: the input's gradient is an FC, and the residual's is a view.
func splitBackward(e *rewrite.Editor, n *graph.Node, op operator.Backward) {
	fc, ok := op.Of.(operator.FC)
	if !ok || fc.Flatten {
		return
	}
	var parts [fcResidual + 1]*graph.Value
	dy := n.In[len(n.In)-1]
	// A constant would be packed at load a second time, and held in both forms.
	if op.Inputs[fcInput].Wanted && n.In[fcWeight].Const == nil {
		parts[fcInput] = e.Apply(operator.FC{TransposeW: !fc.TransposeW}, dy, n.In[fcWeight])
	}
	if op.Inputs[fcResidual].Wanted {
		parts[fcResidual] = dy
	}
	if parts[fcInput] == nil && parts[fcResidual] == nil {
		return
	}
	op.Inputs = slices.Clone(op.Inputs)
	for i, part := range parts {
		op.Inputs[i].Wanted = op.Inputs[i].Wanted && part == nil
	}
	for i, v := range e.Add(op, n.In...).Out {
		if parts[i] != nil {
			v = parts[i]
		}
		if v.Present() {
			e.Replace(n.Out[i], v)
		}
	}
}

func absorbSum(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
	for i, y := range n.In {
		fc, op, ok := rewrite.SolelyMadeBy[operator.FC](y)
		if !ok || fc.In[fcWeight].Const != nil || fc.Input(fcResidual) != nil || op.Activation.Kind != operator.ActNone {
			continue
		}
		if other := n.In[1-i]; other != y && y.Ranked() && other.Ranked() && other.Shape.Same(y.Shape) {
			e.Replace(n.Out[0], e.Apply(op, fc.In[fcInput], fc.In[fcWeight], fc.Input(fcBias), other))
			return
		}
	}
}
