package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/standard"
	"github.com/tenon/tenon/tensor"
)

// The version of the default domain that is written, and of the format that came with it.
const exportOpset, exportIRVersion = 23, 11

// weightKey identifies a constant, of which each body that reads it has a value of its own.
type weightKey struct {
	name  string
	value *tensor.Tensor
}

// exporter is what a graph and its bodies share.
type exporter struct {
	importers              []Importer
	ownRules, builtinRules *rewrite.Rewriter
	opsets                 map[string]int
	main                   *pb.Graph
	weights                map[weightKey]string
	values                 namespace
	nodes                  namespace
	missing                map[string][]string // the nodes that have no form, by operator
	err                    error
}

func newExporter(options ExportOptions) *exporter {
	return &exporter{
		importers:    slices.Concat(table(), options.Importers),
		ownRules:     rewrite.New(options.Rules, nil),
		builtinRules: rewrite.New(slices.Concat(exportRules(), standard.Rules()), nil),
		opsets:       map[string]int{"": exportOpset},
		main:         new(pb.Graph), weights: map[weightKey]string{}, values: namespace{}, nodes: namespace{}, missing: map[string][]string{},
	}
}

// writeMain writes g, and leaves it as it is.
func (e *exporter) writeMain(g *graph.Graph, inputs, outputs []Port) {
	for _, port := range slices.Concat(inputs, outputs) {
		e.values[port.Name] = 1
	}
	w := e.newWriter(g, e.main)
	for i, port := range inputs {
		w.names[w.graph.Inputs[i]] = port.Name
		e.main.Inputs = append(e.main.Inputs, e.declare(port))
	}
	w.write(outputs)
}

func (e *exporter) failf(format string, args ...any) {
	e.err = cmp.Or(e.err, fmt.Errorf(format, args...))
}

// namespace holds, for each name that is taken, the next number to try after it.
type namespace map[string]int

func (s namespace) unique(wanted string) string {
	name := wanted
	for ; s[name] > 0; s[wanted]++ {
		name = fmt.Sprintf("%s_%d", wanted, s[wanted])
	}
	s[name] = 1
	return name
}

// writer writes one graph or body.
type writer struct {
	*exporter
	graph *graph.Graph // a copy, in which nodes with no ONNX form have been decomposed
	proto *pb.Graph
	names map[*graph.Value]string
}

func (e *exporter) newWriter(g *graph.Graph, proto *pb.Graph) *writer {
	own := g.Clone()
	for pending := own.Nodes(); len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if n.Removed() || formOf(n, table()) != nil {
			continue
		}
		parts, err := e.ownRules.Decompose(own, n)
		if err == nil && !n.Removed() && formOf(n, e.importers) == nil {
			parts, err = e.builtinRules.Decompose(own, n)
		}
		if err != nil {
			e.failf("%v: %w", n, err)
		}
		pending = append(pending, parts...)
	}
	return &writer{e, own, proto, map[*graph.Value]string{nil: ""}}
}

// write adds the nodes and the outputs, once the inputs have names.
func (w *writer) write(outputs []Port) {
	nodes := w.graph.Nodes()
	for i, v := range w.graph.Outputs {
		if _, named := w.names[v]; !named && v.Producer != nil {
			w.names[v] = outputs[i].Name
		}
	}
	// Weights choose their names first, since a caller knows them by those.
	for _, n := range nodes {
		for _, v := range n.In {
			if v != nil && v.Producer == nil && v.Name != "" {
				w.name(v)
			}
		}
	}
	for _, n := range nodes {
		w.writeNode(n)
	}
	for i, v := range w.graph.Outputs {
		if name := w.name(v); name != outputs[i].Name {
			w.add("", "Identity", []string{name}, []string{outputs[i].Name})
		}
		w.proto.Outputs = append(w.proto.Outputs, w.declare(outputs[i]))
	}
}

// name returns the name of a value, and stores it if it is a constant that is new.
func (w *writer) name(v *graph.Value) string {
	name, ok := w.names[v]
	switch {
	case ok:
	case v.Producer != nil:
		name = w.values.unique(cmp.Or(v.Name, v.Producer.Name, operator.Name(v.Producer.Op)))
	case v.Name == "":
		name = w.store(w.proto, "constant", v.Const)
	default:
		key := weightKey{v.Name, v.Const}
		name, ok = w.weights[key]
		if !ok {
			name = w.store(w.main, v.Name, v.Const)
			w.weights[key] = name
		}
	}
	w.names[v] = name
	return name
}

func (w *writer) store(in *pb.Graph, name string, value *tensor.Tensor) string {
	name = w.values.unique(name)
	w.checkDType(name, value.DType())
	in.Initializers = append(in.Initializers, pb.NewTensor(name, value))
	return name
}

