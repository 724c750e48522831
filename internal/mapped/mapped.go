// Package mapped lends the contents of files for as long as a model is being loaded.
package mapped

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unsafe"
)

// Set is memory that is lent until [Set.Close].
type Set struct{ regions []region }

type region struct {
	data   []byte
	mapped bool
}

// Add counts the caller's own memory as lent.
func (s *Set) Add(data []byte) { s.regions = append(s.regions, region{data: data}) }

// Read returns the contents of a file, which it closes.
func (s *Set) Read(file fs.File) (data []byte, err error) {
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, want a file", info.Name())
	}
	if onDisk, ok := file.(*os.File); ok && info.Mode().IsRegular() {
		if data, err := mapFile(onDisk, info.Size()); err == nil {
			s.regions = append(s.regions, region{data, true})
			return data, nil
		}
	}
	if data, err = io.ReadAll(file); err == nil {
		s.Add(data)
	}
	return data, err
}

func (r region) holds(data []byte) bool {
	return len(data) > 0 && address(data)-address(r.data) < uintptr(len(r.data))
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// Holds reports whether data is part of the lent memory.
func (s *Set) Holds(data []byte) bool {
	for _, r := range s.regions {
		if r.holds(data) {
			return true
		}
	}
	return false
}

// Evict drops the mapped pages of data, or all if it is nil, from the process. They can still be read.
func (s *Set) Evict(data []byte) {
	page := os.Getpagesize()
	for _, r := range s.regions {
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

// Close ends the loan.
func (s *Set) Close() (err error) {
	for _, r := range s.regions {
		if r.mapped {
			err = errors.Join(err, unmap(r.data))
		}
	}
	s.regions = nil
	return err
}
