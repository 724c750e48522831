package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

func reshapeRules() []rewrite.Rule {
	const merge = "merge reshapes"
	return []rewrite.Rule{
		rewrite.On(merge, rewrite.Canonical, mergeReshapes[operator.Reshape]),
		rewrite.On(merge, rewrite.Canonical, mergeReshapes[operator.Flatten]),
		rewrite.On(merge, rewrite.Canonical, mergeReshapes[operator.Squeeze]),
		rewrite.On(merge, rewrite.Canonical, mergeReshapes[operator.Unsqueeze]),
		rewrite.On("constant reshape target", rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.Reshape) {
			if n.In[1].Const == nil {
				replaceByReshape(e, n.Out[0], n.In[0])
			}
		}),
		rewrite.On("read dims at their origin", rewrite.Canonical, readDimsAtOrigin),
	}
}

func mergeReshapes[Op any](e *rewrite.Editor, n *graph.Node, _ Op) {
	if inner := n.In[0].Producer; reshapes(inner) {
		replaceByReshape(e, n.Out[0], inner.In[0])
	}
}

// replaceByReshape puts x, reshaped to a constant target, in the place of y, if such a target gives y's dims.
func replaceByReshape(e *rewrite.Editor, y, x *graph.Value) {
	if sameDims(x, y) {
		e.Replace(y, x)
		return
	}
	target := constantTarget(x.Shape, y.Shape)
	if !x.Ranked() || !y.Ranked() || target == nil || slices.Contains(y.Shape, tensor.Fixed(0)) {
		return
	}
	// Beside numbers alone, the count of elements decides a -1. A copied dim may be 0, and then it does not.
	if v := e.Apply(operator.Reshape{}, x, e.IntVector(target...)); !slices.Contains(target, 0) || sameDims(v, y) {
		e.Replace(y, v)
	}
}

// readDimsAtOrigin takes each dim that a Shape gives from the earliest value that has it.
// That merges the shape arithmetic of all layers, and leaves fusions free to absorb the input.
func readDimsAtOrigin(e *rewrite.Editor, n *graph.Node, _ operator.Shape) {
	x := n.In[0]
	isOrigin := func(d tensor.Dim) bool {
		_, fixed := d.Int()
		origin, _ := originOfDim(e.Graph, x, d)
		return !fixed && origin == x
	}
	if x.Rank() < 1 || x.Producer == nil && slices.ContainsFunc(x.Shape, isOrigin) {
		return
	}
	dims := make([]*graph.Value, x.Rank())
	for i, d := range x.Shape {
		if size, fixed := d.Int(); fixed {
			dims[i] = e.IntVector(size)
			continue
		}
		origin, axis := originOfDim(e.Graph, x, d)
		if origin == nil {
			return
		}
		dims[i] = e.Apply(operator.Gather{}, e.Apply(operator.Shape{}, origin), e.IntVector(axis))
	}
	e.Replace(n.Out[0], e.Apply(operator.Concat{}, dims...))
}

// originOfDim returns an input that the graph needs or the furthest ancestor of v that has dim d, and its axis, or nil.
func originOfDim(g *graph.Graph, v *graph.Value, d tensor.Dim) (origin *graph.Value, axis int) {
	origin, axis = firstWithDim(g.Inputs, d)
	if origin != nil {
		return origin, axis
	}
	for v.Producer != nil {
		var at int
		v, at = firstWithDim(v.Producer.In, d)
		if v == nil {
			break
		}
		origin, axis = v, at
	}
	return origin, axis
}

func firstWithDim(values []*graph.Value, d tensor.Dim) (*graph.Value, int) {
	for _, v := range values {
		for axis := 0; v != nil && v.Used() && axis < v.Rank(); axis++ {
			if v.Shape[axis].Same(d) {
				return v, axis
			}
		}
	}
	return nil, 0
}
