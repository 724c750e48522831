package quantized

import (
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

func layerRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("integer layer", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, _ quant.MatMulInteger) {
			if n.In[1].Rank() == 2 {
				lowerProduct(e, n, nil)
			}
		}),
		rewrite.On("integer layer", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op quant.ConvInteger) {
			lowerProduct(e, n, &op)
		}),
		rewrite.On("integer layer and residual", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
			for i, y := range n.In {
				layer, op, ok := rewrite.SolelyMadeBy[IntegerLayer](y)
				if ok && op.isAffine() && layer.Input(layerResidual) == nil && sameType(y, n.In[1-i]) {
					e.Replace(n.Out[0], e.Apply(op, withInput(layer, layerResidual, n.In[1-i])...))
					return
				}
			}
		}),
		rewrite.On("integer layer and activation", rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, activator operator.Activator) {
			if layer, op, ok := rewrite.SolelyMadeBy[IntegerLayer](n.In[0]); ok && op.isAffine() {
				op.Activation = activator.Activation()
				e.Replace(n.Out[0], e.Apply(op, layer.In...))
			}
		}),
	}
}

func sameType(a, b *graph.Value) bool {
	return a.DType == b.DType && a.Ranked() && b.Ranked() && a.Shape.Same(b.Shape)
}

// withInput returns the inputs of n, with v for input i.
func withInput(n *graph.Node, i int, v *graph.Value) []*graph.Value {
	in := make([]*graph.Value, max(len(n.In), i+1))
	copy(in, n.In)
	in[i] = v
	return in
}

// isAffine reports whether the layer ends with its scaled sums.
func (op IntegerLayer) isAffine() bool {
	return op.To == tensor.Float32 && op.Slope == nil && op.Activation.Kind == operator.ActNone
}

// growingLayer is an IntegerLayer that takes in the readers of its result, one by one.
type growingLayer struct {
	IntegerLayer
	in       [layerInputs]*graph.Value
	result   *graph.Value // that it stands for so far
	trailing int          // the result's axes after its channels
}

func lowerProduct(e *rewrite.Editor, n *graph.Node, conv *quant.ConvInteger) {
	x, w, xZero, wZero := n.In[0], n.In[1], n.Input(2), n.Input(3)
	if w.Const == nil || w.Len() == 0 || !x.Ranked() || xZero != nil && xZero.Len() != 1 {
		return
	}
	l := growingLayer{IntegerLayer: IntegerLayer{Conv: conv, To: tensor.Int32}, result: n.Out[0]}
	outputs := w.Dims()[1]
	if conv != nil {
		outputs, l.trailing = w.Dims()[0], w.Rank()-2
	}
	l.WeightZero, l.Offset = make([]int32, outputs), make([]int32, outputs)
	l.Scale, l.Bias = slices.Repeat([]float32{1}, outputs), make([]float32, outputs)
	if wZero != nil && !eachChannel(wZero, outputs, 0, func(i int, zero float64) { l.WeightZero[i] = int32(zero) }) {
		return
	}
	for l.absorb(e, l.result.SoleReader()) {
		l.result = l.result.SoleReader().Out[0]
	}
	if conv != nil {
		x = layout.Last(e, x)
	}
	if x.DType == tensor.Int8 {
		if xZero == nil {
			xZero = e.Scalar(tensor.Int8, 0)
		}
		x, xZero = flipSign(e, x), flipSign(e, xZero)
	}
	l.in[layerInput], l.in[layerWeight], l.in[layerZero] = x, w, xZero
	y := e.Apply(l.IntegerLayer, l.in[:]...)
	if l.result.DType == tensor.Int8 {
		y = flipSign(e, y)
	}
	if conv != nil {
		y = layout.First(e, y)
	}
	e.Replace(l.result, y)
}

// eachChannel calls use for each channel, if c is a constant that varies at most
// along an axis of so many channels with trailing axes after it.
func eachChannel(c *graph.Value, channels, trailing int, use func(channel int, value float64)) bool {
	axis := c.Rank() - 1 - trailing
	if c.Const == nil || c.Len() != 1 && (c.Len() != channels || axis < 0 || !c.Shape[axis].Is(channels)) {
		return false
	}
	values := c.Const.Floats()
	for channel := range channels {
		use(channel, values[channel%len(values)])
	}
	return true
}

// subtractsExactly reports whether a term meets sums that have not been rounded. Scaled one by one, the two would no longer cancel.
func (l *growingLayer) subtractsExactly() bool {
	for i, bias := range l.Bias {
		if bias != 0 && l.in[layerScale] == nil && rounding.PowerOfTwo(float64(l.Scale[i])) {
			return true
		}
	}
	return false
}

// absorb takes in n, which may be nil, if it can.
func (l *growingLayer) absorb(e *rewrite.Editor, n *graph.Node) bool {
	if n == nil || n.Out[0].Rank() != l.result.Rank() {
		return false
	}
	other := n.In[0]
	if other == l.result {
		other = n.Input(1)
	}
	each := func(c *graph.Value, use func(channel int, value float64)) bool {
		return c.DType == l.result.DType && eachChannel(c, len(l.Scale), l.trailing, use)
	}
	_, adds := n.Op.(operator.Add)
	_, multiplies := n.Op.(operator.Mul)
	if (adds || multiplies) && l.To == tensor.Float32 && rounding.Shows(e.Graph, n.Out[0]) {
		return false // the layer joins all factors and terms into one of each
	}
	switch op := n.Op.(type) {
	case operator.Cast:
		if l.To == tensor.Int32 && op.To == tensor.Float32 {
			l.To = op.To
			return true
		}
	case operator.Add:
		if l.To == tensor.Int32 {
			return each(other, func(i int, term float64) { l.Offset[i] += int32(term) })
		}
		return l.isAffine() && each(other, func(i int, term float64) { l.Bias[i] += float32(term) })
	case operator.Mul:
		if l.subtractsExactly() {
			return false
		}
		multiply := func(i int, factor float64) { l.Scale[i] *= float32(factor); l.Bias[i] *= float32(factor) }
		if !l.isAffine() || other.Const != nil {
			return l.isAffine() && each(other, multiply)
		}
		if l.in[layerScale] != nil || slices.ContainsFunc(l.Bias, func(bias float32) bool { return bias != 0 }) {
			return false
		}
		// Dynamic quantisation multiplies the input's scale with the weight's first.
		if product, _, ok := rewrite.MadeBy[operator.Mul](other); ok {
			for i, scale := range product.In {
				if scale.Len() == 1 && each(product.In[1-i], multiply) {
					other = scale
					break
				}
			}
		}
		if other.Len() == 1 && other.DType == tensor.Float32 {
			l.in[layerScale] = other
			return true
		}
	case operator.PRelu:
		slope := make([]float32, len(l.Scale))
		if l.isAffine() && n.In[0] == l.result && each(other, func(i int, value float64) { slope[i] = float32(value) }) {
			l.Slope = slope
			return true
		}
	case operator.Activator:
		if l.isAffine() {
			l.Activation = op.Activation()
			return true
		}
	case quant.QuantizeLinear:
		coding, ok := qdq.Quantizes(n)
		if ok && l.To == tensor.Float32 && l.Slope == nil && l.Activation.Kind <= operator.ActClamp {
			l.To, l.Coding = tensor.Uint8, coding
			if coding.DType == tensor.Int8 {
				l.Coding.DType, l.Coding.Zero = tensor.Uint8, coding.Zero+128
			}
			return true
		}
	}
	return false
}
