package tenon

import (
	"io/fs"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// Open loads the ONNX model in a file. External data must lie in its folder.
// The model keeps no hold on the files, which may then be replaced; only [Model.Eval] may need them again.
func Open(name string, options ...Option) (*Model, error) { return open(onnx.File(name), options) }

// OpenFS is [Open] for a file in fsys, such as an embedded one.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return open(onnx.FS(fsys, name), options)
}

// OpenBytes loads a model that has no external data. It does not keep data, but
// for [Model.Eval] a copy of those parts that it cannot write again from its packed weights.
func OpenBytes(data []byte, options ...Option) (*Model, error) {
	return open(onnx.Bytes(data), options)
}

func open(source onnx.Source, options []Option) (*Model, error) {
	config, err := Configure(options...)
	if err != nil {
		return nil, err
	}
	s, err := scheduler.Open(source, config)
	if err != nil {
		return nil, err
	}
	return &Model{scheduler: s, batchable: config.RowWise}, nil
}
