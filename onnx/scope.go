package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var errNoImporter = errors.New("no importer has the operator")

// target is a graph that is being built: the main one, or a body.
type target struct {
	graph *graph.Graph
	added []*graph.Node
	// captured has the body's own value for each of the enclosing graph's that it reads.
	captured map[*graph.Value]*graph.Value
	captures *captures
	outer    *target // the enclosing graph
}

func (t *target) prune() {
	for _, n := range slices.Backward(t.added) {
		n.Prune()
	}
}

// scope gives meaning to the names in one graph or one call of a function. It
// imports a node when one of its outputs is first needed, so the order in the file does not matter.
type scope struct {
	file   *file
	target *target
	parent *scope // where other names are looked up
	depth  int
	prefix string // of the names of nodes
	opsets map[string]int
	// arguments holds the attributes of the call, inside a function.
	arguments map[string]*pb.Attr
	// homes holds the scope in which each graph among the arguments was written, which gives its names their meaning.
	homes     map[*pb.Graph]*scope
	overrides []string

	values    map[string]*graph.Value
	weights   map[string]*pb.Tensor
	sparse    map[string]*pb.SparseTensor
	producers map[string]*pb.Node
	importing map[*pb.Node]bool
	fault     error // of the first node that could not be imported
}

func (s *scope) declare(proto *pb.Graph) error {
	if err := s.file.checkNesting(s.depth); err != nil {
		return err
	}
	s.values, s.importing = make(map[string]*graph.Value, len(proto.Nodes)), map[*pb.Node]bool{}
	s.weights, s.sparse = make(map[string]*pb.Tensor, len(proto.Initializers)), map[string]*pb.SparseTensor{}
	s.producers = make(map[string]*pb.Node, len(proto.Nodes))
	for _, weight := range proto.Initializers {
		s.weights[weight.Name] = weight
	}
	for _, weight := range proto.Sparse {
		s.sparse[weight.Values.Name] = weight
	}
	for _, node := range proto.Nodes {
		for _, name := range node.Outputs {
			if other := s.producers[name]; other != nil && name != "" {
				return fmt.Errorf("value %q comes from both %s and %s, want one source", name, s.describe(other), s.describe(node))
			}
			s.producers[name] = node
		}
	}
	return nil
}

func (s *scope) hasWeight(name string) bool { return s.weights[name] != nil || s.sparse[name] != nil }

func (s *scope) nodeName(node *pb.Node) string {
	if node.Name == "" && len(node.Outputs) > 0 {
		return s.prefix + node.Outputs[0]
	}
	return s.prefix + node.Name
}

func (s *scope) describe(node *pb.Node) string {
	return fmt.Sprintf("node %q (%s)", s.nodeName(node), node.OpType)
}

// undefinedError is reported by the node that reads the name.
type undefinedError string

func (e undefinedError) Error() string {
	return fmt.Sprintf("no input, weight or node gives the value %q", string(e))
}

// require is lookup for a value that may not be absent.
func (s *scope) require(name string) (*graph.Value, error) {
	v, err := s.lookup(name)
	if err == nil && v == nil {
		err = undefinedError(name)
	}
	return v, err
}

// lookup returns the value of a name, which is nil for an absent one.
func (s *scope) lookup(name string) (*graph.Value, error) {
	if v, ok := s.values[name]; ok || name == "" {
		return v, nil
	}
	var t *tensor.Tensor
	var err error
	switch {
	case s.producers[name] != nil:
		err = s.importProducer(s.producers[name])
		return s.values[name], err
	case s.weights[name] != nil:
		t, err = s.file.tensor(s.weights[name])
	case s.sparse[name] != nil:
		t, err = s.file.sparse(s.sparse[name])
	case s.parent != nil:
		outer, err := s.parent.lookup(name)
		if err == nil && outer != nil {
			return s.target.reach(outer, s.parent.target), nil
		}
		return outer, err
	default:
		return nil, undefinedError(name)
	}
	if err != nil {
		return nil, fmt.Errorf("weight %q: %w", name, err)
	}
	s.define(name, &graph.Value{Info: operator.Constant(t)})
	return s.values[name], nil
}

