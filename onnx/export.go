package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/rewrite"
)

// ExportOptions says how to export.
type ExportOptions struct {
	// Rules of the phase [rewrite.Decompose] turn operators of one's own into others.
	Rules []rewrite.Rule
	// Importers write the operators that ONNX lacks and that Rules do not decompose, each in its own domain.
	Importers []Importer
}

// ExportError lists the operators that keep a graph from being exported.
type ExportError struct {
	Nodes map[string][]string // by the name of their operator
}

func (e *ExportError) Error() string {
	var operators []string
	for name, nodes := range e.Nodes {
		operators = append(operators, graph.DescribeNodes(name, len(nodes), nodes[0]))
	}
	slices.Sort(operators)
	return fmt.Sprintf("no form at ONNX's opset %d, no rule to decompose it and no importer that writes it, for %s", exportOpset, strings.Join(operators, ", "))
}

// ModelOf returns the model that a graph is. Its ports have the names of the graph's
// values; an input or output with none is called "input" or "output", with its position if there are several.
func ModelOf(g *graph.Graph) (*Model, error) {
	if g == nil {
		return nil, errors.New("the graph is nil, want one with outputs")
	}
	ports := func(side string, values []*graph.Value) (ports []Port) {
		for i, v := range values {
			name := side
			if len(values) > 1 {
				name = fmt.Sprint(side, "_", i)
			}
			ports = append(ports, Port{cmp.Or(v.Name, name), withHints(v.Type(), nil)})
		}
		return ports
	}
	m := &Model{Graph: g, Inputs: ports("input", g.Inputs), Outputs: ports("output", g.Outputs)}
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// check refuses ports that do not fit the graph, or that a name would not tell apart.
func (m *Model) check() error {
	if m == nil || m.Graph == nil || len(m.Graph.Outputs) == 0 {
		return errors.New("the graph has no output, want at least one")
	}
	if err := m.Graph.Err(); err != nil {
		return err
	}
	if len(m.Inputs) != len(m.Graph.Inputs) || len(m.Outputs) != len(m.Graph.Outputs) {
		return fmt.Errorf("the model has %d inputs and %d outputs, want its graph's %d and %d",
			len(m.Inputs), len(m.Outputs), len(m.Graph.Inputs), len(m.Graph.Outputs))
	}
	values, named := slices.Concat(m.Graph.Inputs, m.Graph.Outputs), map[string]*graph.Value{}
	for i, port := range slices.Concat(m.Inputs, m.Outputs) {
		if other := named[port.Name]; port.Name == "" || other != nil && other != values[i] {
			return fmt.Errorf("an input or output is named %q, want a name of its own", port.Name)
		}
		named[port.Name] = values[i]
	}
	return nil
}

// Export returns a model as ONNX, in the default domain at opset 23. Fused operators are
// decomposed into standard ones, and named constants keep their names. If an operator has no such
// form, the error is an [*ExportError]. Of the metadata, Opsets and IRVersion are not read.
//
// The bytes are for [Save], which also moves the weights of a model past 2 GiB to a file of their own.
func Export(m *Model, options ExportOptions) ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	e := newExporter(options)
	e.writeMain(m.Graph, m.Inputs, m.Outputs)
	if len(e.missing) > 0 {
		return nil, &ExportError{e.missing}
	}
	if e.err != nil {
		return nil, e.err
	}
	about := m.Metadata
	e.main.Name = cmp.Or(about.Graph, "main")
	proto := pb.Model{
		IRVersion: exportIRVersion, Graph: e.main,
		ProducerName: cmp.Or(about.Producer, "tenon"), ProducerVersion: about.ProducerVersion,
		Domain: about.Domain, Doc: about.Doc, Version: about.Version, Metadata: about.Properties,
	}
	for _, domain := range slices.Sorted(maps.Keys(e.opsets)) {
		proto.Opsets = append(proto.Opsets, pb.Opset{Domain: domain, Version: int64(e.opsets[domain])})
	}
	return proto.Encode(), nil
}
