// Package stored reads a folder of a model's inputs, and of the values that they should give.
package stored

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/internal/valuefile"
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
	if set.Inputs, err = valuefile.ReadNumbered(dir, "input", inputs); err != nil {
		return set, err
	}
	if set.Outputs, err = valuefile.ReadNumbered(dir, "output", outputs); err != nil {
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
	archive, err := zip.OpenReader(path)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names such as /layer/Add_output_0 are never used as paths
		return err
	}
	defer archive.Close()
	for _, member := range archive.File {
		file, err := readMember(member)
		if err == nil {
			values[strings.TrimSuffix(member.Name, ".npy")], err = npy.Decode(file)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", member.Name, err)
		}
	}
	return nil
}

func readMember(member *zip.File) ([]byte, error) {
	const limit = 1 << 32
	if member.UncompressedSize64 > limit {
		return nil, fmt.Errorf("it has %d bytes, want at most %d", member.UncompressedSize64, uint64(limit))
	}
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
