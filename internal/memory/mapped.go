package memory

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"unsafe"
)

// Mappings is memory that is borrowed until [Mappings.Close].
type Mappings struct{ regions []region }

type region struct {
	data   []byte
	mapped bool
	copies []piece // that someone can write again
	// A mapped file stays open, to tell whether it has changed.
	file fs.File
	info fs.FileInfo
}

// Add counts the caller's own memory as borrowed.
func (m *Mappings) Add(data []byte) { m.regions = append(m.regions, region{data: data}) }

// Read returns the contents of a file, which it takes over.
func (m *Mappings) Read(file fs.File) ([]byte, fs.FileInfo, error) {
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder, want a file", info.Name())
	} else if err == nil && info.Mode()&fs.ModeDevice != 0 {
		err = fmt.Errorf("%s is a device, want a file", info.Name())
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	if onDisk, ok := file.(*os.File); ok && info.Mode().IsRegular() {
		if data, err := mapFile(onDisk, info.Size()); err == nil {
			m.regions = append(m.regions, region{data: data, mapped: true, file: file, info: info})
			return data, info, nil
		}
	}
	data, err := io.ReadAll(file)
	m.Add(data)
	return data, info, errors.Join(err, finish(file, info))
}

// finish closes a file, and fails if what was read of it may be part old and part new.
func finish(file fs.File, before fs.FileInfo) error {
	now, err := file.Stat()
	if err == nil && before.Mode().IsRegular() && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
		err = fmt.Errorf("%s changed while it was being read, want a file that is replaced by renaming", before.Name())
	}
	return errors.Join(err, file.Close())
}

func (r region) holds(data []byte) bool {
	return len(data) > 0 && address(data)-address(r.data) < uintptr(len(r.data))
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// Holds reports whether data is part of the borrowed memory.
func (m *Mappings) Holds(data []byte) bool {
	return slices.ContainsFunc(m.regions, func(r region) bool { return r.holds(data) })
}

// Evict drops the mapped pages of data, or all if it is nil, from the process. They can still be read.
func (m *Mappings) Evict(data []byte) {
	page := os.Getpagesize()
	for _, r := range m.regions {
		switch {
		case !r.mapped:
		case data == nil:
			evict(r.data)
		case r.holds(data):
			start := int(address(data) - address(r.data))
			evict(r.data[start/page*page : start+len(data)])
		}
	}
}

// Close gives the memory back. It fails if a file has changed meanwhile.
func (m *Mappings) Close() (err error) {
	for _, r := range m.regions {
		if r.mapped {
			err = errors.Join(err, unmap(r.data), finish(r.file, r.info))
		}
	}
	m.regions = nil
	return err
}
