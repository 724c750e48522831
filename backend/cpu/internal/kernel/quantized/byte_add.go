package quantized

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/tensor"
)

// ByteAdd gives the codes of the sum of two tensors of codes, which have the same dims.
type ByteAdd struct{ simd.ByteSum }

// Signature implements [operator.Operator].
func (ByteAdd) Signature() operator.Signature { return "a:uint8 b:uint8 -> y:uint8" }

// Infer implements [operator.Operator].
func (ByteAdd) Infer(in []operator.Info) ([]operator.Info, error) {
	return in[:1], checkSameSize(in[1], in[0])
}

func lowerAdd(e *rewrite.Editor, n *graph.Node, _ quant.QuantizeLinear) {
	to, quantized := qdq.Quantizes(n)
	total, clamp := n.In[0], operator.Activation{}
	if source, op, ok := rewrite.SolelyMadeBy[operator.Activator](total); ok && op.Activation().Kind == operator.ActClamp {
		total, clamp = source.In[0], op.Activation()
	}
	add, _, ok := rewrite.SolelyMadeBy[operator.Add](total)
	if !ok || !quantized || to.DType != tensor.Uint8 {
		return
	}
	a, fromA, okA := qdq.Dequantized(add.In[0])
	b, fromB, okB := qdq.Dequantized(add.In[1])
	if !okA || !okB || a.DType != tensor.Uint8 || !sameType(a, b) {
		return
	}
	sum := simd.ByteSum{A: fromA.Scale / to.Scale, B: fromB.Scale / to.Scale, Zero: to.Zero}
	if max(sum.A, sum.B) > 256 {
		return // the shift would cancel too many digits
	}
	sum.Shift = -sum.A*float32(fromA.Zero) - sum.B*float32(fromB.Zero)
	sum.Lo, sum.Hi = codeBounds(clamp, to)
	e.Replace(n.Out[0], e.Apply(ByteAdd{sum}, a, b))
}

func absorbAdd(e *rewrite.Editor, n *graph.Node, add ByteAdd) {
	for i, y := range n.In {
		if layer, op, ok := rewrite.SolelyMadeBy[IntegerLayer](y); ok && layer.Input(layerResidual) == nil {
			op.Sum = add.ByteSum
			e.Replace(n.Out[0], e.Apply(op, withInput(layer, layerResidual, n.In[1-i])...))
			return
		}
		add.A, add.B = add.B, add.A
	}
}

type byteAdd struct {
	backend.In2[ByteAdd, uint8, uint8, uint8]
}

func (k byteAdd) Bind(op ByteAdd, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.In[0].Len(), 0.12, func(f *backend.Frame, _, lo, hi int) {
		a, b, y := k.Args(f)
		simd.AddBytes(y[lo:hi], a[lo:hi], b[lo:hi], &op.ByteSum)
	}), nil
}
