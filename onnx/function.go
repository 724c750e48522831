package onnx

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
)

// homeOf returns the scope in which a graph that a node of s has as an attribute was written.
func (s *scope) homeOf(g *pb.Graph) *scope { return cmp.Or(s.homes[g], s) }

// call expands a function of the model in place of the node.
func (n *Node) call(function *pb.Function) {
	caller := n.scope
	s := &scope{
		file: caller.file, target: caller.target, depth: caller.depth + 1, prefix: n.Name + "/",
		opsets: opsetsOf(caller.opsets, function.Opsets), arguments: map[string]*pb.Attr{}, homes: map[*pb.Graph]*scope{},
	}
	for _, a := range slices.Concat(function.Defaults, n.attrs) {
		s.arguments[a.Name] = a
	}
	for _, a := range n.attrs {
		if a.G != nil {
			s.homes[a.G] = caller.homeOf(a.G)
		}
	}
	n.Ignore(function.AttrNames...)
	for _, a := range function.Defaults {
		n.Ignore(a.Name)
	}
	if len(n.In) > len(function.Inputs) {
		n.Failf("got %d inputs, want at most %d", len(n.In), len(function.Inputs))
	} else if err := s.declare(&pb.Graph{Nodes: function.Nodes}); err != nil {
		n.Failf("%w", err)
	}
	if n.Err() != nil {
		return
	}
	for i, name := range function.Inputs {
		s.values[name] = n.Input(i)
	}
	n.results = make([]*graph.Value, len(function.Outputs))
	for i, name := range function.Outputs {
		if n.Wants(i) && n.Err() == nil {
			var err error
			n.results[i], err = s.lookup(name)
			if err != nil {
				n.Failf("%w", err)
			}
		}
	}
}
