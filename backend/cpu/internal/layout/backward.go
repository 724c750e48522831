package layout

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Backward replaces a backward node by that of an operator on channels-last
// images. Its images are the first output and so many inputs from the first on.
func Backward(e *rewrite.Editor, n *graph.Node, op operator.Backward, of operator.Operator, images int) {
	in, forward := make([]*graph.Value, len(op.Inputs)+2*op.Outputs), op.Forward(graph.Infos(n.In))
	copy(in, n.In)
	rank := forward[0].Rank()
	for _, v := range forward[:images] {
		rank = max(rank, v.Rank())
	}
	moves := func(i int) bool { return i < images && forward[i].Rank() == rank }
	for i, v := range in {
		switch {
		case moves(i) && op.Inputs[i].DimsOnly:
			in[i] = e.Apply(operator.Gather{}, v, e.IntVector(toLast(rank)...))
		case moves(i) || i == len(op.Inputs) || i == len(op.Inputs)+op.Outputs:
			in[i] = Last(e, v)
		}
	}
	// The operator may have fewer outputs than the one that it replaces.
	_, outputs, _ := of.Signature().Parse()
	results, gradients := in[len(op.Inputs):], in[len(op.Inputs)+op.Outputs:]
	op.Of, op.Outputs = of, len(outputs)
	in = slices.Concat(in[:len(op.Inputs)], results[:op.Outputs], gradients[:op.Outputs])
	for i, v := range e.Add(op, in...).Out {
		if !v.Present() {
			continue
		}
		if moves(i) {
			v = First(e, v)
		}
		e.Replace(n.Out[i], v)
	}
}

// ReadsLast reports whether any input of a node comes from [First].
func ReadsLast(n *graph.Node) bool { return slices.ContainsFunc(n.In, IsLast) }

// sinkPointwiseBackward serves operands that are images or scalars.
func sinkPointwiseBackward(e *rewrite.Editor, n *graph.Node, op operator.Backward) {
	if _, ok := op.Of.(operator.Pointwise); !ok || !ReadsLast(n) {
		return
	}
	rank := n.In[len(op.Inputs)+op.Outputs].Rank()
	for _, v := range op.Forward(graph.Infos(n.In)) {
		if v.Present() && v.Rank() != rank && v.Len() != 1 {
			return
		}
	}
	Backward(e, n, op, op.Of, len(op.Inputs))
}
