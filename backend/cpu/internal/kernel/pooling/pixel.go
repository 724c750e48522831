package pooling

import (
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// PixelPool is a MaxPool, an AveragePool or a GlobalAveragePool of images whose channels are last.
// It has only a backward kernel.
type PixelPool struct{ Pool operator.Operator }

// Signature implements [operator.Operator].
func (PixelPool) Signature() operator.Signature { return "x:T -> y:T" }

// Infer implements [operator.Operator].
func (op PixelPool) Infer(in []operator.Info) ([]operator.Info, error) {
	return layout.Infer(op.Pool, in[0])
}

// Derivative implements [operator.Differentiable].
func (op PixelPool) Derivative(in []operator.Info) operator.Derivative {
	return op.Pool.(operator.Differentiable).Derivative(in)
}

// Rules returns the rewrites that the package's kernels call for. They need those of package layout.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("channels stay last", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op operator.Backward) {
		switch op.Of.(type) {
		case operator.MaxPool, operator.AveragePool, operator.GlobalAveragePool:
		default:
			return
		}
		x := op.Forward(graph.Infos(n.In))[0]
		if x.Rank() < 3 || !tensor.Float32.Holds(x.DType) {
			return
		}
		// A gradient comes from the end of a model, before any convolution has moved its channels.
		const fewChannels = 4
		if channels, _ := x.Shape[1].Int(); channels > fewChannels || layout.ReadsLast(n) {
			layout.Backward(e, n, op, PixelPool{op.Of}, 1)
		}
	})}
}
