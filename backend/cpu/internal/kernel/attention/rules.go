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
