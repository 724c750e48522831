package gradient

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

// path is the part of a graph that gradients flow through.
type path struct {
	nodes  []*graph.Node         // each after those that it reads
	varies map[*graph.Value]bool // with the chosen inputs
	counts map[*graph.Value]bool // it varies, and the outputs vary with it
}

func findPath(ends []*graph.Node, inputs []*graph.Value) *path {
	p := &path{varies: map[*graph.Value]bool{}, counts: map[*graph.Value]bool{}}
	for _, x := range inputs {
		p.varies[x] = true
	}
	var reached graph.Graph
	for _, end := range ends {
		reached.Outputs = append(reached.Outputs, end.Out[0])
	}
	all := reached.Nodes()
	for _, n := range all {
		for i := range n.In {
			for _, y := range n.Out {
				p.varies[y] = p.varies[y] || p.wants(n, i) && passesOn(n.Op, y)
			}
		}
	}
	for _, y := range reached.Outputs {
		p.counts[y] = p.varies[y]
	}
	for _, n := range slices.Backward(all) {
		needed := false
		for i, x := range n.In {
			if p.wants(n, i) && slices.ContainsFunc(n.Out, func(y *graph.Value) bool { return p.counts[y] }) {
				p.counts[x], needed = true, true
			}
		}
		if needed {
			p.nodes = append(p.nodes, n)
		}
	}
	slices.Reverse(p.nodes)
	return p
}

// wants reports whether an input of n varies, and does more than decide dims.
func (p *path) wants(n *graph.Node, input int) bool {
	params, _, _ := n.Op.Signature().Parse()
	return p.varies[n.Input(input)] && !params.At(input).Shaping
}

// passesOn reports whether an output of op has a slope that need not be 0. Quantised
// codes are taken to have one, so that they are reported and do not silently cut the path.
func passesOn(op operator.Operator, y *graph.Value) bool {
	switch op.(type) {
	case operator.Floor, operator.Ceil, operator.Round, operator.Sign, operator.Hardmax:
		return false
	case operator.Cast:
		return y.DType.IsFloat()
	}
	return y.Kind != operator.KindTensor || y.DType.IsFloat() || y.DType.IsInteger() && y.DType.Bits() <= 16
}

// hasGradient reports whether n can give the gradients that the path needs of it.
func (p *path) hasGradient(n *graph.Node) bool {
	if !n.Out[0].DType.IsFloat() {
		return false
	}
	if decompositionOf(n) != nil {
		return true
	}
	op, ok := n.Op.(operator.Differentiable)
	if !ok {
		return false
	}
	in, out, _ := n.Op.Signature().Parse()
	derivative := op.Derivative(in.Pad(graph.Infos(n.In)))
	for i := range n.In {
		if _, listed := derivative.Reads[in.At(i).Name]; p.wants(n, i) && !listed {
			return false
		}
	}
	for o, y := range n.Out {
		if name := out.At(o).Name; p.counts[y] && name != out[0].Name && !slices.Contains(derivative.From, name) {
			return false
		}
	}
	return true
}
