// Package stored reads a folder of a model's inputs, and of the values that they should give.
package stored

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/onnx"
)

// Set is the contents of one folder, by name in the graph.
type Set struct{ Inputs, Outputs, Inner tenon.Values }

// Folders returns dir's folders of data sets, or else dir itself.
func Folders(dir string) (folders []string) {
	names, _ := fs.Glob(os.DirFS(dir), "test_data_set_*") // the pattern is well formed
	for _, name := range names {
		folders = append(folders, filepath.Join(dir, name))
	}
	if folders == nil {
		return []string{dir}
	}
	return folders
}

var numbered = regexp.MustCompile(`^(in|out)put_\d+\.`)

// Read reads a folder.
func Read(dir string, inputs, outputs []tenon.Port) (set Set, err error) {
	set.Inputs, err = codec.ReadNumbered(dir, "input", inputs)
	if err != nil {
		return set, err
	}
	set.Outputs, err = codec.ReadNumbered(dir, "output", outputs)
	if err != nil {
		return set, err
	}
	entries, err := os.ReadDir(dir)
	set.Inner = tenon.Values{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) == ".npz" {
			err = readArchive(path, set.Inner)
		} else if filepath.Ext(path) == ".pb" && !numbered.MatchString(entry.Name()) {
			err = readNamed(path, set.Inner)
		}
		if err != nil {
			return set, fmt.Errorf("%s: %w", path, err)
		}
	}
	return set, err
}

func readNamed(path string, values tenon.Values) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	name, t, err := onnx.UnmarshalNamedTensor(file)
	if err == nil && name == "" {
		return errors.New("the tensor has no name, want that of a value in the graph")
	}
	values[name] = t
	return err
}

// readArchive reads what numpy.savez wrote.
func readArchive(path string, values tenon.Values) error {
	archive, err := npy.OpenArchive(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, name := range archive.Names() {
		values[name], err = archive.Read(name)
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}
