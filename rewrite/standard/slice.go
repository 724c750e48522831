package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func sliceRules() []rewrite.Rule {
	return []rewrite.Rule{
		rewrite.On("merge slices", rewrite.Canonical, mergeSlices),
		rewrite.On("split dims by slicing", rewrite.Canonical, splitDims),
	}
}

// sliceLists returns a Slice's starts, ends, axes from the start and steps, if they are known.
func sliceLists(n *graph.Node) (lists [4][]int, known bool) {
	for i := range lists {
		if v := n.Input(1 + i); v != nil {
			lists[i], known = v.Ints()
			if !known {
				return lists, false
			}
		}
	}
	for i := range lists[0] {
		if n.Input(operator.SliceAxes) == nil {
			lists[2] = append(lists[2], i)
		}
		if n.Input(operator.SliceSteps) == nil {
			lists[3] = append(lists[3], 1)
		}
	}
	for i, axis := range lists[2] {
		var err error
		lists[2][i], err = n.In[0].Axis(axis)
		if err != nil {
			return lists, false
		}
	}
	return lists, true
}

// mergeSlices joins slices of distinct axes, as exporters write x[..., ::2, ::2].
func mergeSlices(e *rewrite.Editor, n *graph.Node, op operator.Slice) {
	inner, _, ok := rewrite.MadeBy[operator.Slice](n.In[0])
	if !ok {
		return
	}
	first, firstKnown := sliceLists(inner)
	second, secondKnown := sliceLists(n)
	if !firstKnown || !secondKnown || slices.ContainsFunc(first[2], func(axis int) bool { return slices.Contains(second[2], axis) }) {
		return
	}
	in := []*graph.Value{inner.In[0]}
	for i := range first {
		in = append(in, e.IntVector(slices.Concat(first[i], second[i])...))
	}
	e.Replace(n.Out[0], e.Apply(op, in...))
}

// splitDims turns a Split of known values into Slices, since values are followed only through first outputs.
func splitDims(e *rewrite.Editor, n *graph.Node, op operator.Split) {
	if n.In[0].Values == nil || slices.ContainsFunc(n.Out, func(v *graph.Value) bool { return !v.Sized() }) {
		return
	}
	x, start := n.In[0], 0
	parts := make([]*graph.Value, len(n.Out))
	for i, v := range n.Out {
		_, size, _ := v.Around(op.Axis)
		parts[i] = e.Apply(operator.Slice{}, x, e.IntVector(start), e.IntVector(start+size), e.IntVector(op.Axis))
		start += size
	}
	replaceOutputs(e, n, parts...)
}
