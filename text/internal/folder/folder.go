// Package folder reads what the models of a Hugging Face folder have in common: their settings, tokenizer and ONNX file.
package folder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/text/tokenizer"
)

// Folder is a model's files. Their names are slash-separated, from its top.
type Folder struct {
	fs.FS
	Modules []layout.Module // nil unless sentence-transformers wrote it
	Config  Config

	path   string
	parent fs.FS // in which path lies, or nil for the system's files
	model  string
}

// Open reads the settings of a folder in fsys, or with nil in the system's files, and picks its ONNX file.
func Open(fsys fs.FS, name, variant string) (*Folder, error) {
	f := &Folder{path: name, parent: fsys}
	if err := f.locate(); err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(f, layout.ModulesFile)
	if err == nil {
		f.Modules, err = layout.ParseModules(data)
	}
	if Optional(err) != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.model, err = layout.FindModel(name, f, layout.Root(f.Modules), variant)
	if err != nil {
		return nil, err
	}
	err = f.Read(f.Beside("config.json"), &f.Config)
	if _, absent := fs.Stat(f, f.Beside(layout.GenAIFile)); absent == nil {
		err = Optional(err)
	}
	return f, err
}

func (f *Folder) locate() (err error) {
	var info fs.FileInfo
	if f.parent == nil {
		info, err = os.Stat(f.path)
	} else {
		info, err = fs.Stat(f.parent, f.path)
	}
	switch {
	case err != nil:
	case !info.IsDir():
		err = fmt.Errorf("%s is a file, want the folder that has the model with its tokenizer.json and config.json", f.path)
	case f.parent == nil:
		f.FS = os.DirFS(f.path)
	default:
		f.FS, err = fs.Sub(f.parent, f.path)
	}
	return err
}

// Beside returns the name of a file that lies with the network and its tokenizer.
func (f *Folder) Beside(name string) string { return path.Join(layout.Root(f.Modules), name) }

// BesideModel returns the name of a file that lies with the ONNX file.
func (f *Folder) BesideModel(name string) string { return path.Join(path.Dir(f.model), name) }

// Path returns a file's name as the user would write it.
func (f *Folder) Path(name string) string {
	if f.parent != nil {
		return path.Join(f.path, name)
	}
	return filepath.Join(f.path, filepath.FromSlash(name))
}

// Errorf returns an error about a file.
func (f *Folder) Errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w", f.Path(name), fmt.Errorf(format, args...))
}

// ModelErrorf returns an error about the ONNX file.
func (f *Folder) ModelErrorf(format string, args ...any) error {
	return f.Errorf(f.model, format, args...)
}

// Bytes returns a file's contents.
func (f *Folder) Bytes(name string) ([]byte, error) {
	data, err := fs.ReadFile(f, name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, f.Errorf(name, "%w", failure.Err)
	}
	return data, err
}

// Read decodes the fields of a JSON file that into has.
func (f *Folder) Read(name string, into any) error { return f.decode(name, into, false) }

// ReadStrictly is [Folder.Read] for a file in which every field bears on the answers, and so must be known.
func (f *Folder) ReadStrictly(name string, into any) error { return f.decode(name, into, true) }

func (f *Folder) decode(name string, into any, strict bool) error {
	data, err := f.Bytes(name)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(into); err != nil {
		return f.Errorf(name, "%w", err)
	}
	return nil
}

// Optional drops the error that a file does not exist.
func Optional(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// OpenModel opens the ONNX file.
func (f *Folder) OpenModel(options ...tenon.Option) (*tenon.Model, error) {
	return f.OpenFile(f.model, options...)
}

// OpenFile opens any of the folder's ONNX files.
func (f *Folder) OpenFile(name string, options ...tenon.Option) (*tenon.Model, error) {
	if f.parent != nil {
		return tenon.OpenFS(f.parent, f.Path(name), options...)
	}
	return tenon.Open(f.Path(name), options...)
}

// Source returns the ONNX file, for those who look at it before it is opened.
func (f *Folder) Source() onnx.Source {
	if f.parent != nil {
		return onnx.FS(f.parent, f.Path(f.model))
	}
	return onnx.File(f.Path(f.model))
}

// OpenTokenizer reads tokenizer.json.
func (f *Folder) OpenTokenizer() (*tokenizer.Tokenizer, error) {
	name := f.Beside("tokenizer.json")
	data, err := f.Bytes(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; in Python, AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER) writes it", err)
	}
	if err != nil {
		return nil, err
	}
	t, err := tokenizer.Parse(data)
	if err != nil {
		return nil, f.Errorf(name, "%w", err)
	}
	return t, nil
}