func (w *writer) add(name, opType string, in, out []string, attrs ...*pb.Attr) *pb.Node {
	node := &pb.Node{Name: w.nodes.unique(cmp.Or(name, opType)), OpType: opType, Inputs: in, Outputs: out, Attrs: attrs}
	w.proto.Nodes = append(w.proto.Nodes, node)
	return node
}

// apply adds a node that the graph does not have, and returns its output.
func (w *writer) apply(opType, input string, attrs ...*pb.Attr) string {
	output := w.values.unique(opType)
	w.add("", opType, []string{input}, []string{output}, attrs...)
	return output
}

func (w *writer) writeNode(n *graph.Node) {
	f := formOf(n, w.importers)
	if f == nil {
		name := operator.Name(n.Op)
		w.missing[name] = append(w.missing[name], n.Name)
		return
	}
	in := w.inputs(n)
	if f.domain == "" {
		w.fitRanks(n, f.name, in)
	} else {
		w.opsets[f.domain] = max(w.opsets[f.domain], f.Opset)
	}
	if f.training {
		in = append(in, w.store(w.proto, "training", tensor.Scalar(true)))
	}
	if f.like {
		in[0] = w.apply("ConstantOfShape", in[0])
	}
	if len(n.Bodies) > 0 || f.bodies != nil {
		in = w.bodies(n, f, in)
	}
	for len(in) > f.inputs && in[len(in)-1] == "" {
		in = in[:len(in)-1]
	}
	var out []string
	for _, v := range n.Out[:cmp.Or(f.outputs, len(n.Out))] {
		out = append(out, w.name(v))
		w.checkDType(w.name(v), v.DType)
	}
	w.add(n.Name, f.name, in, out, f.attrs...).Domain = f.domain
}

// inputs returns the names of a node's inputs, cast where Tenon would widen one and ONNX would not.
func (w *writer) inputs(n *graph.Node) []string {
	params, results, _ := n.Op.Signature().Parse() // it has been inferred
	_, mixed := n.Op.(operator.ContainerReader)
	dtypes := map[string]tensor.DType{}
	for i, v := range n.In {
		if variable := params.At(i).Variable; v != nil && (dtypes[variable] == tensor.Undefined || v.DType.Holds(dtypes[variable])) {
			dtypes[variable] = v.DType
		}
	}
	for i, v := range n.Out {
		dtypes[results.At(i).Variable] = v.DType
	}
	names := make([]string, len(n.In))
	for i, v := range n.In {
		p := params.At(i)
		names[i] = w.name(v)
		if want := cmp.Or(p.DType, dtypes[p.Variable]); v != nil && v.DType != want && (!mixed || p.Variable == "") {
			names[i] = w.apply("Cast", names[i], pb.NewAttr("to", want))
		}
	}
	return names
}

// fitRanks makes scalars and vectors of the inputs that ONNX wants so, where Tenon heeds only their elements.
func (w *writer) fitRanks(n *graph.Node, opType string, in []string) {
	params, _, _ := n.Op.Signature().Parse()
	for i, v := range n.In {
		switch scalar := slices.Contains(scalarInputs[opType], i); {
		case v == nil || !v.Ranked():
		case scalar && v.Rank() != 0:
			in[i] = w.apply("Squeeze", in[i])
		case !scalar && params.At(i).Shaping && v.Rank() != 1:
			vector := w.values.unique("Reshape")
			w.add("", "Reshape", []string{in[i], w.store(w.proto, "constant", tensor.Vector[int64](-1))}, []string{vector})
			in[i] = vector
		}
	}
}

// bodies adds a node's bodies to its form, and returns its inputs without the captured ones, which they read by name.
func (w *writer) bodies(n *graph.Node, f *Form, in []string) []string {
	if len(n.Bodies) != len(f.bodies) {
		w.failf("%v has %d bodies, want %d", n, len(n.Bodies), len(f.bodies))
		return in
	}
	own := min(f.inputs, len(in))
	for i, g := range n.Bodies {
		body := w.newWriter(g, &pb.Graph{Name: w.nodes.unique(f.bodies[i])})
		declared := len(g.Inputs) - len(in[own:])
		if declared < 0 {
			w.failf("%v has a body with %d inputs, want at least the %d that it captures", n, len(g.Inputs), len(in[own:]))
			return in
		}
		for j, v := range body.graph.Inputs {
			if j >= declared {
				body.names[v] = in[own+j-declared]
				continue
			}
			body.names[v] = w.values.unique(cmp.Or(v.Name, "input"))
			body.proto.Inputs = append(body.proto.Inputs, w.declare(Port{body.names[v], v.Info}))
		}
		var outputs []Port
		for _, v := range body.graph.Outputs {
			outputs = append(outputs, Port{w.values.unique(cmp.Or(v.Name, "output")), v.Info})
		}
		body.write(outputs)
		f.Set(f.bodies[i], body.proto)
	}
	return append(in[:own:own], make([]string, f.inputs-own)...) // a Loop lists its first two inputs, even if they are absent
}
