package layout

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func sinkRules() []rewrite.Rule {
	const name = "channels stay last"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Lower, sinkPointwise),
		rewrite.On(name, rewrite.Lower, sinkPointwiseBackward),
		rewrite.On(name, rewrite.Lower, sinkConcat),
		rewrite.On(name, rewrite.Lower, adoptTranspose),
		sink(name, func(e *rewrite.Editor, n *graph.Node, _ operator.Shape, x image) {
			e.Replace(n.Out[0], e.Apply(operator.Gather{}, e.Apply(operator.Shape{}, x.last), e.IntVector(x.moved...)))
		}),
		sink(name, func(e *rewrite.Editor, n *graph.Node, op operator.Resize, x image) {
			op.Axes = x.axes(op.Axes)
			if len(op.Axes) == 0 {
				op.Axes = x.moved
			}
			replace(e, n, op, x.last, n.Input(1), n.Input(2), n.Input(3))
		}),
		sink(name, func(e *rewrite.Editor, n *graph.Node, op operator.Pad, x image) {
			if axes, ok := x.listed(n.Input(3), len(x.moved)); ok {
				replace(e, n, op, x.last, n.In[1], n.Input(2), e.IntVector(axes...))
			}
		}),
		sink(name, func(e *rewrite.Editor, n *graph.Node, op operator.Slice, x image) {
			if axes, ok := x.listed(n.Input(3), n.In[1].Len()); ok {
				replace(e, n, op, x.last, n.In[1], n.In[2], e.IntVector(axes...), n.Input(4))
			}
		}),
		sink(name, func(e *rewrite.Editor, n *graph.Node, op operator.Split, x image) {
			op.Axis = x.axis(op.Axis)
			replace(e, n, op, x.last, n.Input(1))
		}),
		sink(name, func(e *rewrite.Editor, n *graph.Node, op operator.Softmax, x image) {
			op.Axis = x.axis(op.Axis)
			if op.Axis == len(x.moved)-1 {
				replace(e, n, op, x.last)
			}
		}),
		sink(name, sinkReshape),
		sink(name, sinkSqueeze),
		sink(name, sinkUnsqueeze),
		sinkReduction[operator.ReduceMean](name), sinkReduction[operator.ReduceSum](name), sinkReduction[operator.ReduceMax](name),
		sinkReduction[operator.ReduceL2](name),
	}
}

// image is an operator's input as it is with channels last.
type image struct {
	last  *graph.Value
	moved []int // where each axis went
}

func imageOf(v *graph.Value) image { return image{v.Producer.In[0], toFirst(v.Rank())} }

func (x image) axis(axis int) int { return x.moved[(axis+len(x.moved))%len(x.moved)] }

func (x image) axes(axes []int) []int {
	moved := make([]int, len(axes))
	for i, axis := range axes {
		moved[i] = x.axis(axis)
	}
	return moved
}

// listed returns where the axes in an input went, or the first count if it is absent.
func (x image) listed(axes *graph.Value, count int) ([]int, bool) {
	rank := len(x.moved)
	if axes == nil {
		return x.moved[:min(count, rank)], count > 0 && count <= rank
	}
	list, known := axes.Ints()
	if !known || len(list) == 0 || slices.Min(list) < -rank || slices.Max(list) >= rank {
		return nil, false
	}
	return x.axes(list), true
}

// sink returns a rule for the valid nodes whose first input comes from [First].
func sink[Op operator.Operator](name string, move func(e *rewrite.Editor, n *graph.Node, op Op, x image)) rewrite.Rule {
	return rewrite.On(name, rewrite.Lower, func(e *rewrite.Editor, n *graph.Node, op Op) {
		if IsLast(n.In[0]) && n.Infer() == nil {
			move(e, n, op, imageOf(n.In[0]))
		}
	})
}

// replace puts an operator on channels-last images in the place of n.
func replace(e *rewrite.Editor, n *graph.Node, op operator.Operator, in ...*graph.Value) {
	for i, v := range e.Add(op, in...).Out {
		e.Replace(n.Out[i], First(e, v))
	}
}

