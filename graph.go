package tenon

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
)

// OpenGraph opens a graph that was built in Go, and leaves it as it is. The inputs and outputs
// have the names that [onnx.ModelOf] gives them. Of the options, [LooseDims] is only for files.
func OpenGraph(g *graph.Graph, options ...Option) (*Model, error) {
	return compile(options, func(s *settings) (*onnx.Model, error) {
		if s.importing.LooseDims {
			return nil, errors.New("LooseDims is for files; give a graph's unrelated dims symbols of their own")
		}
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
		return onnx.ModelOf(own)
	})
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
