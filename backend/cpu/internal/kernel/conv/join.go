package conv

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// joinRules join the neighbours of a window, once layouts are settled.
func joinRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("convolution before a window", rewrite.Finish, joinExpansion),
		rewrite.On("pointwise convolution after a window", rewrite.Finish, joinProjection),
		rewrite.On("mean after a window", rewrite.Finish, joinMean),
		rewrite.On("gate before a pointwise convolution", rewrite.Finish, joinGate),
	}
}

// blockInputsOf returns a copy of a block's inputs, absent ones too.
func blockInputsOf(n *graph.Node) []*graph.Value {
	in := make([]*graph.Value, blockInputs)
	copy(in, n.In)
	return in
}

func joinExpansion(e *rewrite.Editor, n *graph.Node, op WindowBlock) {
	conv, expand, ok := rewrite.SolelyMadeBy[DenseConv](n.In[0])
	if !ok || n.In[0].Rank() != 4 || n.Input(expandWeight) != nil || len(conv.In) > denseResidual || expand.Conv.Group > 1 {
		return
	}
	if operator.Differ(n.In[0].Shape[3], n.Out[1].Shape[3]) {
		return // the window has several outputs for each channel
	}
	w := conv.In[denseWeight]
	if _, pays := chooseScheme(expand, w.Info, conv.Out[0].Info, beatsFMA); pays || !cacheable(w) || w.Dims()[1] >= deepPixel && !isPointwise(expand.Conv, w.Dims()[2:]) {
		return
	}
	in := blockInputsOf(n)
	copy(in, conv.In)
	op.Expand = expand
	for i, v := range e.Add(op, in...).Out {
		e.Replace(n.Out[i], v)
	}
}

// cacheable reports whether a weight is small enough to be read again for each strip of rows.
func cacheable(w *graph.Value) bool { return w.Len() <= 256<<10 }

func joinProjection(e *rewrite.Editor, n *graph.Node, project DenseConv) {
	block, op, ok := rewrite.SolelyMadeBy[WindowBlock](n.In[0])
	if !ok || project.Planar || n.In[0].Rank() != 4 || block.Input(projectWeight) != nil || block.Out[1].Used() || n.Input(denseGate) != nil {
		return
	}
	w := n.In[denseWeight]
	if !isPointwise(project.Conv, w.Dims()[2:]) || !cacheable(w) || feedsWindow(n) {
		return
	}
	in := blockInputsOf(block)
	copy(in[projectWeight:], n.In[denseWeight:])
	op.Project = project.Conv
	e.Replace(n.Out[0], e.Apply(op, in...))
}

// feedsWindow reports whether a convolution widens its input for the next window
// alone, so that joining that one keeps more out of memory.
func feedsWindow(conv *graph.Node) bool {
	next, dims := conv.Out[0].SoleReader(), conv.In[denseWeight].Dims()
	if next == nil || dims[0] <= dims[1] || conv.Input(denseResidual) != nil || next.In[0] != conv.Out[0] {
		return false
	}
	_, ok := next.Op.(WindowBlock)
	return ok
}

func joinMean(e *rewrite.Editor, n *graph.Node, mean operator.ReduceMean) {
	block, _, ok := rewrite.MadeBy[WindowBlock](n.In[0])
	if !ok || block.Input(projectWeight) != nil || n.Input(1) == nil {
		return
	}
	if axes, known := operator.Reduction(mean).Axes(n.In[0].Info, n.In[1].Info); known && mean.KeepDims && slices.Equal(axes, spatialAxes(n.In[0])) {
		e.Replace(n.Out[0], block.Out[1])
	}
}

// joinGate takes in the last step of squeeze-and-excite.
func joinGate(e *rewrite.Editor, n *graph.Node, op DenseConv) {
	mul, _, ok := rewrite.SolelyMadeBy[operator.Mul](n.In[0])
	if !ok || op.Planar || n.Input(denseGate) != nil || !isPointwise(op.Conv, n.In[denseWeight].Dims()[2:]) {
		return
	}
	for i, x := range mul.In {
		gate, last := mul.In[1-i], x.Rank()-1
		if x.Shape.Same(n.In[0].Shape) && gate.Rank() == x.Rank() && gate.DType == x.DType &&
			gate.Shape[0].Same(x.Shape[0]) && gate.Shape[last].Same(x.Shape[last]) && gate.Shape[1:last].Size().Is(1) {
			e.Replace(n.Out[0], e.Apply(op, x, n.In[denseWeight], n.Input(denseBias), n.Input(denseResidual), gate))
			return
		}
	}
}