func sinkPointwise(e *rewrite.Editor, n *graph.Node, _ operator.Pointwise) {
	rank := n.Out[0].Rank()
	if !slices.ContainsFunc(n.In, func(v *graph.Value) bool { return IsLast(v) && v.Rank() == rank }) {
		return
	}
	in := slices.Clone(n.In)
	for i, v := range in {
		if v == nil || v.Len() == 1 && !IsLast(v) {
			continue
		}
		if missing := rank - v.Rank(); missing > 0 {
			axes := make([]int, missing)
			for axis := range axes {
				axes[axis] = axis
			}
			v = e.Fold(operator.Unsqueeze{}, v, e.IntVector(axes...))
		}
		in[i] = Last(e, v)
	}
	replace(e, n, n.Op, in...)
}

func sinkConcat(e *rewrite.Editor, n *graph.Node, op operator.Concat) {
	rank, moved := n.Out[0].Rank(), 0
	for _, v := range n.In {
		if v.Rank() != rank {
			return
		}
		if IsLast(v) {
			moved++
		}
	}
	if 2*moved < len(n.In) {
		return
	}
	in := make([]*graph.Value, len(n.In))
	for i, v := range n.In {
		in[i] = Last(e, v)
	}
	op.Axis = image{moved: toFirst(rank)}.axis(op.Axis)
	replace(e, n, op, in...)
}

// adoptTranspose treats the model's own changes of an image's layout as it does ours.
func adoptTranspose(e *rewrite.Editor, n *graph.Node, op operator.Transpose) {
	const imageRank = 4 // sequences, of rank 3, are transposed for other reasons
	switch x := n.In[0]; {
	case IsLast(x) && slices.Equal(op.Perm, toLast(x.Rank())):
		e.Replace(n.Out[0], Last(e, x))
	case x.Rank() == imageRank && slices.Equal(op.Perm, toFirst(imageRank)):
		e.Replace(n.Out[0], First(e, x))
	}
}

// sinkReshape serves a change of the spatial axes alone, such as a vision transformer's from patches to tokens.
func sinkReshape(e *rewrite.Editor, n *graph.Node, _ operator.Reshape, x image) {
	before, after := n.In[0], n.Out[0]
	if after.Rank() < 3 || !after.Shape[:2].Same(before.Shape[:2]) {
		return
	}
	// The batch keeps its size, whatever that is.
	if dims, fixed := InfoLast(after.Info).Shape[1:].Ints(); fixed && !slices.Contains(dims, 0) {
		replace(e, n, operator.Reshape{}, x.last, e.IntVector(append([]int{0}, dims...)...))
	}
}

func sinkSqueeze(e *rewrite.Editor, n *graph.Node, op operator.Squeeze, x image) {
	axes, ok := x.listed(n.Input(1), 0)
	if ok && n.Out[0].Rank() >= 3 && slices.Min(axes) > 0 && slices.Max(axes) < len(x.moved)-1 {
		replace(e, n, op, x.last, e.IntVector(axes...))
	}
}

func sinkUnsqueeze(e *rewrite.Editor, n *graph.Node, op operator.Unsqueeze, x image) {
	if !n.Out[0].Ranked() {
		return
	}
	y := image{moved: toFirst(n.Out[0].Rank())}
	if axes, ok := y.listed(n.In[1], 0); ok && slices.Min(axes) > 0 && slices.Max(axes) < len(y.moved)-1 {
		replace(e, n, op, x.last, e.IntVector(axes...))
	}
}

type reduction interface {
	operator.Operator
	operator.ReduceMean | operator.ReduceSum | operator.ReduceMax | operator.ReduceL2
}

func sinkReduction[Op reduction](name string) rewrite.Rule {
	return sink(name, func(e *rewrite.Editor, n *graph.Node, op Op, x image) {
		axes, ok := x.listed(n.Input(1), 0)
		if !ok {
			return
		}
		y := e.Apply(op, x.last, e.IntVector(axes...))
		if operator.Reduction(op).KeepDims {
			e.Replace(n.Out[0], First(e, y))
		} else if slices.Contains(axes, len(x.moved)-1) { // what is left is in order
			e.Replace(n.Out[0], y)
		}
	})
}
