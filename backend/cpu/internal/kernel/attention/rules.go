package attention

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// Rules returns the rewrites that the package's kernels call for.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("attention on slices", rewrite.Finish, readSlicesInPlace),
		rewrite.On("LayerNorm of a sum", rewrite.Finish, absorbResidual[operator.LayerNorm]),
		rewrite.On("RMSNorm of a sum", rewrite.Finish, absorbResidual[operator.RMSNorm]),
	}
}

func readSlicesInPlace(e *rewrite.Editor, n *graph.Node, op operator.Attention) {
	sliced, in := SlicedAttention{Attention: op}, slices.Clone(n.In)
	for i := range sliced.Columns {
		if c, ok := attend.CutOf(in[i]); ok && in[i].Rank() == 3 && c.Axis == 2 {
			in[i], sliced.Columns[i] = c.Source, columns{c.First, c.Count}
		}
	}
	if !slices.Equal(in, n.In) && tensor.Float32.Holds(in[inQ].DType) {
		for i, v := range e.Add(sliced, in...).Out {
			e.Replace(n.Out[i], v)
		}
	}
}

// absorbResidual takes a sum that no producer has absorbed.
func absorbResidual[Op normOperator](e *rewrite.Editor, n *graph.Node, op Op) {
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
