package tenon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/tenon/tenon/graph/rowwise"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/opening"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// Open loads the ONNX model in a file. External data must lie in its folder.
// The model keeps no hold on the files, which may then be replaced; only [Model.Eval] may need them again.
func Open(name string, options ...Option) (*Model, error) {
	m, err := openFile(name, options, func() (fs.File, error) { return os.Open(name) },
		func(location string) (fs.File, error) { return openBeside(name, location) })
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute // for reading it again, from any working directory
	}
	return m, err
}

// OpenFS is [Open] for a file in fsys, such as an embedded one.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return openFile(name, options, func() (fs.File, error) { return fsys.Open(name) },
		func(location string) (fs.File, error) { return fsys.Open(path.Join(path.Dir(name), location)) })
}

// OpenBytes loads a model that has no external data. It does not keep data, but
// for [Model.Eval] a copy of those parts that it cannot write again from its packed weights.
func OpenBytes(data []byte, options ...Option) (*Model, error) {
	var lent memory.Mappings
	lent.Add(data)
	return load(data, &lent, nil, options)
}

// catch is deferred, and turns a panic into an error. Reading a mapped file that has been cut short raises one.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("reading the model: panic: %v", cause)
	}
}

// load opens the model in data, and keeps what later plans need. The origin is nil if data came from no file.
func load(data []byte, lent *memory.Mappings, origin *files, options []Option) (m *Model, err error) {
	external := map[string][]byte{}
	var read func(string) ([]byte, error)
	if origin != nil {
		read = func(location string) (contents []byte, err error) {
			external[location], err = origin.readExternal(lent, location, origin.note)
			return external[location], err
		}
	}
	m, err = compileBytes(data, lent, read, options)
	if err != nil || m.plan == nil {
		return m, err
	}
	defer func() {
		if err != nil {
			m, err = nil, errors.Join(err, m.Close())
		}
	}()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	m.keepSource(keepFiles(m.plan, lent, data, external, origin).open, options)
	return m, nil
}

func compileBytes(data []byte, lent *memory.Mappings, external func(string) ([]byte, error), options []Option) (*Model, error) {
	lend := func(s *settings) { s.file, s.importing.External, s.scheduling.Borrowed = data, external, lent }
	return compile(append(slices.Clip(options), lend), func(s *settings) (*onnx.Model, error) { return onnx.Import(data, s.importing) })
}

// compile opens the model that read gives, whose graph it uses up.
func compile(options []Option, read func(*settings) (*onnx.Model, error)) (m *Model, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	s, err := settle(options)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil && s.opening.Err() != nil {
			err = s.opening.Err()
		}
	}()
	if s.Use != nil {
		return new(Model), s.Use(s.draft(read))
	}
	imported, err := read(s)
	if err != nil {
		return nil, err
	}
	imported.Weights = nil // they would keep what kernels have packed
	names := make([]string, len(imported.Outputs))
	for i, output := range imported.Outputs {
		names[i] = output.Name
	}
	if s.batchable {
		if err := rowwise.Prove(imported.Graph, names); err != nil {
			return nil, fmt.Errorf("requests cannot be batched: %w", err)
		}
	}
	plan, err := scheduler.Compile(imported.Graph, names, s.scheduling)
	if err != nil {
		return nil, err
	}
	outputs := slices.DeleteFunc(imported.Outputs, func(output Port) bool {
		_, fed := s.scheduling.Feedback[output.Name]
		return fed
	})
	return &Model{inputs: imported.Inputs, outputs: outputs, metadata: imported.Metadata, plan: plan}, nil
}

// draft hands a model and its settings to package train.
func (s *settings) draft(read func(*settings) (*onnx.Model, error)) opening.Draft {
	return opening.Draft{Data: s.file, Importing: s.importing, Scheduling: s.scheduling, Read: func(outputs, overrides []string) (*onnx.Model, error) {
		own := *s
		own.importing.Outputs, own.importing.Overrides = outputs, slices.Concat(s.importing.Overrides, overrides)
		return read(&own)
	}}
}
