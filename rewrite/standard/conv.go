package standard

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// convRules move a convolution's neighbours into it.
func convRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("BatchNorm by constants", rewrite.Fuse, constantBatchNorm),
		rewrite.On("bias after Conv", rewrite.Absorb, separateBias[operator.Conv]).When(isLinearConv),
		rewrite.On("bias after Conv", rewrite.Absorb, separateBias[operator.ConvTranspose]).When(isLinearConv),
		rewrite.On("Conv and padding", rewrite.Absorb, convPadding),
		rewrite.On("Conv and factor", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Mul) {
			for i, y := range n.In {
				adjustConv(e, n, y, perChannel(n.In[1-i], y), nil)
			}
		}),
		rewrite.On("Conv and bias", rewrite.Absorb, func(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
			for i, y := range n.In {
				adjustConv(e, n, y, nil, perChannel(n.In[1-i], y))
			}
		}),
		absorbResidual[operator.Conv]("Conv and residual", isLinearConv),
		absorbActivation("Conv and activation", func(op *operator.Conv) *operator.Activation { return &op.Activation }),
		absorbActivation("Conv and activation", func(op *operator.ConvTranspose) *operator.Activation { return &op.Activation }),
		rewrite.On("BatchNorm as arithmetic", rewrite.Decompose, decomposeBatchNorm),
		rewrite.On("Conv in parts", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
			decomposeConv(e, n, operator.Conv{Window: op.Window, Group: op.Group}, op.Activation)
		}),
		rewrite.On("ConvTranspose in parts", rewrite.Decompose, func(e *rewrite.Editor, n *graph.Node, op operator.ConvTranspose) {
			act := op.Activation
			op.Activation = operator.Activation{}
			decomposeConv(e, n, op, act)
		}),
	}
}

// isLinearConv reports whether n is a convolution or its transpose, with neither residual nor activation.
func isLinearConv(n *graph.Node) bool {
	switch op := n.Op.(type) {
	case operator.Conv:
		return op.Activation.Kind == operator.ActNone && n.Input(operator.LayerResidual) == nil
	case operator.ConvTranspose:
		return op.Activation.Kind == operator.ActNone
	}
	return false
}

// linearConv returns the node that makes v for one reader, if it passes [isLinearConv].
func linearConv(v *graph.Value) *graph.Node {
	if n, _, ok := rewrite.SolelyMadeBy[operator.Operator](v); ok && isLinearConv(n) {
		return n
	}
	return nil
}

// perChannel is [channelValues] for the result y of a linear convolution, and else nil.
func perChannel(c, y *graph.Value) []float64 {
	if linearConv(y) == nil {
		return nil
	}
	return channelValues(c, y)
}

// channelValues returns, for each channel of y, the element of a constant that varies along no other axis; or else nil.
func channelValues(c, y *graph.Value) []float64 {
	if c.Const == nil || y.Rank() < 2 || c.Rank() > y.Rank() || c.DType != y.DType {
		return nil
	}
	channels, fixed := y.Shape[1].Int()
	switch axis := c.Rank() - y.Rank() + 1; {
	case fixed && c.Len() == 1:
		return slices.Repeat(c.Const.Floats(), channels)
	case fixed && axis >= 0 && c.Shape[axis].Is(channels) && c.Len() == channels:
		return c.Const.Floats()
	}
	return nil
}

// adjustConv replaces n, which multiplies each channel of y by a factor and adds
// a term, by the convolution that makes y with another weight and bias.
func adjustConv(e *rewrite.Editor, n *graph.Node, y *graph.Value, factors, terms []float64) bool {
	conv := linearConv(y)
	if conv == nil || len(factors)+len(terms) == 0 {
		return false
	}
	if !mayScaleWeights(e, conv, n.Out[0], factors) || terms != nil && !mayJoinSums(e, conv, terms) {
		return false
	}
	w, bias := conv.In[1], make([]float64, max(len(factors), len(terms)))
	if earlier := conv.Input(2); earlier != nil {
		if earlier.Const == nil {
			return false
		}
		bias = earlier.Const.Floats()
	}
	if factors != nil {
		w = scaledWeight(e, conv, factors)
		if w == nil {
			return false
		}
	}
	for i, factor := range factors {
		bias[i] *= factor
	}
	for i, term := range terms {
		bias[i] += term
	}
	e.Replace(n.Out[0], e.Apply(conv.Op, conv.In[0], w, floatConstant(e, y.DType, bias, len(bias))))
	return true
}

// scaledWeight returns the weight that makes each output channel larger by a factor, or nil.
func scaledWeight(e *rewrite.Editor, conv *graph.Node, factors []float64) *graph.Value {
	w := conv.In[1]
	// A narrow weight could overflow, and a shared one would be held twice.
	if w.Const == nil || w.SoleReader() == nil || !w.DType.Holds(tensor.Float32) || slices.ContainsFunc(factors, isLargeFactor) {
		return nil
	}
	dims := slices.Repeat([]int{1}, w.Rank())
	dims[0] = w.Dims()[0]
	if op, transposed := conv.Op.(operator.ConvTranspose); transposed {
		var spread []float64
		dims[1] = w.Dims()[1]
		for input := range dims[0] {
			group := input / (dims[0] / cmp.Or(op.Group, 1))
			spread = append(spread, factors[group*dims[1]:][:dims[1]]...)
		}
		factors = spread
	}
	return e.Fold(operator.Mul{}, w, floatConstant(e, w.DType, factors, dims...))
}

// convPadding makes zeros that a Pad adds around an image part of the window.
func convPadding(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
	pad, padOp, ok := rewrite.MadeBy[operator.Pad](n.In[0])
	spec, rank := window.Spec(op.Window), n.In[0].Rank()
	if !ok || padOp.Mode != operator.PadConstant || spec.Same() || rank < 3 {
		return
	}
	if value := pad.Input(2); value != nil {
		if v, known := value.Float(); !known || v != 0 {
			return
		}
	}
	added, known := pad.In[1].Ints()
	axes := lists.Range(0, rank)
	if listed := pad.Input(operator.PadAxes); known && listed != nil {
		axes, known = listed.Ints()
	}
	if !known || len(added) != 2*len(axes) || slices.ContainsFunc(added, func(n int) bool { return n < 0 }) {
		return
	}
	op.Pads, op.AutoPad = make([]int, 2*(rank-2)), ""
	for i := range rank - 2 {
		op.Pads[i], op.Pads[rank-2+i] = spec.Axis(i).Before, spec.Axis(i).After
	}
	for i, axis := range axes {
		before, after := added[i], added[len(axes)+i]
		if spatial := (axis+rank)%rank - 2; spatial >= 0 {
			op.Pads[spatial] += before
			op.Pads[rank-2+spatial] += after
		} else if before != 0 || after != 0 {
			return
		}
	}
	e.Replace(n.Out[0], e.Apply(op, pad.In[0], n.In[1], n.Input(2), n.Input(operator.LayerResidual)))
}

func decomposeConv(e *rewrite.Editor, n *graph.Node, plain operator.Operator, act operator.Activation) {
	if residual := n.Input(operator.LayerResidual); residual != nil || act.Operator() != nil {
		y := e.Apply(plain, n.In[0], n.In[1], n.Input(2))
		e.Replace(n.Out[0], e.Activate(addTerms(e, y, residual), act))
	}
}
