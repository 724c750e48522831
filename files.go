package tenon

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/tenon/tenon/internal/mapped"
)

// files reads a model's files.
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
	m.files = source.seen
	return m, nil
}

func (f *files) load(options []Option) (m *Model, err error) {
	var lent mapped.Set
	defer func() {
		// A change explains any other fault.
		if changed := lent.Close(); changed != nil {
			if m != nil {
				changed = errors.Join(changed, m.Close())
			}
			m, err = nil, changed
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

func (f *files) read(lent *mapped.Set, file fs.File, location string) (data []byte, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	data, info, err := lent.Read(file)
	if err != nil {
		return nil, err
	}
	f.seen[location] = info
	return data, nil
}
