package standard

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// roundBlocksInKernel leaves it to a MatMulNBits to round each block of its input to 8 bits, where the file does so first:
//
//	blocks = Reshape(x, [-1, size])
//	scale  = Max(ReduceMax(Abs(blocks), 1), tiny) / 127
//	input  = Reshape(DequantizeLinear(QuantizeLinear(blocks, scale), scale), Shape(x))
//
// That is how ONNX's own operators say [quant.AccuracyInt8].
func roundBlocksInKernel(e *rewrite.Editor, n *graph.Node, op quant.MatMulNBits) {
	restore, reshape, reshaped := rewrite.MadeBy[operator.Reshape](n.In[0])
	rounded := n.In[0]
	if reshaped {
		rounded = restore.In[0]
	}
	x := beforeRounding(rounded)
	if x == nil || !x.Shape[1].Is(op.BlockSize) || op.K%op.BlockSize != 0 || op.AccuracyLevel != 0 {
		return
	}
	if reshaped {
		x = e.Apply(reshape, x, restore.In[1])
	}
	op.AccuracyLevel = quant.AccuracyInt8
	e.Replace(n.Out[0], e.Apply(op, append([]*graph.Value{x}, n.In[1:]...)...))
}

// beforeRounding returns the float32 matrix whose rows, each rounded to 127 steps on either side of 0, are v; or else nil.
func beforeRounding(v *graph.Value) *graph.Value {
	const tiny = 1e-29
	x, axes := rewrite.Var(), rewrite.Var()
	peak := rewrite.Op[operator.ReduceMax](rewrite.Op[operator.Abs](x), axes)
	bounded := rewrite.Either(rewrite.Op[operator.Clamp](peak), rewrite.Op[operator.Relu](peak))
	steps := rewrite.Var().Where(func(v *graph.Value) bool { return isFilledWith(v, math.MaxInt8) })
	scale := rewrite.Op[operator.Div](bounded, steps)
	codes := rewrite.Op[quant.QuantizeLinear](x, scale)
	m := rewrite.Op[quant.DequantizeLinear](codes, scale).Shared().Match(v)
	if m == nil || m.Of(x).Rank() != 2 || m.Of(x).DType != tensor.Float32 {
		return nil
	}
	byRow := quant.Granularity{Axis: 0}
	clamp := m.Of(bounded).Producer.Op.(operator.Activator).Activation()
	reduced, _ := operator.Reduction(m.Of(peak).Producer.Op.(operator.ReduceMax)).Axes(m.Of(x).Info, m.Of(axes).Info)
	if v.Producer.Op != (quant.DequantizeLinear{Granularity: byRow}) || m.Of(codes).Producer.Op != (quant.QuantizeLinear{To: tensor.Int8, Granularity: byRow}) ||
		clamp.Alpha > tiny || clamp.Beta < math.MaxFloat32 || !slices.Equal(reduced, []int{1}) {
		return nil
	}
	return m.Of(x)
}
