// Package onnx turns ONNX files into graphs, and graphs into files. It also reads and writes ONNX's values.
//
// It is the only package that knows protobuf or the history of opsets: an
// [Importer] maps every version of an operator onto the one form that package
// operator has. Weights are not copied, so a graph refers to the bytes that it came from.
package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Options says what to import, and how.
type Options struct {
	// Importers most often end with those of package builtin. The first for an
	// operator is used, even if the model has a function of that name.
	Importers []Importer
	// External returns the contents of a file of external data, given the
	// location that the model names. It is called once for each.
	External func(location string) ([]byte, error)
	// Outputs names the values to compute, in place of the model's outputs.
	Outputs []string
	// Overrides names weights or inner values that become inputs.
	Overrides []string
	// LooseDims lets dims of one name have different sizes in different inputs.
	LooseDims bool
	// Cautious makes graphs that are [graph.Graph.Cautious].
	Cautious bool
	// Limits bounds the nodes, their nesting, and the weights that grow when they are read.
	Limits limits.Set
	// Done, once it is closed, ends the import with [context.Canceled].
	Done <-chan struct{}
}

// Port is an input or output of a model.
type Port struct {
	Name string
	Type operator.Info
}

// Names returns the names of ports.
func Names(ports []Port) []string { return lists.Map(ports, func(p Port) string { return p.Name }) }

// Metadata is what a file says of itself.
type Metadata struct {
	Producer, ProducerVersion string
	Graph, Domain, Doc        string
	Version, IRVersion        int64
	Opsets                    map[string]int // by domain; the default domain is ""
	Properties                map[string]string
}

// Model is an imported file.
type Model struct {
	Graph           *graph.Graph
	Inputs, Outputs []Port
	Metadata        Metadata
	// Weights are the initializers of the main graph that the outputs need, as constants. [Export] does not read it.
	Weights []*graph.Value
}

type opKey struct{ domain, name, overload string }

// file is what all the graphs and functions of a model share while it is imported.
type file struct {
	Options
	importers map[opKey]Importer
	functions map[opKey]*pb.Function
	external  map[string][]byte
	tensors   map[*pb.Tensor]*tensor.Tensor

	nodes, chain int // the nodes that have been imported, and those whose bodies are being
	seen         map[*pb.Node]bool
	madeBytes    int64 // of the tensors that are no views of a file
}

// Import reads a model. If it needs operators that no importer has, the error is an [*UnsupportedError].
func Import(data []byte, options Options) (*Model, error) {
	proto, err := decodeModel(data, &options.Limits)
	if err != nil {
		return nil, err
	}
	f := &file{Options: options, functions: map[opKey]*pb.Function{}, external: map[string][]byte{}, tensors: map[*pb.Tensor]*tensor.Tensor{}}
	f.seen = map[*pb.Node]bool{}
	f.importers = make(map[opKey]Importer, len(options.Importers))
	for _, importer := range slices.Backward(options.Importers) {
		if importer.Import != nil {
			f.importers[opKey{domain: domainOf(importer.Domain), name: importer.Name}] = importer
		}
	}
	for _, function := range proto.Functions {
		f.functions[opKey{domainOf(function.Domain), function.Name, function.Overload}] = function
	}
	unsupported, err := f.survey(proto.Graph)
	if err != nil {
		return nil, err
	}
	model := &Model{Graph: &graph.Graph{Cautious: f.Cautious}, Metadata: metadataOf(proto)}
	if err := f.importMain(proto.Graph, model); err != nil {
		if unsupported != nil && (options.Outputs == nil || errors.Is(err, errNoImporter)) {
			return nil, &UnsupportedError{unsupported}
		}
		return nil, err
	}
	return model, nil
}

// decodeModel gives the limits their defaults, and reads a model within them.
func decodeModel(data []byte, within *limits.Set) (proto *pb.Model, err error) {
	*within, err = within.WithDefaults()
	if err != nil {
		return nil, err
	}
	proto, err = pb.DecodeModelWithin(data, *within)
	if past, ok := errors.AsType[*limits.Error](err); ok {
		return nil, past
	} else if err != nil {
		return nil, notAModel(data, err)
	}
	return proto, nil
}

