package rewrite

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// idleRules drop the nodes that give their input as it is.
func idleRules() []Rule {
	const name = "drop idle movement"
	return []Rule{
		On(name, Canonical, func(e *Editor, n *graph.Node, _ operator.Identity) { e.Replace(n.Out[0], n.In[0]) }),
		On(name, Canonical, dropIfSameDims[operator.Reshape]),
		On(name, Canonical, dropIfSameDims[operator.Flatten]),
		On(name, Canonical, dropIfSameDims[operator.Squeeze]),
		On(name, Canonical, dropIfSameDims[operator.Expand]),
		On(name, Canonical, dropIfSameDims[operator.Tile]),
		On(name, Canonical, dropWholeSlice),
		On(name, Canonical, dropWholeSplit),
		On(name, Canonical, dropZeroPad),
		On(name, Canonical, dropEmptyParts),
	}
}

func sameDims(a, b *graph.Value) bool { return a.Ranked() && b.Ranked() && a.Shape.Same(b.Shape) }

func dropIfSameDims[Op any](e *Editor, n *graph.Node, _ Op) {
	if sameDims(n.In[0], n.Out[0]) {
		e.Replace(n.Out[0], n.In[0])
	}
}

func dropWholeSlice(e *Editor, n *graph.Node, op operator.Slice) {
	if steps := n.Input(4); steps == nil || allKnownInts(steps, func(step int) bool { return step > 0 }) {
		dropIfSameDims(e, n, op)
	}
}

func dropWholeSplit(e *Editor, n *graph.Node, op operator.Split) {
	if op.Parts == 1 {
		dropIfSameDims(e, n, op)
	}
}

func dropZeroPad(e *Editor, n *graph.Node, _ operator.Pad) {
	if allKnownInts(n.In[1], func(pad int) bool { return pad == 0 }) {
		e.Replace(n.Out[0], n.In[0])
	}
}

// allKnownInts reports whether v's elements are known and all pass the test.
func allKnownInts(v *graph.Value, test func(int) bool) bool {
	values, known := v.Ints()
	return known && !slices.ContainsFunc(values, func(value int) bool { return !test(value) })
}

func dropEmptyParts(e *Editor, n *graph.Node, op operator.Concat) {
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
