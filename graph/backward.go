package graph

import (
	"slices"

	"github.com/tenon/tenon/operator"
)

// Backward adds the [operator.Backward] of a node. It takes the gradient of
// each of the node's outputs, nil for zeros, and returns that of each input that is wanted.
func (b *Builder) Backward(forward *Node, gradients []*Value, wanted func(input int) bool) []*Value {
	inParams, outParams, _ := forward.Op.Signature().Parse()
	infos := inParams.Pad(Infos(forward.In))
	var derivative operator.Derivative
	if d, ok := forward.Op.(operator.Differentiable); ok {
		derivative = d.Derivative(infos)
	}
	op := operator.Backward{Of: forward.Op, Inputs: make([]operator.BackwardInput, len(infos)), Outputs: len(forward.Out)}
	var read []string
	for i, v := range forward.In {
		if v == nil || !wanted(i) {
			continue
		}
		names, ok := derivative.Reads[inParams.At(i).Name]
		if !ok {
			b.Failf("%v has no gradient for its input %q", forward, inParams.At(i).Name)
		}
		op.Inputs[i].Wanted, read = true, append(read, names...)
	}
	in := make([]*Value, len(infos)+2*op.Outputs)
	for i, v := range forward.In {
		if v == nil {
			continue
		}
		in[i], op.Inputs[i].DType = v, v.DType
		if p := inParams.At(i); !p.Shaping && !slices.Contains(read, p.Name) {
			in[i], op.Inputs[i].DimsOnly = b.Dims(v), true
		}
	}
	for o, v := range forward.Out {
		name := outParams.At(o).Name
		if slices.Contains(read, name) {
			in[len(infos)+o] = v
		}
		if o >= len(gradients) || gradients[o] == nil {
			continue
		}
		in[len(infos)+op.Outputs+o] = gradients[o]
		if name != outParams[0].Name && !slices.Contains(derivative.From, name) {
			b.Failf("%v takes no gradient for its output %q", forward, name)
		}
	}
	n, results := b.Add(op, in...), make([]*Value, len(forward.In))
	for i := range results {
		if op.Inputs[i].Wanted {
			results[i] = n.Out[min(i, len(n.Out)-1)] // after an error there may be fewer
		}
	}
	return results
}

// Dims returns the int64 vector of v's dims.
func (b *Builder) Dims(v *Value) *Value {
	if v.Sized() {
		return b.IntVector(v.Dims()...)
	}
	return b.Apply(operator.Shape{}, v)
}
