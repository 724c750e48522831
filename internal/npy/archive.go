package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// Archive is a .npz file, as numpy.savez and numpy.savez_compressed write it.
type Archive struct {
	io.Closer
	members map[string]*zip.File
}

// OpenArchive opens one, but reads none of its arrays.
func OpenArchive(path string) (*Archive, error) {
	file, err := zip.OpenReader(path)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names such as /layer/Add_output_0 are never used as paths
		return nil, err
	}
	a := &Archive{file, map[string]*zip.File{}}
	for _, member := range file.File {
		a.members[strings.TrimSuffix(member.Name, ".npy")] = member
	}
	return a, nil
}

// Names returns those of the arrays, sorted.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.members)) }

// Read returns the array that has one of those names.
func (a *Archive) Read(name string) (*tensor.Tensor, error) {
	const limit = 1 << 32
	member := a.members[name]
	if member.UncompressedSize64 > limit {
		return nil, fmt.Errorf("it has %d bytes, want at most %d", member.UncompressedSize64, uint64(limit))
	}
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return Decode(file)
}
