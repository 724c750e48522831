package train

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/opening"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// Source is where a model comes from. Training does not change it, and reads it
// again to save the model, so that frozen weights are not in memory twice.
type Source struct {
	open  func(options ...tenon.Option) (*tenon.Model, error)
	graph *graph.Graph
	path  string // of a File
}

// File is an ONNX file, as for [tenon.Open].
func File(name string) Source {
	whole, err := filepath.Abs(name) // the program may change its folder before it saves
	return Source{path: whole, open: func(options ...tenon.Option) (*tenon.Model, error) {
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

// backendRules returns the rules of the extensions and the CPU.
func (d draft) backendRules() (rules []rewrite.Rule) {
	for _, name := range d.Scheduling.Backends {
		rules = append(rules, d.Scheduling.Rules[name]...)
	}
	return rules
}

// evict lets the system take back the pages of a large weight in a mapped file.
func (d draft) evict(t *tensor.Tensor) {
	const worthACall = 64 << 10
	if len(t.Bytes()) >= worthACall && d.Scheduling.Borrowed != nil {
		d.Scheduling.Borrowed.Evict(t.Bytes())
	}
}