func metadataOf(proto *pb.Model) Metadata {
	var implied map[string]int
	if proto.IRVersion == 1 || proto.IRVersion == 2 { // these have no list of opsets
		implied = map[string]int{"": 1}
	}
	return Metadata{
		Producer: proto.ProducerName, ProducerVersion: proto.ProducerVersion, Graph: proto.Graph.Name, Domain: proto.Domain, Doc: proto.Doc,
		Version: proto.Version, IRVersion: proto.IRVersion, Opsets: opsetsOf(implied, proto.Opsets), Properties: proto.Metadata,
	}
}

func domainOf(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

// opsetsOf returns the highest version that a list gives to each domain, or else the inherited one.
func opsetsOf(inherited map[string]int, list []pb.Opset) map[string]int {
	listed := map[string]int{}
	for _, opset := range list {
		domain := domainOf(opset.Domain)
		listed[domain] = max(listed[domain], clampInt(opset.Version))
	}
	opsets := map[string]int{}
	maps.Copy(opsets, inherited)
	maps.Copy(opsets, listed)
	return opsets
}

func (f *file) importMain(proto *pb.Graph, model *Model) error {
	s := &scope{file: f, target: &target{graph: model.Graph}, opsets: model.Metadata.Opsets, overrides: f.Overrides}
	if err := s.declare(proto); err != nil {
		return err
	}
	b := graph.NewBuilder(model.Graph)
	for _, input := range proto.Inputs {
		if s.hasWeight(input.Name) && !slices.Contains(f.Overrides, input.Name) {
			continue
		}
		if _, defined := s.values[input.Name]; defined {
			return fmt.Errorf("input %q is declared twice, want once", input.Name)
		}
		info, err := infoOf(input.Type, map[string]bool{})
		if err != nil {
			return fmt.Errorf("input %q: %w", input.Name, err)
		}
		model.Inputs = append(model.Inputs, Port{input.Name, info})
		if f.LooseDims {
			info = withoutSymbols(info)
		}
		s.values[input.Name] = b.Input(input.Name, info)
	}
	if err := s.checkNames(f.Overrides); err != nil {
		return fmt.Errorf("overriding a value: %w", err)
	}
	if err := s.checkNames(f.Outputs); err != nil {
		return err
	}
	for _, name := range f.Overrides {
		if _, err := s.lookup(name); err != nil {
			return fmt.Errorf("overriding a value: %w", err)
		}
	}
	for _, v := range model.Graph.Inputs[len(model.Inputs):] {
		model.Inputs = append(model.Inputs, Port{v.Name, v.Info})
	}
	for _, output := range f.wantedOutputs(proto) {
		v, err := s.require(output.Name)
		if err != nil {
			return err
		}
		b.Output(v)
		model.Outputs = append(model.Outputs, Port{output.Name, withHints(v.Type(), output.Type)})
	}
	for _, weight := range proto.Initializers {
		if v := s.values[weight.Name]; v != nil && v.Const != nil {
			model.Weights = append(model.Weights, v)
		}
	}
	s.target.prune()
	return nil
}

// checkNames refuses a name of the caller's that no value has, and suggests others.
func (s *scope) checkNames(names []string) error {
	for _, name := range names {
		if name != "" && (s.values[name] != nil || s.producers[name] != nil || s.hasWeight(name)) {
			continue
		}
		known := slices.Collect(maps.Keys(s.values))
		known = slices.AppendSeq(known, maps.Keys(s.producers))
		known = slices.AppendSeq(known, maps.Keys(s.weights))
		known = slices.AppendSeq(known, maps.Keys(s.sparse))
		return fmt.Errorf("%w; the nearest names are %q", undefinedError(name), lists.Nearest(name, known))
	}
	return nil
}

func (f *file) wantedOutputs(proto *pb.Graph) []*pb.ValueInfo {
	if f.Outputs == nil {
		return proto.Outputs
	}
	return lists.Map(f.Outputs, func(name string) *pb.ValueInfo { return &pb.ValueInfo{Name: name} })
}
