package onnx

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
)

// Importer turns the ONNX nodes of one operator, at every opset, into graph nodes.
type Importer struct {
	Domain, Name string
	// Import reads every attribute and input of n, and ends with Emit, Return or Failf. An input counts
	// as read if it goes into a node or a result, or to [Node.Input], [Node.Need] or [Node.IgnoreInputs].
	Import func(n *Node)
}

// Direct returns the importer of an operator whose inputs are ONNX's and whose
// struct tags name its attributes: see [Node.Decode].
func Direct[Op operator.Operator](domain, name string) Importer {
	return Importer{domain, name, func(n *Node) {
		var op Op
		n.Decode(&op)
		n.Emit(op, n.In...)
	}}
}

// Node is an ONNX node that is being imported. Its builder keeps the first
// error, also of the methods that read attributes, so an importer need not check each call.
type Node struct {
	*graph.Builder
	Opset int            // the version of the operator's domain
	In    []*graph.Value // nil where an optional input is absent

	proto   *pb.Node
	attrs   []*pb.Attr
	read    []bool         // for each attribute
	unread  []*graph.Value // In as it was given, less what has been asked for
	results []*graph.Value
	scope   *scope
}

// Input returns input i, or nil if it is absent.
func (n *Node) Input(i int) *graph.Value {
	if i >= len(n.In) {
		return nil
	}
	n.IgnoreInputs(i)
	return n.In[i]
}

// IgnoreInputs counts inputs as read, since they have no bearing on the result.
func (n *Node) IgnoreInputs(inputs ...int) {
	for _, i := range inputs {
		if i < len(n.unread) {
			n.unread[i] = nil
		}
	}
}

// Need reports whether the first count inputs are present, and fails if not.
func (n *Node) Need(count int) bool {
	for i := range count {
		if n.Input(i) == nil {
			n.Failf("input %d is missing, want at least %d inputs", i, count)
		}
	}
	return n.Err() == nil
}

// Outputs returns the number of outputs that the node lists, unnamed ones too.
func (n *Node) Outputs() int { return len(n.proto.Outputs) }

// Wants reports whether the node names output i.
func (n *Node) Wants(i int) bool { return i < n.Outputs() && n.proto.Outputs[i] != "" }

// Emit makes the node one application of op.
func (n *Node) Emit(op operator.Operator, in ...*graph.Value) {
	// A later version of the operator may have more inputs, so they are no fault of the file.
	if params, _, err := op.Signature().Parse(); err == nil && !params.Variadic() && len(in) > len(params) && len(in) <= len(n.unread) && slices.Equal(in, n.In) {
		if extra := slices.IndexFunc(in[len(params):], func(v *graph.Value) bool { return v != nil }); extra >= 0 {
			n.refuseInput(len(params) + extra)
		}
	}
	n.Return(n.Add(op, in...).Out...)
}

func (n *Node) refuseInput(i int) {
	n.Failf("its input %d, %q, is not supported at opset %d", i, n.proto.Inputs[i], n.Opset)
}

// Return gives the node's outputs. One that is not wanted may be nil or left out.
func (n *Node) Return(values ...*graph.Value) { n.results = values }
