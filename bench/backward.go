package bench

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/gradient"
	"github.com/tenon/tenon/tensor"
)

// forwardName is that of the steps that only give a backward kernel its inputs, and are not timed.
const forwardName = "forward"

// addGradients makes the gradients of n's inputs the graph's outputs, and feeds that of its first output.
func addGradients(b *graph.Builder, n *graph.Node, fed map[string]tensor.Value) {
	r := gradient.Request{Outputs: n.Out[:1], Inputs: slices.Clone(b.Graph.Inputs)}
	if op, ok := n.Op.(operator.Differentiable); ok && b.Err() == nil {
		params, _, _ := n.Op.Signature().Parse()
		if reads := op.Derivative(params.Pad(graph.Infos(n.In))).Reads; reads != nil {
			r.Inputs = slices.DeleteFunc(r.Inputs, func(v *graph.Value) bool {
				_, has := reads[params.At(slices.Index(n.In, v)).Name]
				return !has
			})
		}
	}
	if !n.Out[0].Sized() || !n.Out[0].DType.IsFloat() {
		b.Failf("its output is %v, want floats of known dims to differentiate", n.Out[0].Info)
	}
	if b.Err() != nil {
		return
	}
	dy, err := newSample(Case{Inputs: []Input{{Dims: n.Out[0].Dims()}}}, false)
	if err == nil {
		fed["dy"], err = tensor.Cast(dy.data[0], n.Out[0].DType)
	}
	var gradients []*graph.Value
	before, name := len(b.Added()), n.Name
	n.Name, r.Gradients = forwardName, []*graph.Value{b.Input("dy", n.Out[0].Info)}
	if err == nil {
		gradients, err = gradient.Add(b, r)
	}
	gradients = slices.DeleteFunc(gradients, func(v *graph.Value) bool { return v == nil })
	if err != nil {
		b.Failf("%w", err)
	} else if len(gradients) == 0 {
		b.Failf("its gradient is 0")
	}
	for _, added := range b.Added()[before:] {
		added.Name = name
	}
	b.Output(gradients...)
}
