package tenon

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/mapped"
	"github.com/tenon/tenon/internal/opening"
	"github.com/tenon/tenon/internal/rowwise"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// Open loads the ONNX model in a file. External data must lie in its folder.
// The model keeps no hold on the files, which may then be replaced.
func Open(name string, options ...Option) (*Model, error) {
	return openFile(name, options, func() (fs.File, error) { return os.Open(name) },
		func(location string) (fs.File, error) { return openBeside(name, location) })
}

// OpenFS is [Open] for a file in fsys, such as an embedded one.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return openFile(name, options, func() (fs.File, error) { return fsys.Open(name) },
		func(location string) (fs.File, error) { return fsys.Open(path.Join(path.Dir(name), location)) })
}

// OpenBytes loads a model that has no external data. It does not keep data.
func OpenBytes(data []byte, options ...Option) (*Model, error) {
	var lent mapped.Set
	lent.Add(data)
	return load(data, &lent, nil, options)
}

// openBeside opens a file in a model's folder. A link may lead to the folder
// that the model's own link leads to, as in a cache of downloads, but nowhere else.
func openBeside(model, location string) (fs.File, error) {
	model, err := filepath.Abs(model) // a link's target may be absolute, and is compared with this
	if err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(model), filepath.FromSlash(location)))
	if err != nil {
		return nil, err
	}
	folder, folderErr := filepath.EvalSymlinks(filepath.Dir(model))
	linked, linkErr := filepath.EvalSymlinks(model)
	if err := errors.Join(folderErr, linkErr); err != nil {
		return nil, err
	}
	for _, allowed := range []string{folder, filepath.Dir(linked)} {
		if inside, err := filepath.Rel(allowed, target); err == nil && filepath.IsLocal(inside) {
			return os.OpenInRoot(allowed, inside)
		}
	}
	return nil, fmt.Errorf("%q is a link that leaves the model's folder", location)
}

// files reads a model's files, and notices if one has changed since it was first read.
type files struct {
	model    func() (fs.File, error)
	external func(location string) (fs.File, error)
	seen     map[string]fs.FileInfo // by location; the model's is ""
}

func openFile(name string, options []Option, model func() (fs.File, error), external func(string) (fs.File, error)) (*Model, error) {
	source := &files{model, external, map[string]fs.FileInfo{}}
	m, err := source.load(options)
	if err != nil {
		if pathErr := new(fs.PathError); errors.As(err, &pathErr) && pathErr.Path == name {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m.files = maps.Clone(source.seen)
	loose := append(slices.Clone(options), LooseDims())
	m.loosePlan = sync.OnceValues(func() (*scheduler.Plan, error) {
		again, err := source.load(loose)
		if err != nil {
			return nil, err
		}
		m.loose = again.plan
		return again.plan, nil
	})
	return m, nil
}

func (f *files) load(options []Option) (m *Model, err error) {
	var lent mapped.Set
	defer func() {
		if closeErr := lent.Close(); err == nil && closeErr != nil {
			m, err = nil, closeErr
		}
	}()
	file, err := f.model()
	if err != nil {
		return nil, err
	}
	data, err := f.read(&lent, file, "")
	if err != nil {
		return nil, err
	}
	return load(data, &lent, func(location string) ([]byte, error) {
		cleaned := path.Clean(strings.ReplaceAll(location, `\`, "/"))
		if !fs.ValidPath(cleaned) || !filepath.IsLocal(cleaned) {
			return nil, fmt.Errorf("the location is %q, want a path inside the model's folder", location)
		}
		file, err := f.external(cleaned)
		if err != nil {
			return nil, err
		}
		return f.read(&lent, file, cleaned)
	}, options)
}

func (f *files) read(lent *mapped.Set, file fs.File, location string) ([]byte, error) {
	info, err := file.Stat()
	if first := f.seen[location]; err == nil && first != nil && (first.Size() != info.Size() || !first.ModTime().Equal(info.ModTime())) {
		err = fmt.Errorf("%s has changed since the model was opened", info.Name())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f.seen[location] = info
	return lent.Read(file)
}

func load(data []byte, lent *mapped.Set, external func(string) ([]byte, error), options []Option) (*Model, error) {
	lend := func(s *settings) { s.file, s.importing.External, s.scheduling.Borrowed = data, external, lent }
	return compile(append(slices.Clip(options), lend), func(s *settings) (*onnx.Model, error) { return onnx.Import(data, s.importing) })
}

// compile opens the model that read gives, whose graph it uses up.
func compile(options []Option, read func(*settings) (*onnx.Model, error)) (m *Model, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			m, err = nil, fmt.Errorf("reading the model: panic: %v", cause)
		}
	}()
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
