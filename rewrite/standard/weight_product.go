package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
)

// weightProduct is an FC or a MatMul, with no activation, whose weight is a dequantised constant matrix.
type weightProduct struct {
	result, x, bias, residual *graph.Value
	weight                    *graph.Node // the DequantizeLinear
	outputAxis                int         // of the codes
}

func weightProductOf(n *graph.Node) (p weightProduct, ok bool) {
	var transposed bool
	switch op := n.Op.(type) {
	case operator.FC:
		transposed, ok = op.TransposeW, op == operator.FC{TransposeW: op.TransposeW}
	case operator.MatMul:
		transposed, ok = op.TransposeB, !op.TransposeA && op.Scale == 0
	}
	if !ok || n.In[1].Rank() != 2 {
		return p, false
	}
	w := n.In[1]
	if source, op, ok := rewrite.MadeBy[operator.Transpose](w); ok && slices.Equal(op.Perm, []int{1, 0}) {
		w, transposed = source.In[0], !transposed
	}
	p.result, p.x, p.bias, p.residual = n.Out[0], n.In[0], n.Input(operator.LayerBias), n.Input(operator.LayerResidual)
	if !transposed {
		p.outputAxis = 1
	}
	p.weight, _, ok = rewrite.MadeBy[quant.DequantizeLinear](w)
	return p, ok && rewrite.Foldable(p.weight)
}