func (s *scope) define(name string, v *graph.Value) {
	if v.Name == "" {
		v.Name = s.prefix + name
	}
	if slices.Contains(s.overrides, name) {
		v = graph.NewBuilder(s.target.graph).Input(name, withoutSymbols(v.Info))
	}
	s.values[name] = v
}

func (s *scope) importNode(proto *pb.Node) error {
	n := &Node{Builder: &graph.Builder{Graph: s.target.graph, Name: s.nodeName(proto)}, proto: proto, scope: s}
	n.Origin.Operator = proto.OpType
	for _, name := range proto.Inputs {
		v, err := s.lookup(name)
		if errors.Is(err, undefinedError(name)) {
			return fmt.Errorf("%s: %s", s.describe(proto), err.Error())
		} else if err != nil {
			return err
		}
		n.In = append(n.In, v)
	}
	n.attrs = s.attributes(proto)
	if err := s.file.admit(proto, n.attrs, s.depth > 0); err != nil {
		return err
	}
	n.read, n.unread = make([]bool, len(n.attrs)), slices.Clone(n.In)
	n.runImporter()
	s.target.added = append(s.target.added, n.Added()...)
	n.checkResults()
	if err := n.Err(); err != nil {
		if past, ok := errors.AsType[*limits.Error](err); ok && s.depth > 0 {
			return past // without the name of every call that led to it
		}
		return fmt.Errorf("%s: %w", s.describe(proto), err)
	}
	for i, name := range proto.Outputs {
		if name != "" {
			s.define(name, n.results[i])
		}
	}
	return nil
}

// attributes returns those of a node, with references to a call's attributes replaced.
func (s *scope) attributes(proto *pb.Node) []*pb.Attr {
	var attrs []*pb.Attr
	for _, a := range proto.Attrs {
		if strings.HasPrefix(a.Name, "__") {
			continue // a tool's note to itself, which ONNX allows on any node
		}
		if a.Ref == "" {
			attrs = append(attrs, a)
		} else if argument := s.arguments[a.Ref]; argument != nil {
			renamed := *argument
			renamed.Name = a.Name
			attrs = append(attrs, &renamed)
		}
	}
	return attrs
}

func (n *Node) runImporter() {
	defer func() {
		if cause := recover(); cause != nil {
			n.Failf("panic: %v", cause)
		}
	}()
	domain := domainOf(n.proto.Domain)
	opset, imported := n.scope.opsets[domain]
	n.Opset = cmp.Or(opset, 1)
	if importer, ok := n.scope.file.importers[opKey{domain: domain, name: n.proto.OpType}]; ok {
		if !imported && domain == "" {
			n.Failf("the model imports no opset of the default domain, which the node needs; the file may be truncated")
			return
		}
		importer.Import(n)
	} else if function := n.scope.file.functions[opKey{domain, n.proto.OpType, n.proto.Overload}]; function != nil {
		n.call(function)
	} else {
		n.Failf("%w", errNoImporter)
	}
}

// checkResults refuses what the importer passed over. That may be a newer version of the operator, so it is no fault of the file.
func (n *Node) checkResults() {
	if unread := slices.Index(n.read, false); unread >= 0 {
		n.Failf("its attribute %q is not supported at opset %d", n.attrs[unread].Name, n.Opset)
	}
	if unread := n.firstUnreadInput(); unread >= 0 {
		n.refuseInput(unread)
	}
	for i := range n.Outputs() {
		if n.Wants(i) && (i >= len(n.results) || n.results[i] == nil || !n.results[i].Present()) {
			n.Failf("its output %d, %q, is not supported at opset %d", i, n.proto.Outputs[i], n.Opset)
		}
	}
}

// firstUnreadInput returns the place of an input that the importer neither asked for nor used, or -1.
func (n *Node) firstUnreadInput() int {
	used := map[*graph.Value]bool{}
	for _, added := range n.Added() {
		for _, v := range added.In {
			used[v] = true
		}
	}
	for _, v := range n.results {
		used[v] = true
	}
	return slices.IndexFunc(n.unread, func(v *graph.Value) bool { return v != nil && !used[v] })
}
