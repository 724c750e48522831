package onnx

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
)

// captures lists the values of an enclosing graph that a node's bodies read.
type captures struct {
	outer  []*graph.Value
	listed map[*graph.Value]bool
	// blind hides their dims, which a body that never runs need not suit.
	blind bool
}

func (c *captures) add(outer *graph.Value) {
	if c.listed == nil {
		c.listed = map[*graph.Value]bool{}
	}
	if !c.listed[outer] {
		c.outer, c.listed[outer] = append(c.outer, outer), true
	}
}

// capture returns the body's own value for one of the enclosing graph's.
func (t *target) capture(outer *graph.Value) *graph.Value {
	if inner, ok := t.captured[outer]; ok {
		return inner
	}
	inner := &graph.Value{Name: outer.Name, Info: outer.Info}
	if outer.Const == nil {
		if t.captures.blind && outer.Kind == operator.KindTensor {
			inner.Info = operator.Unranked(outer.DType)
		}
		t.graph.Inputs = append(t.graph.Inputs, inner)
		t.captures.add(outer)
	}
	t.captured[outer] = inner
	return inner
}

// reach returns t's own value for one of a graph that is t, or encloses it at any depth.
func (t *target) reach(v *graph.Value, owner *target) *graph.Value {
	if t == owner {
		return v
	}
	return t.capture(t.outer.reach(v, owner))
}

// seal ends the body's inputs with all that the node's bodies capture, in one order, once they are imported.
func (t *target) seal() *graph.Graph {
	var captured []*graph.Value
	isCaptured := map[*graph.Value]bool{}
	for _, outer := range t.captures.outer {
		inner := t.capture(outer)
		captured, isCaptured[inner] = append(captured, inner), true
	}
	own := slices.DeleteFunc(t.graph.Inputs, func(v *graph.Value) bool { return isCaptured[v] })
	t.graph.Inputs = slices.Concat(own, captured)
	t.prune()
	return t.graph
}

func newTarget(c *captures) *target {
	return &target{graph: new(graph.Graph), captured: map[*graph.Value]*graph.Value{}, captures: c}
}

func (n *Node) graphAttr(name string) *pb.Graph {
	a := n.attr(name, pb.AttrGraph)
	if a == nil || a.G == nil {
		n.Failf("attribute %q is missing", name)
		return nil
	}
	return a.G
}

// importGraph adds a graph's nodes to a target, and returns its outputs.
func (n *Node) importGraph(proto *pb.Graph, into *target, in []*graph.Value) ([]*graph.Value, error) {
	outer := n.scope.homeOf(proto)
	if into != n.scope.target {
		into.outer, into.graph.Cautious = n.scope.target, n.scope.file.Cautious
	}
	s := n.scope.inner(into, outer)
	if err := s.declare(proto); err != nil {
		return nil, err
	}
	fed := slices.DeleteFunc(slices.Clone(proto.Inputs), func(v *pb.ValueInfo) bool { return s.hasWeight(v.Name) })
	if len(in) == len(proto.Inputs) {
		fed = proto.Inputs
	}
	if len(in) != len(fed) {
		return nil, fmt.Errorf("its body has %d inputs, want %d", len(proto.Inputs), len(in))
	}
	for i, v := range in {
		s.define(fed[i].Name, v)
	}
	out := make([]*graph.Value, len(proto.Outputs))
	for i, output := range proto.Outputs {
		var err error
		out[i], err = s.require(output.Name)
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// inner returns the scope of a body of one of s's nodes, which was written in home.
func (s *scope) inner(into *target, home *scope) *scope {
	return &scope{
		file: home.file, target: into, parent: home, depth: s.depth + 1, prefix: s.prefix,
		opsets: home.opsets, arguments: home.arguments, homes: home.homes,
	}
}

// importBody imports a graph as a body with inputs of the given types.
func (n *Node) importBody(proto *pb.Graph, c *captures, inputs []operator.Info) (*target, error) {
	body := newTarget(c)
	b := &graph.Builder{Graph: body.graph, Name: n.Name, Origin: n.Origin}
	in := make([]*graph.Value, len(inputs))
	for i, info := range inputs {
		// A loop's trip number and condition have the rank that its body declares.
		in[i] = b.Input("", info)
		if n.proto.OpType == "Loop" && i < 2 && declaresVector(proto, i) {
			in[i] = b.Apply(operator.Unsqueeze{}, in[i], b.IntVector(0))
		}
	}
	body.added = b.Added()
	out, err := n.importGraph(proto, body, in)
	if err == nil {
		b.Output(out...)
	}
	return body, err
}

func declaresVector(proto *pb.Graph, input int) bool {
	return input < len(proto.Inputs) && proto.Inputs[input].Type != nil && len(proto.Inputs[input].Type.Dims) == 1
}

// InlineGraph adds the nodes of a graph attribute, reading in, and returns its
// outputs. After an error it returns nil.
func (n *Node) InlineGraph(attribute string, in ...*graph.Value) []*graph.Value {
	proto := n.graphAttr(attribute)
	if n.Err() != nil {
		return nil
	}
	out, err := n.importGraph(proto, n.scope.target, in)
	if err != nil {
		n.Failf("attribute %q: %w", attribute, err)
	}
	return out
}

// addControl adds a node that runs bodies, which share one list of captured values.
func addControl(b *graph.Builder, op operator.Operator, in []*graph.Value, bodies ...*target) []*graph.Value {
	node := b.Add(op, slices.Concat(in, bodies[0].captures.outer)...)
	for _, body := range bodies {
		node.Bodies = append(node.Bodies, body.seal())
	}
	return node.Out
}
