package tenon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/near"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// OpenGraph opens a graph that was built in Go, and leaves it as it is. The inputs and outputs
// have the names that [onnx.ModelOf] gives them.
func OpenGraph(g *graph.Graph, options ...Option) (*Model, error) {
	unpackers := map[*tensor.Tensor]func([]byte){}
	own := map[*tensor.Tensor]bool{}
	for _, v := range nodeInputs(g) {
		own[v.Const] = true
	}
	m, err := compileGraph(g, append(slices.Clip(options), func(s *settings) {
		s.scheduling.Packed = func(t *tensor.Tensor, unpack func([]byte)) {
			if own[t] {
				unpackers[t] = unpack
			}
		}
	}))
	if err == nil && m.plan != nil {
		m.keepSource(keepGraph(g, unpackers).open, options)
	}
	return m, err
}

// keptGraph is a graph as it was when it was opened, less the weights that its first plan can write again.
type keptGraph struct {
	graph  *graph.Graph
	packed map[*graph.Value]func(into []byte)
}

func keepGraph(g *graph.Graph, unpackers map[*tensor.Tensor]func([]byte)) keptGraph {
	kept := keptGraph{g.Clone(), map[*graph.Value]func([]byte){}}
	for _, v := range nodeInputs(kept.graph) {
		if unpack := unpackers[v.Const]; unpack != nil {
			kept.packed[v], v.Const = unpack, nil
		}
	}
	return kept
}

func (k keptGraph) open(options []Option) (*Model, error) {
	whole := k.graph.Clone()
	copies := nodeInputs(whole)
	for i, v := range nodeInputs(k.graph) {
		if unpack := k.packed[v]; unpack != nil && copies[i].Const == nil {
			copies[i].Const = tensor.New(v.DType, v.Dims()...)
			unpack(copies[i].Const.Bytes())
		}
	}
	return compileGraph(whole, options)
}

// nodeInputs returns what each node reads, in an order that a clone shares.
func nodeInputs(g *graph.Graph) (values []*graph.Value) {
	if g == nil {
		return nil
	}
	for _, n := range g.Nodes() {
		values = append(values, n.In...)
	}
	return slices.DeleteFunc(values, func(v *graph.Value) bool { return v == nil })
}

func compileGraph(g *graph.Graph, options []Option) (*Model, error) {
	return compile(options, func(s *settings) (*onnx.Model, error) {
		whole, err := onnx.ModelOf(g)
		if err != nil {
			return nil, err
		}
		own := g.Clone()
		for i, v := range own.Inputs {
			v.Name = whole.Inputs[i].Name
		}
		overridden, err := valuesNamed(own, whole.Outputs, s.importing.Overrides)
		if err != nil {
			return nil, err
		}
		wanted := slices.Clone(own.Outputs)
		if s.importing.Outputs != nil {
			wanted, err = valuesNamed(own, whole.Outputs, s.importing.Outputs)
			if err != nil {
				return nil, err
			}
		}
		for i, v := range overridden {
			v.Name = s.importing.Overrides[i]
		}
		for i, name := range s.importing.Outputs {
			wanted[i].Name = cmp.Or(wanted[i].Name, name)
		}
		if s.importing.Outputs != nil || overridden != nil {
			own = cutGraph(own, wanted, overridden)
		}
		m, err := onnx.ModelOf(own)
		if err != nil {
			return nil, err
		}
		for i := range m.Outputs {
			if s.importing.Outputs != nil {
				m.Outputs[i].Name = s.importing.Outputs[i]
			} else {
				m.Outputs[i].Name = whole.Outputs[i].Name
			}
		}
		if s.importing.LooseDims || s.importing.Cautious || slices.ContainsFunc(overridden, mayDecideDims) {
			m.Graph, err = inferAgain(own, s)
		}
		return m, err
	})
}

// mayDecideDims reports whether the dims of other values may have been inferred from the elements or the symbols of v.
func mayDecideDims(v *graph.Value) bool {
	return !v.Sized() || v.Values != nil || v.Const != nil && v.Const.Len() <= operator.MaxValues
}

// cutGraph uses g up, and returns a graph with the wanted outputs, in which the overridden values are inputs.
func cutGraph(g *graph.Graph, wanted, overridden []*graph.Value) *graph.Graph {
	b := graph.NewBuilder(g)
	before := len(g.Outputs)
	b.Output(wanted...)
	for i, v := range overridden {
		if !slices.Contains(g.Inputs, v) && !slices.Contains(overridden[:i], v) {
			g.Replace(v, b.Input(v.Name, withoutSymbols(v.Type())))
		}
	}
	cut := *g
	cut.Outputs = g.Outputs[before:]
	return cut.Clone()
}

// inferAgain returns a copy of g whose dims rest on no more than the settings trust.
func inferAgain(g *graph.Graph, s *settings) (*graph.Graph, error) {
	// The dims in a body, and in its operator, are the builder's word. Only rewrites rely on them.
	if slices.ContainsFunc(g.Nodes(), func(n *graph.Node) bool { return n.Bodies != nil }) {
		s.scheduling.NoRewrites = true
	}
	b := graph.NewBuilder(&graph.Graph{Cautious: g.Cautious || s.importing.Cautious})
	for _, v := range g.Inputs {
		info := v.Type()
		if s.importing.LooseDims {
			info = withoutSymbols(info)
		}
		b.Input(v.Name, info)
	}
	b.Output(b.Inline(g, b.Graph.Inputs...)...)
	return b.Graph, b.Err()
}

func withoutSymbols(info operator.Info) operator.Info {
	info.Shape = slices.Clone(info.Shape)
	for axis, d := range info.Shape {
		if _, fixed := d.Int(); !fixed {
			info.Shape[axis] = tensor.Unknown()
		}
	}
	return info
}

// valuesNamed finds values by their own names, or by those of g's outputs.
func valuesNamed(g *graph.Graph, outputs []Port, names []string) (found []*graph.Value, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	all := slices.Concat(g.Inputs, g.Outputs)
	for _, n := range g.Nodes() {
		all = append(append(all, n.In...), n.Out...)
	}
	named := map[string]*graph.Value{}
	for _, v := range slices.Backward(all) {
		if v != nil && v.Name != "" {
			named[v.Name] = v
		}
	}
	for i, output := range outputs {
		named[output.Name] = g.Outputs[i]
	}
	for _, name := range names {
		if named[name] == nil {
			nearest := near.Names(name, slices.Collect(maps.Keys(named)))
			return nil, fmt.Errorf("no value that the outputs depend on is named %q; the nearest names are %q", name, nearest)
		}
		found = append(found, named[name])
	}
	return found, nil
}

// SaveGraph writes a graph that was built in Go as an ONNX file, atomically. The extensions' rules and
// importers serve for operators of one's own. It is [onnx.Export] and then [onnx.Save], which have further options.
func SaveGraph(name string, g *graph.Graph, about Metadata, extensions ...Extension) error {
	m, err := onnx.ModelOf(g)
	if err != nil {
		return err
	}
	m.Metadata = about
	var options onnx.ExportOptions
	for _, e := range extensions {
		options.Rules = append(options.Rules, e.Rules...)
		options.Importers = append(options.Importers, e.Importers...)
	}
	data, err := onnx.Export(m, options)
	if err != nil {
		return err
	}
	return onnx.Save(name, data, onnx.SaveOptions{})
}
