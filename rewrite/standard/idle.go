package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// idleRules drop the nodes that give their input as it is.
func idleRules() []rewrite.Rule {
	const name = "drop idle movement"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Canonical, func(e *rewrite.Editor, n *graph.Node, _ operator.Identity) { e.Replace(n.Out[0], n.In[0]) }),
		rewrite.On(name, rewrite.Canonical, dropIfSameDims[operator.Reshape]),
		rewrite.On(name, rewrite.Canonical, dropIfSameDims[operator.Flatten]),
		rewrite.On(name, rewrite.Canonical, dropIfSameDims[operator.Squeeze]),
		rewrite.On(name, rewrite.Canonical, dropIfSameDims[operator.Expand]),
		rewrite.On(name, rewrite.Canonical, dropIfSameDims[operator.Tile]),
		rewrite.On(name, rewrite.Canonical, dropWholeSlice),
		rewrite.On(name, rewrite.Canonical, dropWholeSplit),
		rewrite.On(name, rewrite.Canonical, dropZeroPad),
		rewrite.On(name, rewrite.Canonical, dropEmptyParts),
	}
}

func sameDims(a, b *graph.Value) bool { return a.Ranked() && b.Ranked() && a.Shape.Same(b.Shape) }

func dropIfSameDims[Op any](e *rewrite.Editor, n *graph.Node, _ Op) {
	if sameDims(n.In[0], n.Out[0]) {
		e.Replace(n.Out[0], n.In[0])
	}
}

func dropWholeSlice(e *rewrite.Editor, n *graph.Node, op operator.Slice) {
	if steps := n.Input(operator.SliceSteps); steps == nil || allKnownInts(steps, func(step int) bool { return step > 0 }) {
		dropIfSameDims(e, n, op)
	}
}

func dropWholeSplit(e *rewrite.Editor, n *graph.Node, op operator.Split) {
	if op.Parts == 1 {
		dropIfSameDims(e, n, op)
	}
}

func dropZeroPad(e *rewrite.Editor, n *graph.Node, _ operator.Pad) {
	if allKnownInts(n.In[1], func(pad int) bool { return pad == 0 }) {
		e.Replace(n.Out[0], n.In[0])
	}
}

// allKnownInts reports whether v's elements are known and all pass the test.
func allKnownInts(v *graph.Value, test func(int) bool) bool {
	values, known := v.Ints()
	return known && !slices.ContainsFunc(values, func(value int) bool { return !test(value) })
}

func dropEmptyParts(e *rewrite.Editor, n *graph.Node, op operator.Concat) {
	parts := slices.DeleteFunc(slices.Clone(n.In), func(v *graph.Value) bool {
		axis, err := v.Axis(op.Axis)
		return err == nil && v.Shape[axis] == tensor.Fixed(0)
	})
	if len(parts) == 1 {
		e.Replace(n.Out[0], parts[0])
	} else if len(parts) > 1 && len(parts) < len(n.In) {
		e.Replace(n.Out[0], e.Apply(op, parts...))
	}
}
