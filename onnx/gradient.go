package onnx

import (
	"maps"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
)

// importGradient differentiates the value named y with respect to those named
// xs, at the point where they and those named zs are the node's inputs.
func importGradient(n *Node) {
	xs, zs, y := n.Texts("xs"), n.Texts("zs"), n.Text("y", "")
	if len(xs) == 0 || y == "" || len(n.In) != len(xs)+len(zs) {
		n.Failf("it has %d xs, %d zs, the y %q and %d inputs, want a y, some xs, and an input for each x and z", len(xs), len(zs), y, len(n.In))
	}
	if !n.Need(len(n.In)) {
		return
	}
	// The nodes that lead to y are imported again, to read the inputs.
	again := *n.scope
	again.values, again.importing, again.overrides = map[string]*graph.Value{}, maps.Clone(n.scope.importing), nil
	var r gradient.Request
	for i, name := range slices.Concat(xs, zs) {
		again.values[name] = n.In[i]
		if i < len(xs) && n.Wants(i) {
			again.values[name] = n.Apply(operator.Identity{}, n.In[i]) // tells it from other uses of that input
			r.Inputs = append(r.Inputs, again.values[name])
		}
	}
	for name, v := range n.scope.values {
		if _, given := again.values[name]; !given && n.scope.producers[name] == nil {
			again.values[name] = v
		}
	}
	result, err := again.require(y)
	if err != nil {
		n.Failf("%w", err)
		return
	}
	r.Outputs, r.Gradients = []*graph.Value{result}, []*graph.Value{filled(n, result, 1)}
	gradients, err := gradient.Add(n.Builder, r)
	if err != nil {
		n.Failf("%w", err)
		return
	}
	n.results = make([]*graph.Value, len(xs))
	for i := range xs {
		if !n.Wants(i) {
			continue
		}
		n.results[i], gradients = gradients[0], gradients[1:]
		if n.results[i] == nil {
			n.results[i] = filled(n, n.In[i], 0)
		}
	}
}

func filled(n *Node, like *graph.Value, with float64) *graph.Value {
	return n.Apply(operator.Expand{}, n.Scalar(like.DType, with), n.Dims(like))
}
