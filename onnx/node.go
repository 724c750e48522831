package onnx

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/attribute"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
)

// Importer turns the ONNX nodes of one operator, at every opset, into graph nodes, and perhaps back.
type Importer struct {
	Domain, Name string
	// Import reads every attribute and input of n, and ends with Emit, Return or Failf. An input counts
	// as read if it goes into a node or a result, or to [Node.Input], [Node.Need] or [Node.IgnoreInputs].
	Import func(n *Node)
	// Export, unless it is nil, reports whether the ONNX operator does what n does, and if so sets the attributes in f.
	Export func(n *graph.Node, f *Form) bool
}

// Direct returns the importer, both ways, of an operator whose inputs are ONNX's and whose struct
// tags name its attributes: see [Node.Decode]. It writes no node that has set a field with no tag.
func Direct[Op operator.Operator](domain, name string) Importer {
	return direct(reflect.TypeFor[Op](), domain, name)
}

func direct(opType reflect.Type, domain, name string) Importer {
	return Importer{
		Domain: domain, Name: name,
		Import: func(n *Node) {
			op := reflect.New(opType)
			n.Ignore("consumed_inputs") // a hint that most operators had in opset 1
			n.Decode(op.Interface())
			n.Emit(op.Elem().Interface().(operator.Operator), n.In...)
		},
		Export: func(n *graph.Node, f *Form) bool {
			return reflect.TypeOf(n.Op) == opType && attribute.AllTagged(reflect.ValueOf(n.Op)) && f.Encode(n.Op)
		},
	}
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
