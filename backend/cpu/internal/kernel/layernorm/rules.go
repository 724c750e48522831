package layernorm

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Rules returns the rewrites that the package's kernels call for.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("LayerNorm of a sum", rewrite.Finish, absorbResidual[operator.LayerNorm]),
		rewrite.On("RMSNorm of a sum", rewrite.Finish, absorbResidual[operator.RMSNorm]),
	}
}

// absorbResidual takes a sum that no producer has absorbed.
func absorbResidual[Op operator.Operator](e *rewrite.Editor, n *graph.Node, op Op) {
	x := n.In[0]
	sum, _, ok := rewrite.MadeBy[operator.Add](x)
	if !ok || n.Input(inResidual) != nil || !x.Ranked() || !sum.In[0].Shape.Same(x.Shape) || !sum.In[1].Shape.Same(x.Shape) {
		return
	}
	// If the scale or the bias came from the sum, the norm could not also make it.
	if slices.ContainsFunc(n.In[1:], func(v *graph.Value) bool { return v != nil && v.Producer != nil }) {
		return
	}
	fused := e.Add(op, sum.In[0], n.Input(inScale), n.Input(inBias), sum.In[1])
	for i, v := range fused.Out {
		e.Replace(n.Out[i], v)
	}
	e.Replace(x, fused.Out[outSum])
}
