package train

import (
	"cmp"
	"io/fs"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

// Source is where a model comes from. Training does not change it, and reads it
// again to save the model, so that frozen weights are not in memory twice.
type Source struct {
	model onnx.Source
	err   error
	graph *graph.Graph
	path  string // of a File
}

// File is an ONNX file, as for [tenon.Open].
func File(name string) Source {
	whole, err := filepath.Abs(name) // the program may change its folder before it saves
	return Source{model: onnx.File(whole), path: whole, err: err}
}

// FS is an ONNX file in fsys, as for [tenon.OpenFS].
func FS(fsys fs.FS, name string) Source {
	return Source{model: onnx.FS(fsys, name)}
}

// Bytes is the contents of an ONNX file, which must not change while they are in use.
func Bytes(data []byte) Source {
	return Source{model: onnx.Bytes(data)}
}

// Graph is a graph built in Go, whose weights are its named constants. It must not change while it is in use.
// It is saved and opened as it is to serve: with no Dropout, and with each BatchNorm on its running statistics.
func Graph(g *graph.Graph) Source {
	return Source{graph: g, model: onnx.Graph(g)}
}

// draft is a source while it is open.
type draft struct{ *scheduler.Draft }

func (s Source) use(options []tenon.Option, f func(draft) error) error {
	config, err := tenon.Configure(options...)
	if err := cmp.Or(s.err, err); err != nil {
		return err
	}
	return scheduler.Load(s.model, config, func(d *scheduler.Draft) error { return f(draft{d}) })
}

// backendRules returns the rules of the extensions and the CPU.
func (d draft) backendRules() (rules []rewrite.Rule) {
	for _, name := range d.Config.Backends {
		rules = append(rules, d.Config.Rules[name]...)
	}
	return rules
}

// evict lets the system take back the pages of a large weight in a mapped file.
func (d draft) evict(t *tensor.Tensor) {
	const worthACall = 64 << 10
	if len(t.Bytes()) >= worthACall {
		d.Contents.Evict(t.Bytes())
	}
}
