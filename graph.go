package tenon

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// OpenGraph opens a graph that was built in Go, and leaves it as it is. The inputs and outputs
// have the names that [onnx.ModelOf] gives them.
func OpenGraph(g *graph.Graph, options ...Option) (*Model, error) {
	m, err := compileGraph(g, options)
	if err != nil {
		return nil, err
	}
	m.fallbacks = newFallbacks(m, options, func() func([]Option) (*Model, error) {
		kept := g.Clone()
		return func(options []Option) (*Model, error) { return compileGraph(kept, options) }
	})
	return m, nil
}

func compileGraph(g *graph.Graph, options []Option) (*Model, error) {
	return compile(options, func(s *settings) (*onnx.Model, error) {
		whole, err := onnx.ModelOf(g)
		if err != nil {
			return nil, err
		}
		wanted := *g
		if s.importing.Outputs != nil {
			if wanted.Outputs, err = valuesNamed(g, s.importing.Outputs); err != nil {
				return nil, err
			}
		}
		own := wanted.Clone()
		for i, v := range own.Inputs {
			v.Name = whole.Inputs[i].Name
		}
		overridden, err := valuesNamed(own, s.importing.Overrides)
		if err != nil {
			return nil, err
		}
		for _, v := range overridden {
			if !slices.Contains(own.Inputs, v) {
				own.Replace(v, graph.NewBuilder(own).Input(v.Name, v.Info))
			}
		}
		m, err := onnx.ModelOf(own)
		if err == nil && (s.importing.LooseDims || s.importing.Cautious) {
			m.Graph, err = inferAgain(own, s)
		}
		return m, err
	})
}

// inferAgain returns a copy of g whose dims rest on no more than the settings trust.
func inferAgain(g *graph.Graph, s *settings) (*graph.Graph, error) {
	// The dims in a body, and in its operator, are the builder's word. Only rewrites rely on them.
	if slices.ContainsFunc(g.Nodes(), func(n *graph.Node) bool { return n.Bodies != nil }) {
		s.scheduling.NoRewrites = true
	}
	b := graph.NewBuilder(&graph.Graph{Cautious: s.importing.Cautious})
	for _, v := range g.Inputs {
		info := v.Type()
		info.Shape = slices.Clone(info.Shape)
		for axis, d := range info.Shape {
			if _, fixed := d.Int(); !fixed && s.importing.LooseDims {
				info.Shape[axis] = tensor.Unknown()
			}
		}
		b.Input(v.Name, info)
	}
	b.Output(b.Inline(g, b.Graph.Inputs...)...)
	return b.Graph, b.Err()
}

func valuesNamed(g *graph.Graph, names []string) (found []*graph.Value, err error) {
	all := slices.Concat(g.Inputs, g.Outputs)
	for _, n := range g.Nodes() {
		all = append(append(all, n.In...), n.Out...)
	}
	for _, name := range names {
		at := slices.IndexFunc(all, func(v *graph.Value) bool { return v != nil && v.Name == name })
		if at < 0 || name == "" {
			return nil, fmt.Errorf("no value that the outputs depend on is named %q", name)
		}
		found = append(found, all[at])
	}
	return found, nil
}

// SaveGraph writes a graph that was built in Go as an ONNX file, atomically.
// It is [onnx.Export] and then [onnx.Save], which have further options.
func SaveGraph(name string, g *graph.Graph, about Metadata) error {
	m, err := onnx.ModelOf(g)
	if err != nil {
		return err
	}
	m.Metadata = about
	data, err := onnx.Export(m, onnx.ExportOptions{})
	if err != nil {
		return err
	}
	return onnx.Save(name, data, onnx.SaveOptions{})
}
