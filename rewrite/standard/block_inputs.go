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
	byRow := quant.Granularity{Axis: 0}
	dequantize, widen, ok := rewrite.MadeBy[quant.DequantizeLinear](v)
	if !ok || widen.Granularity != byRow || dequantize.Input(2) != nil {
		return nil
	}
	quantize, narrow, ok := rewrite.MadeBy[quant.QuantizeLinear](dequantize.In[0])
	if !ok || narrow != (quant.QuantizeLinear{To: tensor.Int8, Granularity: byRow}) || quantize.Input(2) != nil {
		return nil
	}
	x, scale := quantize.In[0], quantize.In[1]
	if x.Rank() != 2 || x.DType != tensor.Float32 || scale != dequantize.In[1] || !isPeakStep(scale, x) {
		return nil
	}
	return x
}

// isPeakStep reports whether scale is a 127th of the largest size in each row of x, or of a tiny number if that is more.
func isPeakStep(scale, x *graph.Value) bool {
	const tiny = 1e-29
	divide, _, ok := rewrite.MadeBy[operator.Div](scale)
	if !ok || !isFilledWith(divide.In[1], math.MaxInt8) {
		return false
	}
	bound, activator, ok := rewrite.MadeBy[operator.Activator](divide.In[0])
	if !ok {
		return false
	}
	if clamp := activator.Activation(); clamp.Kind != operator.ActClamp || clamp.Alpha > tiny || clamp.Beta < math.MaxFloat32 {
		return false
	}
	peak, reduction, ok := rewrite.MadeBy[operator.ReduceMax](bound.In[0])
	if !ok || peak.Input(1) == nil {
		return false
	}
	axes, _ := operator.Reduction(reduction).Axes(peak.In[0].Info, peak.In[1].Info)
	sizes, _, ok := rewrite.MadeBy[operator.Abs](peak.In[0])
	return ok && sizes.In[0] == x && slices.Equal(axes, []int{1})
}
