package tenon

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
)

// OpenGraph opens a graph that was built in Go, and leaves it as it is. The inputs and outputs
// have the names that [onnx.ModelOf] gives them.
func OpenGraph(g *graph.Graph, options ...Option) (*Model, error) {
	return open(onnx.Graph(g), options)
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
