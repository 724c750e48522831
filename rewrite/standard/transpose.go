package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func transposeRules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("merge transposes", rewrite.Canonical, mergeTransposes)}
}

// mergeTransposes also fills in a missing permutation, and drops one that moves nothing.
func mergeTransposes(e *rewrite.Editor, n *graph.Node, op operator.Transpose) {
	x, perm := n.In[0], slices.Clone(op.Perm)
	if len(perm) == 0 && !x.Ranked() {
		return
	}
	for axis := x.Rank() - 1; len(op.Perm) == 0 && axis >= 0; axis-- {
		perm = append(perm, axis)
	}
	if inner, first, ok := rewrite.MadeBy[operator.Transpose](x); ok && len(first.Perm) == len(perm) {
		x = inner.In[0]
		for i, axis := range perm {
			perm[i] = first.Perm[axis]
		}
	}
	if slices.IsSorted(perm) {
		e.Replace(n.Out[0], x)
	} else if x != n.In[0] || len(op.Perm) == 0 {
		e.Replace(n.Out[0], e.Apply(operator.Transpose{Perm: perm}, x))
	}
}
