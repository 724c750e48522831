// Package onnxtest writes small ONNX files, node by node, for tests and examples.
//
//	b := onnxtest.New(21)
//	x := b.Input("x", tensor.Float32, "batch", 3)
//	b.Output("y", b.Op("Softmax", onnxtest.Attrs{"axis": 1}, x))
//	file := b.Bytes()
//
// It checks nothing against ONNX's specification, so it writes faulty files
// too. An argument of a Go type that it does not list makes it panic.
package onnxtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// Attrs are a node's attributes. A value is an int, bool, float64, string,
// tensor.DType, []int, []float32, []string, *tensor.Tensor or, for a body, *Builder.
type Attrs map[string]any

// Builder is a graph under construction. Values go by their names, and ""
// skips an optional input.
type Builder struct {
	model *pb.Model
	graph *pb.Graph
	named *int
}

// New starts a model at a version of the default opset. Other domains are
// imported at version 1 as nodes use them.
func New(opset int) *Builder {
	g := &pb.Graph{Name: "main"}
	return &Builder{&pb.Model{IRVersion: 10, Opsets: []pb.Opset{{Version: int64(opset)}}, Graph: g}, g, new(int)}
}

// Body starts a graph for If, Loop or Scan, which may read b's values.
func (b *Builder) Body() *Builder { return &Builder{b.model, &pb.Graph{Name: b.name("body")}, b.named} }

// Import sets the version of a domain.
func (b *Builder) Import(domain string, version int) {
	others := slices.DeleteFunc(b.model.Opsets, func(o pb.Opset) bool { return o.Domain == domain })
	b.model.Opsets = append(others, pb.Opset{Domain: domain, Version: int64(version)})
}

// Metadata sets the model's metadata.
func (b *Builder) Metadata(entries map[string]string) { b.model.Metadata = entries }

func (b *Builder) name(prefix string) string {
	*b.named++
	return fmt.Sprint(prefix, "_", *b.named)
}

// Input declares a tensor input, each of whose dims is an int or a symbol's name.
func (b *Builder) Input(name string, dtype tensor.DType, dims ...any) string {
	b.graph.Inputs = append(b.graph.Inputs, &pb.ValueInfo{Name: name, Type: tensorType(dtype, dims)})
	return name
}

func tensorType(dtype tensor.DType, dims []any) *pb.Type {
	t := &pb.Type{Kind: pb.TypeTensor, DType: dtype, Ranked: true}
	for _, d := range dims {
		if symbol, ok := d.(string); ok {
			t.Dims = append(t.Dims, pb.Dim{Param: symbol})
		} else {
			t.Dims = append(t.Dims, pb.Dim{Value: int64(d.(int)), HasValue: true})
		}
	}
	return t
}

// Constant adds an initializer.
func (b *Builder) Constant(value *tensor.Tensor) string {
	name := b.name("constant")
	b.graph.Initializers = append(b.graph.Initializers, pb.NewTensor(name, value))
	return name
}

// External adds an initializer whose data is at an offset in another file.
func (b *Builder) External(location string, offset int64, dtype tensor.DType, dims ...int) string {
	name, at := b.name("external"), &pb.External{Location: location, Offset: offset, Length: -1}
	b.graph.Initializers = append(b.graph.Initializers, &pb.Tensor{Name: name, DType: dtype, Dims: dims, External: at})
	return name
}

// Op adds a node with one output. An operator of another domain is written "com.example.Warp".
func (b *Builder) Op(op string, attrs Attrs, inputs ...string) string {
	return b.OpN(1, op, attrs, inputs...)[0]
}

// OpN adds a node with any number of outputs.
func (b *Builder) OpN(outputs int, op string, attrs Attrs, inputs ...string) []string {
	dot := strings.LastIndex(op, ".")
	node := &pb.Node{Domain: op[:max(dot, 0)], OpType: op[dot+1:], Inputs: slices.Clone(inputs)}
	node.Name = b.name(node.OpType)
	for i := range outputs {
		node.Outputs = append(node.Outputs, fmt.Sprint(node.Name, ":", i))
	}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		node.Attrs = append(node.Attrs, attribute(name, attrs[name]))
	}
	if !slices.ContainsFunc(b.model.Opsets, func(o pb.Opset) bool { return o.Domain == node.Domain }) {
		b.Import(node.Domain, 1)
	}
	b.graph.Nodes = append(b.graph.Nodes, node)
	return slices.Clone(node.Outputs)
}

func attribute(name string, value any) *pb.Attr {
	switch v := value.(type) {
	case float64:
		value = float32(v)
	case *Builder:
		value = v.graph
	}
	attr := pb.NewAttr(name, value)
	if attr == nil {
		panic(fmt.Sprintf("onnxtest: an attribute cannot be a %T", value))
	}
	return attr
}

// Output makes a value an output, with no declared type. If name is not the
// value's own, an Identity node renames it.
func (b *Builder) Output(name, value string) {
	if name != value {
		b.graph.Nodes = append(b.graph.Nodes, &pb.Node{OpType: "Identity", Inputs: []string{value}, Outputs: []string{name}})
	}
	b.graph.Outputs = append(b.graph.Outputs, &pb.ValueInfo{Name: name})
}

// TypedOutput is Output with a dtype and dims, as ONNX's checker wants them.
func (b *Builder) TypedOutput(name, value string, dtype tensor.DType, dims ...any) {
	b.Output(name, value)
	b.graph.Outputs[len(b.graph.Outputs)-1].Type = tensorType(dtype, dims)
}

// Bytes returns the model's file.
func (b *Builder) Bytes() []byte { return b.model.Encode() }

// String lists the graph's inputs, constants and nodes, one a line, for a failing test to print.
func (b *Builder) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, "opsets", b.model.Opsets)
	for _, in := range b.graph.Inputs {
		fmt.Fprintf(&text, "%s = input %v%v\n", in.Name, in.Type.DType, showDims(in.Type.Dims))
	}
	for _, t := range b.graph.Initializers {
		fmt.Fprintf(&text, "%s = %s\n", t.Name, showTensor(t))
	}
	for _, node := range b.graph.Nodes {
		fmt.Fprintf(&text, "%s = %s%q", strings.Join(node.Outputs, ", "), node.OpType, node.Inputs)
		for _, attr := range node.Attrs {
			fmt.Fprintf(&text, " %s=%v", attr.Name, b.showAttr(attr))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func showDims(dims []pb.Dim) (list []any) {
	for _, d := range dims {
		if d.HasValue {
			list = append(list, d.Value)
		} else {
			list = append(list, d.Param)
		}
	}
	return list
}

func showTensor(t *pb.Tensor) string {
	value, err := t.Value()
	if err != nil {
		return err.Error()
	}
	if value.Len() > 12 {
		return value.String()
	}
	return fmt.Sprintf("%v %.6g", value, value.Floats())
}

func (b *Builder) showAttr(a *pb.Attr) any {
	switch a.Kind {
	case pb.AttrTensor:
		return showTensor(a.T)
	case pb.AttrGraph:
		return fmt.Sprintf("{\n%v}", &Builder{model: b.model, graph: a.G})
	}
	return map[pb.AttrKind]any{
		pb.AttrInt: a.I, pb.AttrFloat: a.F, pb.AttrString: a.S, pb.AttrInts: a.Ints, pb.AttrFloats: a.Floats, pb.AttrStrings: a.Strings,
	}[a.Kind]
}
