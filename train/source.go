package train

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/opening"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Source is where a model comes from. Training does not change it, and reads it
// again to save the model, so that frozen weights are not in memory twice.
type Source struct {
	open  func(options ...tenon.Option) (*tenon.Model, error)
	graph *graph.Graph
}

// File is an ONNX file, as for [tenon.Open].
func File(name string) Source {
	whole, err := filepath.Abs(name) // the program may change its folder before it saves
	return Source{open: func(options ...tenon.Option) (*tenon.Model, error) {
		if err != nil {
			return nil, err
		}
		return tenon.Open(whole, options...)
	}}
}

// FS is an ONNX file in fsys, as for [tenon.OpenFS].
func FS(fsys fs.FS, name string) Source {
	return Source{open: func(options ...tenon.Option) (*tenon.Model, error) { return tenon.OpenFS(fsys, name, options...) }}
}

// Bytes is the contents of an ONNX file, which must not change while they are in use.
func Bytes(data []byte) Source {
	return Source{open: func(options ...tenon.Option) (*tenon.Model, error) { return tenon.OpenBytes(data, options...) }}
}

// Graph is a graph built in Go, whose weights are its named constants. It must not change while it is in use.
// It is saved and opened as it is to serve: with no Dropout, and with each BatchNorm on its running statistics.
func Graph(g *graph.Graph) Source {
	return Source{graph: g, open: func(options ...tenon.Option) (*tenon.Model, error) { return tenon.OpenGraph(g, options...) }}
}

// draft is a source while it is open.
type draft struct{ opening.Draft }

func (s Source) use(options []tenon.Option, f func(draft) error) error {
	if s.open == nil {
		return errors.New("there is no source, want one from File, FS, Bytes or Graph")
	}
	divert := opening.Divert[tenon.Option](func(d opening.Draft) error { return f(draft{d}) })
	_, err := s.open(append(slices.Clip(options), divert)...)
	return err
}

// allValues returns g's inputs, constants and results, each once.
func allValues(g *graph.Graph) []*graph.Value {
	all := slices.Concat(g.Inputs, g.Outputs)
	for _, n := range g.Nodes() {
		all = append(append(all, n.In...), n.Out...)
	}
	seen := map[*graph.Value]bool{nil: true}
	return slices.DeleteFunc(all, func(v *graph.Value) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}

// toServe returns a copy of a graph in which some named constants have other contents, and nothing is in training.
func toServe(g *graph.Graph, weights map[string]*tensor.Tensor) (*graph.Graph, error) {
	g = g.Clone()
	for _, v := range allValues(g) {
		if w := weights[v.Name]; w != nil && v.Const != nil {
			var err error
			if v.Const, err = tensor.Cast(w.Clone(), v.DType); err != nil {
				return nil, err
			}
		}
	}
	b := graph.NewBuilder(g)
	for _, n := range g.Nodes() {
		switch op := n.Op.(type) {
		case operator.Dropout:
			g.Replace(n.Out[1], b.Apply(operator.Expand{}, b.Scalar(tensor.Bool, 1), b.Dims(n.In[0])))
			g.Replace(n.Out[0], b.Apply(operator.Identity{}, n.In[0]))
		case operator.BatchNorm:
			op.Training = false
			n.Op = op
		}
	}
	b.Prune()
	return g, b.Err()
}
