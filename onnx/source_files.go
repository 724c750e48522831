package onnx

import (
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/internal/memory"
)

// File is an ONNX file. Its external data must lie in its folder.
func File(name string) Source {
	return Source{name: name, fill: func(c *Contents) error {
		at := name
		f := &files{
			model:    func() (fs.File, error) { return os.Open(at) },
			external: func(location string) (fs.File, error) { return openBeside(at, location) },
		}
		err := f.fill(c)
		if absolute, err := filepath.Abs(name); err == nil {
			at = absolute // for reading it again, from any working directory
		}
		return err
	}}
}

// FS is [File] for a file in fsys, such as an embedded one.
func FS(fsys fs.FS, name string) Source {
	return Source{name: name, fill: func(c *Contents) error {
		f := &files{
			model:    func() (fs.File, error) { return fsys.Open(name) },
			external: func(location string) (fs.File, error) { return fsys.Open(path.Join(path.Dir(name), location)) },
		}
		return f.fill(c)
	}}
}

// files reads a model's files.
type files struct {
	model    func() (fs.File, error)
	external func(location string) (fs.File, error)
	seen     map[string]version // by location; the model's is ""
}

// fill does the first reading.
func (f *files) fill(c *Contents) (err error) {
	f.seen = map[string]version{}
	c.origin = f
	c.External = func(location string) ([]byte, error) {
		data, err := f.readExternal(&c.mapped, location, f.note)
		c.external[location] = data
		return data, err
	}
	c.Data, err = f.readModel(&c.mapped, f.note)
	return err
}

func (f *files) readModel(mapped *memory.Mappings, check versionCheck) ([]byte, error) {
	file, err := f.model()
	if err != nil {
		return nil, err
	}
	return readFile(mapped, file, "", check)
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

// versionCheck is told of each file that is read, and may refuse it.
type versionCheck func(location string, v version) error

// note is the versionCheck of the first reading.
func (f *files) note(location string, v version) error {
	f.seen[location] = v
	return nil
}

// unchanged is the versionCheck of a later reading.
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

func (f *files) readExternal(mapped *memory.Mappings, location string, check versionCheck) ([]byte, error) {
	cleaned := path.Clean(strings.ReplaceAll(location, `\`, "/"))
	if !fs.ValidPath(cleaned) || !filepath.IsLocal(cleaned) {
		return nil, fmt.Errorf("the location is %q, want a path inside the model's folder", location)
	}
	file, err := f.external(cleaned)
	if err != nil {
		return nil, err
	}
	return readFile(mapped, file, cleaned, check)
}

func readFile(mapped *memory.Mappings, file fs.File, location string, check versionCheck) ([]byte, error) {
	data, info, err := mapped.Read(file)
	if err != nil {
		return nil, err
	}
	v := version{info: info, onDisk: os.SameFile(info, info)} // which knows only the system's own files
	if !v.onDisk {
		v.sum = maphash.Bytes(versionSeed, data)
	}
	return data, check(location, v)
}
