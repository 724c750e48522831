package liveconv

import (
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Rules returns the rules that lead to the package's kernels. They need those of package layout.
func Rules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("channels last", rewrite.Lower, lowerConv),
		rewrite.On("channels last", rewrite.Lower, lowerBackward),
		rewrite.On("Conv's gradient and residual", rewrite.Lower, absorbResidual),
		rewrite.On("Conv's gradient and a clamp's", rewrite.Lower, absorbGate),
	}
}

// suits reports whether a convolution can be computed in float32, by a weight of known dims.
func suits(x, w operator.Info) bool {
	return x.DType.IsFloat() && x.DType != tensor.Float64 && x.Ranked() && w.Sized() && w.Len() > 0
}

func lowerConv(e *rewrite.Editor, n *graph.Node, op operator.Conv) {
	x, w, bias := n.In[inImage], n.In[inWeight], n.Input(inBias)
	if suits(x.Info, w.Info) && (w.Const == nil || bias != nil && bias.Const == nil) {
		e.Replace(n.Out[0], layout.First(e, e.Apply(LiveConv{op}, layout.Last(e, x), w, bias, layout.Last(e, n.Input(inResidual)))))
	}
}

// lowerBackward gives each gradient a node of its own, so that the input's can take in its neighbours.
func lowerBackward(e *rewrite.Editor, n *graph.Node, op operator.Backward) {
	conv, ok := op.Of.(operator.Conv)
	if !ok {
		return
	}
	forward, gradient := op.Forward(graph.Infos(n.In)), n.In[len(n.In)-1]
	if !suits(forward[inImage], forward[inWeight]) || !gradient.Ranked() {
		return
	}
	x, dy := n.In[inImage], layout.Last(e, gradient)
	var gradients [inResidual + 1]*graph.Value
	if op.Inputs[inWeight].Wanted {
		copy(gradients[inWeight:], e.Add(ConvWeightGradient{conv, forward[inWeight].Dims()}, layout.Last(e, x), dy).Out)
	} else if op.Inputs[inBias].Wanted {
		rows := e.Apply(operator.Flatten{Axis: -1}, dy)
		gradients[inBias] = e.Apply(operator.ReduceSum{}, rows, e.IntVector(0))
	}
	if op.Inputs[inImage].Wanted {
		if !op.Inputs[inImage].DimsOnly {
			x = e.Dims(x)
		}
		gradients[inImage] = layout.First(e, e.Apply(ConvImageGradient{Conv: conv}, dy, n.In[inWeight], x))
	}
	gradients[inResidual] = gradient
	for i, v := range n.Out {
		if v.Present() {
			e.Replace(v, gradients[i])
		}
	}
}

func absorbResidual(e *rewrite.Editor, n *graph.Node, _ operator.Add) {
	for i, dx := range n.In {
		conv, op, ok := rewrite.SolelyMadeBy[ConvImageGradient](dx)
		if other := n.In[1-i]; ok && len(conv.In) <= inResidual && other.Ranked() && other.Shape.Same(dx.Shape) && other != dx {
			e.Replace(n.Out[0], e.Apply(op, conv.In[0], conv.In[inWeight], conv.In[inDims], other))
			return
		}
	}
}

func absorbGate(e *rewrite.Editor, n *graph.Node, backward operator.Backward) {
	var clamp operator.Activation
	switch op := backward.Of.(type) {
	case operator.Relu, operator.Clamp:
		clamp = op.(operator.Activator).Activation()
	default:
		return
	}
	y, dy := n.In[1], n.In[2]
	if conv, op, ok := rewrite.SolelyMadeBy[ConvImageGradient](dy); ok && conv.Input(inGate) == nil {
		op.Lo, op.Hi = clamp.Alpha, clamp.Beta
		e.Replace(n.Out[0], e.Apply(op, conv.In[0], conv.In[inWeight], conv.In[inDims], conv.Input(inResidual), y))
	}
}
