package tenon

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/tenon/tenon/internal/memory"
)

// files reads a model's files.
type files struct {
	model    func() (fs.File, error)
	external func(location string) (fs.File, error)
	seen     map[string]version // by location; the model's is ""
}

// version tells whether a file has changed.
type version struct {
	info   fs.FileInfo
	onDisk bool
	sum    uint64 // of the contents, unless it is on disk: other file systems may keep no times
}

var versionSeed = maphash.MakeSeed()

func (v version) equals(other version) bool {
	if v.onDisk {
		return os.SameFile(v.info, other.info) && v.info.Size() == other.info.Size() && v.info.ModTime().Equal(other.info.ModTime())
	}
	return !other.onDisk && v.sum == other.sum
}

func openFile(name string, options []Option, model func() (fs.File, error), external func(string) (fs.File, error)) (*Model, error) {
	origin := &files{model, external, map[string]version{}}
	m, err := borrowing(func(lent *memory.Mappings) (*Model, error) {
		data, err := origin.readModel(lent, origin.note)
		if err != nil {
			return nil, err
		}
		return load(data, lent, origin, options)
	})
	if err != nil {
		if pathErr := new(fs.PathError); errors.As(err, &pathErr) && pathErr.Path == name {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m.files = map[string]fs.FileInfo{}
	for location, v := range origin.seen {
		m.files[location] = v.info
	}
	return m, nil
}

// borrowing lets open map files, and fails if one changes meanwhile.
func borrowing(open func(lent *memory.Mappings) (*Model, error)) (m *Model, err error) {
	var lent memory.Mappings
	defer func() {
		// A change explains any other fault.
		if changed := lent.Close(); changed != nil {
			if m != nil {
				changed = errors.Join(changed, m.Close())
			}
			m, err = nil, changed
		}
	}()
	return open(&lent)
}

// witness is told of each file that is read, and may refuse it.
type witness func(location string, v version) error

// note is the witness of the first reading.
func (f *files) note(location string, v version) error {
	f.seen[location] = v
	return nil
}

// unchanged is the witness of a later reading.
func (f *files) unchanged(location string, v version) error {
	if first, seen := f.seen[location]; seen && !first.equals(v) {
		return fmt.Errorf("%s has changed since the model was opened, want it as it was, or the model opened again", v.info.Name())
	}
	return nil
}

// canReadAgain is false if some file is a pipe.
func (f *files) canReadAgain() bool {
	for _, v := range f.seen {
		if !v.info.Mode().IsRegular() {
			return false
		}
	}
	return true
}

func (f *files) readModel(lent *memory.Mappings, check witness) ([]byte, error) {
	file, err := f.model()
	if err != nil {
		return nil, err
	}
	return readFile(lent, file, "", check)
}

func (f *files) readExternal(lent *memory.Mappings, location string, check witness) ([]byte, error) {
	cleaned := path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !fs.ValidPath(cleaned) || !filepath.IsLocal(cleaned) {
		return nil, fmt.Errorf("the location is %q, want a path inside the model's folder", location)
	}
	file, err := f.external(cleaned)
	if err != nil {
		return nil, err
	}
	return readFile(lent, file, cleaned, check)
}

func readFile(lent *memory.Mappings, file fs.File, location string, check witness) (data []byte, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	data, info, err := lent.Read(file)
	if err != nil {
		return nil, err
	}
	v := version{info: info, onDisk: os.SameFile(info, info)} // which knows only the system's own files
	if !v.onDisk {
		v.sum = maphash.Bytes(versionSeed, data)
	}
	return data, check(location, v)
}
